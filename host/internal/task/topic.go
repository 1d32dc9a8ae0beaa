package task

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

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
		created, err := admin.CreateTopic(ctx, 1, replicas, configs, topic)
		if errors.Is(err, kerr.TopicAlreadyExists) {
			return nil
		}
		if created.ErrMessage != "" {
			return fmt.Errorf("%w (%s)", err, created.ErrMessage)
		}
		return err
	}
	return outage.New(t.Log, "kafka").Retry(ctx, func() error { return kafkawrite.Classify(create()) })
}
