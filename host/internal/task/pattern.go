package task

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/kafkaconf"
)

// patternInterval is the longest that a new topic goes unseen by topics.regex.
const patternInterval = 10 * time.Second

// followPattern keeps the subscription to what topics.regex matches. The client
// could do that itself, but only with Go's dialect, which lacks the lookahead that such patterns often use.
func (s *sink) followPattern(ctx context.Context) {
	if s.connector.Topics.Pattern == nil {
		return
	}
	ticker := time.NewTicker(min(patternInterval, s.client.OptValue(kgo.MetadataMaxAge).(time.Duration)))
	defer ticker.Stop()
	for {
		switch matched, err := s.matchingTopics(ctx); {
		case kafkaconf.Refused(err):
			s.fail(fmt.Errorf("listing topics: %w", err))
		case err == nil:
			s.subscribe(matched)
		case ctx.Err() == nil:
			s.log.Warn("listing topics for topics.regex; retrying", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (s *sink) matchingTopics(ctx context.Context) (matched []string, err error) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, s.client)
	if err != nil {
		return nil, err
	}
	for _, t := range metadata.Topics {
		if t.Topic != nil && !t.IsInternal && t.ErrorCode != kerr.TopicAuthorizationFailed.Code && s.connector.Topics.Includes(*t.Topic) {
			matched = append(matched, *t.Topic)
		}
	}
	return matched, nil
}

func (s *sink) subscribe(topics []string) {
	current := s.client.GetConsumeTopics()
	if added := without(topics, current); len(added) > 0 {
		s.log.Info("topics.regex matches new topics", "topics", added)
		s.client.AddConsumeTopics(added...)
	}
	if gone := without(current, topics); len(gone) > 0 {
		s.log.Info("topics are gone", "topics", gone)
		s.client.PurgeTopicsFromConsuming(gone...)
	}
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(some, name) })
}
