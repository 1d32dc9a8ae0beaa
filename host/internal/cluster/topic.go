package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

// patience bounds one request to Kafka, and a wait for a topic's end.
const patience = 30 * time.Second

// A topic keeps a table in one compacted partition.
type topic struct {
	*Group
	Topic
	log    hclog.Logger
	client *kgo.Client

	mu    sync.Mutex
	next  int64         // the offset up to which the table has it
	moved chan struct{} // closed, and replaced, when next moves
}

func (t *topic) options(more ...kgo.Opt) []kgo.Opt {
	return slices.Concat(t.Client.Options(0), []kgo.Opt{
		kgo.WithLogger(kafka.Logger(t.log)), kgo.DefaultProduceTopic(t.Name), kgo.ProducerLinger(0),
	}, more)
}

func (t *topic) connect() (err error) {
	t.moved = make(chan struct{})
	t.client, err = kgo.NewClient(t.options(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.Name: {0: kgo.NewOffset().AtStart()}}),
		// A transaction's marker takes an offset, so the end cannot be reached without it.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
	)...)
	return err
}

// read hands apply what is in the topic, and what follows, until ctx ends or it meets a record that it must not pass over.
func (t *topic) read(ctx context.Context, apply func(changes)) error {
	for {
		fetches := t.client.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := fetches.Err(); kafka.Refused(err) {
			return fmt.Errorf("%s: reading %s: %w", t.Setting, t.Name, err)
		} else if err != nil {
			t.log.Warn("reading from Kafka; retrying", "topic", t.Name, "error", err)
		}
		news, next := changes{}, int64(0)
		for r := range fetches.RecordsAll() {
			if next = r.Offset + 1; r.Attrs.IsControl() {
				continue
			}
			key, ours := strings.CutPrefix(string(r.Key), keyMark)
			if !ours {
				return t.foreign("holds records that Ferrule has not written")
			}
			var err error
			if news[key], err = decodeRecord(key, r.Value); err != nil {
				return fmt.Errorf("%s: %s[0]@%d cannot be read: %w", t.Setting, t.Name, r.Offset, err)
			}
		}
		if len(news) > 0 {
			apply(news)
		}
		t.mu.Lock()
		close(t.moved)
		t.next, t.moved = max(t.next, next), make(chan struct{})
		t.mu.Unlock()
	}
}

func (t *topic) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ends, err := kadm.NewClient(t.client).ListEndOffsets(ctx, t.Name)
	if err == nil {
		err = ends.Error()
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", t.Name, err)
	}
	return t.reach(ctx, ends[t.Name][0].Offset)
}

func (t *topic) reach(ctx context.Context, offset int64) error {
	for {
		t.mu.Lock()
		next, moved := t.next, t.moved
		t.mu.Unlock()
		if next >= offset {
			return nil
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return fmt.Errorf("reading %s: %w", t.Name, ctx.Err())
		}
	}
}

func (t *topic) put(ctx context.Context, news changes) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := t.send(ctx, t.client, news); err != nil {
		return err
	}
	return t.sync(ctx)
}

func (t *topic) send(ctx context.Context, client *kgo.Client, news changes) error {
	var messages []connector.Message
	for key, value := range news {
		messages = append(messages, connector.Message{Payload: &kgo.Record{Topic: t.Name, Key: []byte(keyMark + key), Value: encode(value)}})
	}
	return kafkawrite.Send(ctx, client, messages)
}

// update uses a transactional id as a lock. Whoever takes it next fences this writer, which then starts again.
func (t *topic) update(ctx context.Context, decide func() (changes, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return retryFenced(ctx, func() error {
		w, err := t.takeOver(ctx, "configs")
		if err != nil {
			return err
		}
		defer w.client.Close()
		news, err := decide()
		if err == nil {
			err = w.commit(ctx, news)
		}
		if err == nil {
			err = t.sync(ctx)
		}
		return err
	})
}

// passing marks every error but a refusal as one that passes: a topic that has just been created is unknown for a while.
func passing(err error) error {
	if err == nil || kafka.Refused(err) || errors.Is(err, kerr.UnsupportedVersion) {
		return err
	}
	return &connector.TemporaryError{Err: err}
}
