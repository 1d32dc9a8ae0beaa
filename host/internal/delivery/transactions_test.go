package delivery

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// A fakeKafka is both the journal and the producer. It commits a transaction whole or not at all.
type fakeKafka struct {
	rig *rig
	// answer may fail a transaction. With errLostAnswer, the transaction is committed all the same.
	answer func(ctx context.Context, values []string) error

	opened            int
	broken            bool
	committed, loaded int64 // the offset after the last record
}

var errLostAnswer = errors.Join(errOutage, errors.New("the answer was lost"))

type fakeJournal struct{ kafka *fakeKafka }

func (j fakeJournal) Load(context.Context) error {
	j.kafka.loaded = j.kafka.committed
	return nil
}

func (j fakeJournal) Commit(ctx context.Context, producer Producer, records []*Record) error {
	for _, r := range records {
		r.Duplicate = r.InDoubt && r.Kafka.Offset < j.kafka.loaded
	}
	err := producer.Commit(ctx, Output(records), nil)
	if err == nil || errors.Is(err, errLostAnswer) {
		j.kafka.committed = records[len(records)-1].Position().Offset
	}
	return err
}

func (k *fakeKafka) Commit(ctx context.Context, records []*kgo.Record, _ *kafka.MemberOffsets) (err error) {
	var values []string
	for _, r := range records {
		values = append(values, string(r.Value))
	}
	if k.answer != nil {
		err = k.answer(ctx, values)
	}
	k.broken = err != nil && !errors.Is(err, errRefused)
	if err != nil && !errors.Is(err, errLostAnswer) {
		return err
	}
	for _, r := range records {
		to := &k.rig.sink
		if r.Topic == "dlq" {
			to = &k.rig.deadLetters
		}
		to.accepted = append(to.accepted, string(r.Value))
	}
	return err
}

func (k *fakeKafka) Broken() bool { return k.broken }
func (k *fakeKafka) Close()       {}

func runTransactions(t *testing.T, tolerate bool, test func(*rig, *fakeKafka)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, tolerate)
		k := &fakeKafka{rig: r}
		r.delivery = NewTransactions(r.task, fakeJournal{k}, 100*time.Millisecond, func(context.Context) (Producer, error) {
			k.opened++
			return k, nil
		})
		defer r.delivery.Close()
		test(r, k)
	})
}

// once answers err for the first transaction only.
func once(err error) func(context.Context, []string) error {
	return func(context.Context, []string) error {
		defer func() { err = nil }()
		return err
	}
}

func TestTransactionsWriteEachRecordOnce(t *testing.T) {
	for _, c := range []struct {
		name              string
		tolerate          bool
		answer            func(context.Context, []string) error
		records           []string
		safe              int64
		sink, deadLetters string
		failures, opened  int
	}{
		{"all is well", true, nil, []string{"a/0", "", "!", "a/3 a/4"}, 3, "a/0 a/3 a/4", "2", 0, 1},
		{"an abort", true, once(errOutage), []string{"a/0", "!"}, 1, "a/0", "1", 0, 2},
		{"a lost answer", true, once(errLostAnswer), []string{"a/0", "!"}, 1, "a/0", "1", 0, 2},
		{"a refusal takes all results of its record", true, until(nil, "a/bad", errRefused), []string{"a/0", "a/1 a/bad", "a/2"}, 2, "a/0 a/2", "1", 0, 1},
		{"a refusal that is not tolerated", false, until(nil, "a/bad", errRefused), []string{"a/0", "a/bad", "a/2"}, 0, "a/0", "1", 1, 1},
		{"a failure that is not tolerated", false, nil, []string{"a/0", "!", "a/2"}, 0, "a/0", "1", 1, 1},
		{"a refused dead letter", true, until(nil, "1", errRefused), []string{"a/0", "!", "a/2"}, 0, "a/0", "", 1, 1},
		{"a fatal error", true, once(errors.New("wrong password")), []string{"a/0"}, -1, "", "", 1, 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			runTransactions(t, c.tolerate, func(r *rig, k *fakeKafka) {
				k.answer = c.answer
				r.add(c.records...)
				r.expect(c.safe, c.sink, c.deadLetters, c.failures)
				if k.opened != c.opened {
					r.t.Errorf("%d producers were opened, want %d", k.opened, c.opened)
				}
				r.Drain(r.t.Context(), []*Stream{r.stream})
				if r.bytes != 0 || r.Finished() != r.added {
					r.t.Errorf("after a drain, %d bytes are pending, and %d of %d records are finished", r.bytes, r.Finished(), r.added)
				}
			})
		})
	}
}

func TestDrainingAStreamTakesItOutOfItsTransaction(t *testing.T) {
	runTransactions(t, true, func(r *rig, k *fakeKafka) {
		k.answer = func(ctx context.Context, values []string) error {
			if !slices.Contains(values, "a/revoked") {
				return nil
			}
			<-ctx.Done()
			return ctx.Err()
		}
		b, revoked := r.batch("a/revoked", "a/kept"), r.Open()
		b.Records[0].Stream = revoked
		r.delivery.Deliver(b)
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		r.Drain(ctx, []*Stream{revoked})
		r.expect(1, "a/kept", "", 0)
		if !slices.Equal(r.settled, []int64{1}) {
			r.t.Errorf("the records %v were settled", r.settled)
		}
	})
}
