package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// patternInterval is the longest that a new topic goes unseen by topics.regex.
const patternInterval = 10 * time.Second

// followTopics keeps the subscription to what topics.regex matches. The client could do that itself, but
// only with Go's dialect, which lacks the lookahead that such patterns often use. With topics, it only says which are missing.
func (t *Task) followTopics(ctx context.Context, client *kgo.Client) {
	ticker := time.NewTicker(min(patternInterval, client.OptValue(kgo.MetadataMaxAge).(time.Duration)))
	defer ticker.Stop()
	for {
		switch matched, err := t.matchingTopics(ctx, client); {
		case kafka.Refused(err):
			t.fail(fmt.Errorf("listing topics: %w", err))
		case err == nil && t.connector.Topics.Pattern == nil:
			if missing := without(t.connector.Topics.Names, matched); len(missing) > 0 && t.ID == 0 {
				t.Log.Warn("waiting for topics that do not exist, or that the consumer may not see", "topics", missing)
			}
			return
		case err == nil:
			t.subscribe(client, matched)
		case ctx.Err() == nil:
			t.Log.Warn("listing topics; retrying", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (t *Task) matchingTopics(ctx context.Context, client *kgo.Client) (matched []string, err error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range t.connector.Topics.Names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	metadata, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, m := range metadata.Topics {
		if m.Topic != nil && !m.IsInternal && !t.worker.KeepsStateIn(*m.Topic) && len(m.Partitions) > 0 && t.connector.Topics.Includes(*m.Topic) {
			matched = append(matched, *m.Topic)
		}
	}
	return matched, nil
}

func (t *Task) subscribe(client *kgo.Client, topics []string) {
	current := client.GetConsumeTopics()
	if added := without(topics, current); len(added) > 0 {
		t.Log.Info("topics.regex matches new topics", "topics", added)
		client.AddConsumeTopics(added...)
	}
	if gone := without(current, topics); len(gone) > 0 {
		t.Log.Info("topics are gone", "topics", gone)
		client.PurgeTopicsFromConsuming(gone...)
	}
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}
