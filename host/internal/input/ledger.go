package input

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

// A ledger's topic has one record for each input that is written. Its key is the digest of the input's id. Its value
// is ledgerFormat and then the digest of what the decoder made. Every later release must read every earlier format.
const ledgerFormat = 1

// bodyHeader is the header in which a ledger's record may have the digest of the input's own body.
const bodyHeader = "body"

// ledgerTimeout bounds one attempt at reading the ledger.
const ledgerTimeout = 5 * time.Minute

// A digest is the first half of a SHA-256.
type digest = [16]byte

func digestOf(p []byte) digest {
	sum := sha256.Sum256(p)
	return digest(sum[:len(digest{})])
}

// Identify returns the identity of an input that has this id, and of which the decoder has made this value.
func Identify(id, decoded []byte) *delivery.Identity {
	return &delivery.Identity{ID: digestOf(id), Content: digestOf(decoded)}
}

// A content tells an input that comes again from another input with the same id.
type content struct {
	decoded digest
	body    digest // zero if it is not known
}

// matches prefers the bodies, because a new decoder may make something else of the same input.
func (c content) matches(other content) bool {
	if c.body != (digest{}) && other.body != (digest{}) {
		return c.body == other.body
	}
	return c.decoded == other.decoded
}

// A ledger lets a source write each input exactly once, though the other side gives it at least once.
//
// Records and their inputs' ids are committed in one transaction, and the inputs are settled after it.
// If the task dies in between, the inputs come again, and the ids say that they only need to be settled.
type ledger struct {
	task Task
	plan connector.Ledger
	// known maps the latest ids to their contents. Only Peek and Add are used, so the oldest id leaves first.
	known *simplelru.LRU[digest, content]
}

func openLedger(ctx context.Context, t Task, plan connector.Ledger) (delivery.Journal, error) {
	configs := map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new(strconv.FormatInt(plan.Window.Milliseconds(), 10))}
	err := t.retry(ctx, func() error { return t.Connector.Admin.EnsureTopic(ctx, t.kafkaOwner(), plan.Topic, -1, configs) })
	if err != nil {
		return nil, fmt.Errorf("the topic %s, for the ids of what is written, cannot be created: %w", plan.Topic, err)
	}
	known, err := simplelru.NewLRU[digest, content](plan.MaxIDs, nil)
	return &ledger{task: t, plan: plan, known: known}, err
}

// Load reads the latest ids. The task holds the transactional id by now, so no more can follow.
func (l *ledger) Load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	// Markers and aborted records take offsets too, so it reaches further back until it has enough.
	for reach := int64(3 * l.plan.MaxIDs); ; reach *= 4 {
		l.known.Purge()
		whole, err := l.task.Connector.Consumer.ReadTail(ctx, l.task.kafkaOwner(), l.plan.Topic, reach, l.note)
		if err != nil || whole || l.known.Len() == l.plan.MaxIDs {
			return err
		}
	}
}

func (l *ledger) note(r *kgo.Record) error {
	if len(r.Key) != len(digest{}) || len(r.Value) != 1+len(digest{}) || r.Value[0] != ledgerFormat {
		return fmt.Errorf("%s[0]@%d is not an id that this Ferrule can read; upgrade it, or name a topic that holds nothing else", l.plan.Topic, r.Offset)
	}
	l.remember(r)
	return nil
}

func (l *ledger) remember(entry *kgo.Record) {
	c := content{decoded: digest(entry.Value[1:])}
	for _, h := range entry.Headers {
		if h.Key == bodyHeader && len(h.Value) == len(digest{}) {
			c.body = digest(h.Value)
		}
	}
	l.known.Add(digest(entry.Key), c)
}

func (l *ledger) contentOf(r *delivery.Record) content {
	c := content{decoded: r.Identity.Content}
	if l.plan.Body == nil {
		return c
	}
	if body := l.plan.Body(r.Input.Raw); body != nil {
		c.body = digestOf(body)
	}
	return c
}

func (l *ledger) entry(id digest, c content) *kgo.Record {
	entry := &kgo.Record{Topic: l.plan.Topic, Key: id[:], Value: append([]byte{ledgerFormat}, c.decoded[:]...)}
	if c.body != (digest{}) {
		entry.Headers = []kgo.RecordHeader{{Key: bodyHeader, Value: c.body[:]}}
	}
	return entry
}

func (l *ledger) Commit(ctx context.Context, producer delivery.Producer, records []*delivery.Record) error {
	added := map[digest]content{}
	var entries []*kgo.Record
	for _, r := range records {
		// An input that has failed keeps its id free, so that it can be sent again once the cause is fixed.
		hasResults := !r.Failed && len(r.Messages) > 0
		if r.Identity == nil {
			if hasResults {
				return l.refusal("it has no " + l.plan.IDHeader)
			}
			continue
		}
		id, current := r.Identity.ID, l.contentOf(r)
		earlier, seen := l.known.Peek(id)
		if !seen {
			earlier, seen = added[id]
		}
		r.Duplicate = seen && earlier.matches(current)
		if seen && !r.Duplicate && !r.Failed {
			return l.refusal("its " + l.plan.IDHeader + " is that of an earlier message with another body")
		}
		if !seen && hasResults {
			added[id] = current
			entries = append(entries, l.entry(id, current))
		}
	}

	output := append(delivery.Output(records), entries...)
	if len(output) == 0 {
		return nil
	}
	if err := producer.Commit(ctx, output, nil); err != nil {
		return err
	}
	for _, entry := range entries {
		l.remember(entry)
	}
	return nil
}

func (l *ledger) refusal(problem string) error {
	err := errors.New(problem + ", and exactly-once delivery needs an id of its own for each message; have the sender set one")
	return &failure.RecordError{Err: &pipeline.Failure{Stage: pipeline.TaskPoll, Class: l.task.Connector.Class, Err: err}}
}
