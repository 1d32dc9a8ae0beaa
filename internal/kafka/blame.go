package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

const (
	// missingTopicGrace is how long a topic may be missing before its records are blamed. Brokers also say that a topic is
	// unknown while they create it.
	missingTopicGrace = 10 * time.Second
	// maxSuspects is how many topics that may be missing or denied are remembered.
	maxSuspects = 10_000
)

// A TopicBlamer is a [Writer] for records that choose their own topics, where one bad choice must not stop the others.
// It makes a record error of a topic that does not exist, or that the client may not write to. It is not safe for concurrent use.
type TopicBlamer struct {
	writer *Writer
	now    func() time.Time
	// suspects holds the topics that may be missing or denied, and since when.
	suspects map[string]time.Time
}

// BlameTopics takes a writer over.
func BlameTopics(writer *Writer) *TopicBlamer {
	return &TopicBlamer{writer: writer, now: time.Now, suspects: map[string]time.Time{}}
}

// Write is [Writer.Write].
func (b *TopicBlamer) Write(ctx context.Context, records []*kgo.Record, blame bool) error {
	if err := b.checkSuspects(ctx, records); err != nil {
		return err
	}
	err := b.writer.Write(ctx, records, blame)
	isDenied := errors.Is(err, kerr.TopicAuthorizationFailed)
	if isDenied || IsUnknownTopic(err) {
		b.suspect(records)
	}
	if isDenied {
		return blameDenial(err)
	}
	return err
}

func blameDenial(err error) error {
	return &failure.RecordError{Err: fmt.Errorf("%w; grant the connector Write on it", err)}
}

// suspect notes the topics of the records that are not written. The next attempt clears those that are usable.
func (b *TopicBlamer) suspect(records []*kgo.Record) {
	if len(b.suspects) >= maxSuspects {
		clear(b.suspects)
	}
	for _, r := range records {
		if _, isSuspect := b.suspects[r.Topic]; !isSuspect && !Written(r) {
			b.suspects[r.Topic] = b.now()
		}
	}
}

// checkSuspects returns an error if one of the records is for a suspect topic that is still missing or denied.
// Asking a broker takes one round trip, whereas the client takes up to seconds to give up a record for such a topic.
func (b *TopicBlamer) checkSuspects(ctx context.Context, records []*kgo.Record) error {
	for _, r := range records {
		since, isSuspect := b.suspects[r.Topic]
		if !isSuspect || Written(r) {
			continue
		}
		code, err := b.describe(ctx, r.Topic)
		if err != nil {
			return Classify(fmt.Errorf("looking for the topic %s: %w", r.Topic, err))
		}
		switch code {
		case kerr.TopicAuthorizationFailed.Code:
			return blameDenial(fmt.Errorf("topic %s: %w", r.Topic, kerr.TopicAuthorizationFailed))
		case kerr.UnknownTopicOrPartition.Code:
			err = fmt.Errorf("topic %s does not exist; create it: %w", r.Topic, kerr.UnknownTopicOrPartition)
			if b.now().Sub(since) < missingTopicGrace {
				return &failure.TemporaryError{Err: err}
			}
			return &failure.RecordError{Err: err}
		default:
			delete(b.suspects, r.Topic)
		}
	}
	return nil
}

// describe returns the error code that a broker's metadata has for a topic.
func (b *TopicBlamer) describe(ctx context.Context, topic string) (code int16, _ error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	request.AllowAutoTopicCreation = b.writer.config.AutoCreateTopics
	response, err := request.RequestWith(ctx, b.writer.client)
	if err != nil || len(response.Topics) == 0 {
		return 0, err
	}
	return response.Topics[0].ErrorCode, nil
}

// Close is [Writer.Close].
func (b *TopicBlamer) Close() { b.writer.Close() }
