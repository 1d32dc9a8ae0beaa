package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

const (
	// transactionSpan is how long a transaction takes in more records. Readers see none of them until it ends.
	transactionSpan = 100 * time.Millisecond
	// transactionTimeout is how long the broker lets a transaction stay open, as in Java.
	transactionTimeout = time.Minute
)

// A transactor is a sink task that writes to the cluster that it reads, exactly
// once: results, dead letters and offsets are committed together or not at all.
//
// A record that Kafka refuses spoils its whole transaction. So the transactor aborts, which rewinds the consumer,
// and looks for that record. If Kafka refuses only the lot, it halves its transactions until they pass.
type transactor struct {
	batcher
	reporter *reporter
	marker   marker

	limit    int                          // on the records of a transaction while they are halved, else 0
	suspects int                          // how many records that is to go on for
	refused  map[connector.Position]error // until their dead letters are committed
	open     tally
}

// A tally is what a transaction holds.
type tally struct {
	read             time.Time // its first record
	results, letters int
	blamed           []connector.Position // those of its records that Kafka has refused before
	spoilt           []write              // the batch that Kafka refused now
}

func (t *transactor) run(ctx context.Context) (err error) {
	if t.reporter, err = t.openReporter(ctx); err != nil {
		return err
	}
	defer t.reporter.close()
	t.refused, t.marker.group = map[connector.Position]error{}, t.connector.Consumer.Group
	// A client cannot go on from a transaction whose end it did not learn, but a new one can.
	return t.kafka().Retry(ctx, func() error { return t.runSession(ctx) })
}

func (t *transactor) runSession(ctx context.Context) error {
	id := fmt.Sprintf("%s-%d", t.connector.Consumer.Group, t.ID)
	if err := t.marker.repeat(ctx, id, kafkawrite.Options(t.connector.Producer, t.Task.Task)); err != nil {
		return unsure(err)
	}
	working, endWork := t.withGrace(ctx)
	defer endWork()
	clientCtx, endClient := context.WithCancel(context.WithoutCancel(ctx))
	defer endClient()

	session, err := kgo.NewGroupTransactSession(slices.Concat(
		kafkawrite.Options(t.connector.Producer, t.Task.Task),
		t.consumerOptions(clientCtx),
		transactional(id),
	)...)
	if err != nil {
		return fmt.Errorf("the producer's settings do not allow transactions: %w", err)
	}
	following, stopFollowing := context.WithCancelCause(ctx)
	var follower sync.WaitGroup
	follower.Go(func() { t.followTopics(following, session.Client()) })
	follower.Go(func() { t.followLag(following, session.Client()) })
	follower.Go(func() { t.marker.watch(following, session.Client(), stopFollowing) })

	// Taking the id comes before reading offsets, which wait for any transaction that holds some.
	if _, _, err = session.Client().ProducerID(ctx); err != nil {
		err = kafkawrite.Classify(fmt.Errorf("starting transactions: %w", err))
	} else {
		t.kafka().Over()
	}
	for err == nil && following.Err() == nil {
		err = t.transact(following, working, session)
	}
	if err == nil && ctx.Err() == nil {
		err = unsure(context.Cause(following))
	}
	stopFollowing(nil)
	follower.Wait()
	t.leaveGroup(session.Client())
	endClient()
	session.Close()
	return err
}

// transact runs one transaction. It reads until ctx ends, and writes until working does.
func (t *transactor) transact(ctx, working context.Context, session *kgo.GroupTransactSession) error {
	if err := session.Begin(); err != nil {
		return unsure(err)
	}
	t.open = tally{}
	count, err := t.fill(ctx, working, session)
	sent, committed := time.Now(), false
	endErr := t.kafka().Await(func() (endErr error) {
		committed, endErr = t.marker.end(working, session, err == nil)
		return endErr
	})
	if count > 0 && (committed || endErr != nil) {
		t.stats.Committed(endErr)
	}
	if committed && count > 0 {
		t.stats.DeadLetters.Add(int64(t.open.letters))
		t.acknowledged(t.open.results, cmp.Or(t.open.read, sent), sent)
	}
	if committed {
		for _, p := range t.open.blamed {
			delete(t.refused, p)
		}
		if t.suspects -= count; t.suspects <= 0 {
			t.limit = 0
		}
	}
	switch {
	case err != nil && !errors.Is(err, errNarrowed):
		return err
	case endErr != nil:
		return unsure(endErr)
	default:
		return t.blame(working, session, t.open.spoilt)
	}
}

// transactional takes a stable id, so that the broker at once aborts and fences what a killed or frozen worker left open.
func transactional(id string) []kgo.Opt {
	return []kgo.Opt{kgo.TransactionalID(id), kgo.TransactionTimeout(transactionTimeout)}
}

// unsure is an error after which the client's state is unknown.
func unsure(err error) error {
	if kafka.Refused(err) {
		return err
	}
	return &connector.TemporaryError{Err: fmt.Errorf("a transaction failed: %w", err)}
}

// errNarrowed aborts a transaction, so that its records come again under a new limit or with one known to be refused.
var errNarrowed = errors.New("try again with fewer records")

// fill writes the records of one transaction, and returns how many it has read.
func (t *transactor) fill(ctx, working context.Context, session *kgo.GroupTransactSession) (count int, err error) {
	var writing sync.WaitGroup
	var writeErr error
	var last delivery.Entry[*kgo.Record]
	var sent []write
	for reading := ctx; err == nil && reading.Err() == nil && (t.limit == 0 || count < t.limit); {
		size := t.connector.Consumer.MaxPollRecords
		if t.limit > 0 {
			size = min(size, t.limit-count)
		}
		fetches := session.PollRecords(reading, size)
		t.entries = t.entries[:0]
		fetches.EachRecord(func(r *kgo.Record) { t.entries = append(t.entries, delivery.Entry[*kgo.Record]{Source: r}) })
		if err = t.checkFetches(reading, fetches); err != nil || len(t.entries) == 0 {
			continue
		}
		if count == 0 {
			var cancel context.CancelFunc
			reading, cancel = context.WithTimeout(ctx, transactionSpan)
			defer cancel()
		}

		var writes []write
		writes, err = t.gather(working, count)
		count, last = count+len(t.entries), t.entries[len(t.entries)-1]
		// One batch is written while the next is read and transformed.
		if writing.Wait(); err != nil || writeErr != nil {
			break
		}
		sent = writes
		writing.Go(func() { writeErr = t.send(working, session, writes) })
	}
	writing.Wait()

	_, refused := errors.AsType[*connector.RecordError](writeErr)
	switch {
	case err != nil || writeErr == nil:
		return count, err
	case !refused:
		return count, unsure(writeErr)
	case count > 1:
		t.limit, t.suspects, t.open.spoilt = count/2, count, sent
	case last.Failure != nil:
		return count, fmt.Errorf("%s: %s", t.reporter.deadLetters.Name, writeErr.Error())
	default:
		t.refused[position(last.Source)], t.limit, t.suspects = writeErr, 1, 1
	}
	return count, errNarrowed
}

// gather returns what to write for t.entries, which follow the given number of records in their transaction.
func (t *transactor) gather(ctx context.Context, before int) ([]write, error) {
	if err := t.convert(ctx); err != nil {
		return nil, err
	}
	writes := make([]write, 0, len(t.entries))
	for i := range t.entries {
		e := &t.entries[i]
		t.open.read = cmp.Or(t.open.read, e.Read)
		if e.Failure == nil && len(t.refused) > 0 {
			if e.Failure = t.refused[position(e.Source)]; e.Failure != nil {
				t.open.blamed = append(t.open.blamed, position(e.Source))
			}
		}
		if e.Failure == nil {
			for _, m := range e.Messages {
				writes = append(writes, write{Message: m, of: e.Source})
			}
			t.open.results += len(e.Messages)
			continue
		}
		if !t.connector.Errors.Tolerate && before+i > 0 {
			// The records before the one that ends the task are to be committed first.
			t.limit, t.suspects = before+i, before+i
			return nil, errNarrowed
		}
		letter, fatal := t.reporter.reportRecord(e.Source, e.Failure)
		if fatal != nil {
			return nil, errors.Join(fatal, t.reporter.writeAlone(ctx, letter))
		}
		if t.reporter.deadLetters.Writer != nil {
			writes, t.open.letters = append(writes, write{letter, e.Source, true}), t.open.letters+1
		}
	}
	return writes, nil
}
