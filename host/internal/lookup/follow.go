package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/host/internal/tick"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

const (
	// listTimeout bounds one attempt at finding the topic's ends.
	listTimeout = 15 * time.Second
	// checkInterval is how often a table looks whether its topic is still there, and has new partitions.
	checkInterval = 2 * time.Second
)

// retry waits out an outage. The sessions report it, and take no records meanwhile, because the table would be out of date.
func (t *table) retry(ctx context.Context, try func() error) error {
	hasFailed := false
	return outage.New(hclog.NewNullLogger(), t.topic.Name).Retry(ctx, func() error {
		err := try()
		if isTemporary := failure.IsTemporary(err); isTemporary {
			t.note(err)
			hasFailed = true
		} else if hasFailed {
			t.note(nil)
		}
		return err
	})
}

// follow returns only with an error.
func (t *table) follow(ctx context.Context) error {
	// A transaction's marker takes an offset, so the end cannot be reached without it.
	client, err := t.topic.Consumer.NewClient(kafka.Owner{Log: t.log},
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		return err
	}
	defer client.Close()
	var unreadEnds map[int32]int64
	err = t.retry(ctx, func() (err error) {
		unreadEnds, err = t.listEnds(ctx, kadm.NewClient(client))
		return err
	})
	if err != nil {
		return err
	}
	client.AddConsumeTopics(t.topic.Topic)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer tick.Go(ctx, func(ctx context.Context) { t.watch(ctx, client, cancel) })()
	for {
		if len(unreadEnds) == 0 && !t.isReady() {
			t.log.Info("the lookup's topic has been read to its end", "topic", t.topic.Topic, "keys", t.rows.count, "bytes", t.rows.bytes)
			t.markReady()
		}
		fetches := client.PollFetches(ctx)
		for r := range fetches.RecordsAll() {
			if err := t.apply(ctx, r); err != nil {
				return fmt.Errorf("%s[%d]@%d: %w", r.Topic, r.Partition, r.Offset, err)
			}
			if r.Offset+1 >= unreadEnds[r.Partition] {
				delete(unreadEnds, r.Partition)
			}
		}
		// The client retries what is temporary by itself, so any error means that the table may be wrong from here on.
		if err := cmp.Or(context.Cause(ctx), fetches.Err()); err != nil {
			return fmt.Errorf("following the topic %s: %w; restart the connector, which reads it again", t.topic.Topic, err)
		}
	}
}

// watch notices what the client would not, or only after minutes: a topic that is deleted, created again, or given more partitions.
func (t *table) watch(ctx context.Context, client *kgo.Client, fail func(error)) {
	var id [16]byte
	partitions := 0
	check := func() {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.topic.Topic}}
		request.AllowAutoTopicCreation = false
		response, err := request.RequestWith(ctx, client)
		if err != nil || len(response.Topics) == 0 {
			return // The task's own clients report an outage of Kafka.
		}
		topic := response.Topics[0]
		exists := topic.ErrorCode == 0
		if exists && partitions > 0 && topic.TopicID != id {
			fail(errors.New("it has been deleted and created again"))
			return
		}
		if exists && len(topic.Partitions) != partitions {
			id, partitions = topic.TopicID, len(topic.Partitions)
			client.ForceMetadataRefresh()
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.isGone = topic.ErrorCode == kerr.UnknownTopicOrPartition.Code
	}
	check()
	tick.Every(ctx, checkInterval, check)
}

// listEnds returns the end of each partition that is not empty.
func (t *table) listEnds(ctx context.Context, admin *kadm.Client) (map[int32]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	name := t.topic.Topic
	ends, err := kafka.ListOffsets(ctx, admin.ListEndOffsets, name)
	var starts kadm.ListedOffsets
	if err == nil {
		starts, err = kafka.ListOffsets(ctx, admin.ListStartOffsets, name)
	}
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return nil, t.missingTopic()
	case err != nil:
		return nil, fmt.Errorf("reading the topic %s: %w", name, err)
	}
	unread := map[int32]int64{}
	for partition, end := range ends[name] {
		if end.Offset > starts[name][partition].Offset {
			unread[partition] = end.Offset
		}
	}
	return unread, nil
}
