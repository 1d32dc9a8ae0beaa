package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

const (
	// requestTimeout bounds one request to Kafka, and a wait for a topic's end.
	requestTimeout = 30 * time.Second
	// blockedAfter is how long a wait for a topic's end lasts before the worker looks for an abandoned transaction.
	blockedAfter = 2 * time.Second
)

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

func (t *topic) connect() (err error) {
	t.moved = make(chan struct{})
	t.client, err = t.Client.NewClient(kafka.Owner{Log: t.log},
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.Name: {0: kgo.NewOffset().AtStart()}}),
		// A transaction's marker takes an offset, so the end cannot be reached without it.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
	)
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
			next = r.Offset + 1
			if r.Attrs.IsControl() {
				continue
			}
			key, ours := strings.CutPrefix(string(r.Key), keyMark)
			if !ours {
				return t.foreign("holds records that Ferrule has not written")
			}
			var err error
			news[key], err = decodeRecord(key, r.Value)
			if err != nil {
				return fmt.Errorf("%s: %s[0]@%d cannot be read: %w", t.Setting, t.Name, r.Offset, err)
			}
		}
		if len(news) > 0 {
			apply(news)
		}
		t.mu.Lock()
		close(t.moved)
		t.moved = make(chan struct{})
		t.next = max(t.next, next)
		t.mu.Unlock()
	}
}

// sync returns once the table has everything that is in the topic now.
func (t *topic) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ends, err := kafka.ListOffsets(ctx, kadm.NewClient(t.client).ListEndOffsets, t.Name)
	blocked := time.Tick(blockedAfter)
	for err == nil {
		t.mu.Lock()
		next, moved := t.next, t.moved
		t.mu.Unlock()
		if next >= ends[t.Name][0].Offset {
			return nil
		}
		select {
		case <-moved:
		case <-blocked:
			err = t.finishAbandoned(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return kafka.Classify(fmt.Errorf("reading %s: %w", t.Name, err))
}

func (t *topic) put(ctx context.Context, news changes) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := kafka.Send(ctx, t.client, t.records(news)); err != nil {
		return err
	}
	return t.sync(ctx)
}

func (t *topic) records(news changes) (records []*kgo.Record) {
	for key, value := range news {
		records = append(records, &kgo.Record{Topic: t.Name, Key: []byte(keyMark + key), Value: encode(value)})
	}
	return records
}
