package task

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

func (t *Task) kafka() *outage.Outage { return t.stats.Outages.For("kafka") }

// ensureTopic creates a topic of one partition, unless it exists. It waits out an outage.
func (t *Task) ensureTopic(ctx context.Context, topic string, replicas int16, configs map[string]*string) error {
	admin, err := kadm.NewOptClient(t.connector.Admin.Options(t.ID)...)
	if err != nil {
		return err
	}
	defer admin.Close()
	create := func() error {
		// Asking first spares a principal that may write the topic the right to create it.
		topics, err := admin.ListTopics(ctx, topic)
		if err != nil || topics.Has(topic) {
			return err
		}
		return kafkawrite.CreateTopic(ctx, admin, topic, 1, replicas, configs)
	}
	return t.kafka().Retry(ctx, func() error { return kafkawrite.Classify(create()) })
}

// bounds returns where a topic's first partition starts and ends.
func bounds(ctx context.Context, admin *kadm.Client, topic string) (first, end int64, err error) {
	list := func(list func(context.Context, ...string) (kadm.ListedOffsets, error)) int64 {
		var offsets kadm.ListedOffsets
		if err == nil {
			offsets, err = list(ctx, topic)
		}
		if err == nil {
			err = offsets.Error()
		}
		return offsets[topic][0].Offset
	}
	first, end = list(admin.ListStartOffsets), list(admin.ListEndOffsets)
	return first, end, err
}

// readRange shows each record of a topic's first partition, from one offset until it has reached end.
func readRange(ctx context.Context, client *kgo.Client, topic string, from, end int64, each func(*kgo.Record) error) error {
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(from)}})
	defer client.PurgeTopicsFromConsuming(topic)
	for from < end {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return kafkawrite.Classify(fmt.Errorf("reading %s: %w", topic, err))
		}
		for r := range fetches.RecordsAll() {
			if from = r.Offset + 1; r.Attrs.IsControl() {
				continue
			}
			if err := each(r); err != nil {
				return err
			}
		}
	}
	return nil
}
