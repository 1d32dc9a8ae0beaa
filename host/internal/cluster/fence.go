package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// transactionTimeout is how long a writer that dies in mid-write can keep readers from the topic's end.
const transactionTimeout = 10 * time.Second

// A soleWriter holds a transactional id. Once another has taken that id, Kafka refuses all that this one writes.
type soleWriter struct {
	*topic
	client *kgo.Client
}

// takeOver fences whoever wrote under this name before, and returns once the table has all that they committed.
func (t *topic) takeOver(ctx context.Context, name string) (*soleWriter, error) {
	id := t.ID + "-" + name
	client, err := kgo.NewClient(t.options(kgo.TransactionalID(id), kgo.TransactionTimeout(transactionTimeout))...)
	if err != nil {
		return nil, err
	}
	if _, _, err = client.ProducerID(ctx); err != nil {
		err = fmt.Errorf("taking the transactional id %s: %w", id, err)
	} else {
		err = t.sync(ctx)
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	return &soleWriter{t, client}, nil
}

// commit writes all of the changes or none. After an error the writer is of no more use: the client might take the id back.
func (w *soleWriter) commit(ctx context.Context, news changes) error {
	err := w.client.BeginTransaction()
	if err == nil {
		err = w.send(ctx, w.client, news)
	}
	if err == nil {
		err = w.client.EndTransaction(ctx, kgo.TryCommit)
	}
	return err
}

// retryFenced tries again, after a random wait, for as long as another writer gets in between.
func retryFenced(ctx context.Context, try func() error) error {
	delays := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 1, MaxInterval: time.Second}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := try()
		for _, fenced := range []error{kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.ConcurrentTransactions, kerr.InvalidTxnState} {
			if errors.Is(err, fenced) {
				return struct{}{}, err
			}
		}
		return struct{}{}, backoff.Permanent(err)
	}, backoff.WithBackOff(delays))
	return err
}
