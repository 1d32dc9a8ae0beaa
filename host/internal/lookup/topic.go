package lookup

import (
	"context"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// readyInterval is how often a session that waits for a table looks whether its topic has an outage.
const readyInterval = 500 * time.Millisecond

// A Topic is a lookup that holds the latest value of each key in a Kafka topic.
type Topic struct {
	Name, Topic string
	Consumer    *kafka.Config
	Key, Value  convert.Config
	MaxBytes    int64

	shared shared[*table]
}

type topicUser struct {
	topic   *Topic
	session *Session
	table   *table
	release func()
}

// open holds on to the table from now on, so that a swap of plugins does not read the topic again.
func (t *Topic) open(s *Session) user {
	u := &topicUser{topic: t, session: s}
	u.table, u.release = t.shared.acquire(func() *table { return newTable(t, s.log) }, (*table).hasFailed)
	return u
}

func (u *topicUser) beginBatch(ctx context.Context) error {
	t := u.table
	if t.isReady() && t.problem() == nil {
		return nil
	}
	t.start()
	return u.session.retry(ctx, u.topic.Name, func() error {
		for {
			select {
			case <-t.ready:
			case <-time.After(readyInterval):
			case <-ctx.Done():
				return ctx.Err()
			}
			if err := t.problem(); err != nil || t.isReady() {
				return err
			}
		}
	})
}

func (u *topicUser) answer(key []byte) Answer { return u.table.get(key) }

func (u *topicUser) prefetch(hashes []uint64) { u.table.prefetch(hashes) }

func (*topicUser) fetch(context.Context) error { return nil }

func (*topicUser) forget() {}

func (u *topicUser) close() { u.release() }
