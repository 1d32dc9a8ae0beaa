package cluster

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// transactionTimeout is how long a writer that dies in the middle of a write can keep readers from the topic's end.
const transactionTimeout = 10 * time.Second

func (t *topic) openTransactor(ctx context.Context, id string) (*kafka.Transactor, error) {
	scope := &kafka.TransactionScope{ID: id, Timeout: transactionTimeout, Topics: []string{t.Name}}
	return t.Client.OpenTransactor(ctx, kafka.Owner{Log: t.log}, scope)
}

// takeOver fences whoever wrote under this name before, and returns once the table has all that they committed.
// Once another worker has taken the name, Kafka refuses all that the writer writes.
func (t *topic) takeOver(ctx context.Context, name string) (*kafka.Transactor, error) {
	writer, err := t.openTransactor(ctx, t.ID+"-"+name)
	if err != nil {
		return nil, err
	}
	if err := t.sync(ctx); err != nil {
		writer.Close()
		return nil, err
	}
	return writer, nil
}

// update uses a transactional id as a lock. Whoever takes it next fences this writer, which starts again after a random wait.
func (t *topic) update(ctx context.Context, decide func() (changes, error)) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	delays := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 1, MaxInterval: time.Second}
	_, err := backoff.Retry(ctx, func() (none struct{}, _ error) {
		writer, err := t.takeOver(ctx, "configs")
		if failure.IsTemporary(err) {
			return none, err
		}
		if err != nil {
			return none, backoff.Permanent(err)
		}
		defer writer.Close()
		news, err := decide()
		if err == nil && len(news) > 0 {
			err = writer.Commit(ctx, t.records(news), nil)
		}
		// Kafka answers UNKNOWN_SERVER_ERROR to a commit that arrives while it is fencing the writer.
		if kafka.Fenced(err) || errors.Is(err, kerr.UnknownServerError) {
			return none, err
		}
		return none, backoff.Permanent(err)
	}, backoff.WithBackOff(delays))
	if err != nil {
		return err
	}
	return t.sync(ctx)
}

// finishAbandoned ends the transactions that Kafka has left open on the topic in an outage. No reader gets past such a
// transaction, and its writer may never come back. Taking a writer's id finishes its transaction; see [kafka.Transactor].
func (t *topic) finishAbandoned(ctx context.Context) error {
	admin := kadm.NewClient(t.client)
	described, err := admin.DescribeProducers(ctx, kadm.TopicsSet{t.Name: {0: {}}})
	var open []int64
	described.EachProducer(func(p kadm.DescribedProducer) {
		if p.CurrentTxnStartOffset >= 0 {
			open = append(open, p.ProducerID)
		}
	})
	if err != nil || len(open) == 0 {
		return err
	}
	listed, err := admin.ListTransactions(ctx, open, []string{"Empty", "CompleteCommit", "CompleteAbort"})
	for _, id := range listed.TransactionalIDs() {
		if !strings.HasPrefix(id, t.ID+"-") {
			continue
		}
		writer, err := t.openTransactor(ctx, id)
		if err != nil {
			return err
		}
		writer.Close()
	}
	return err
}
