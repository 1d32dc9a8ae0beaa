package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

// closeTimeout bounds the last request of a Transactor.
const closeTimeout = time.Second

// ErrInputDeleted says that a transaction has offsets of a topic that no longer exists.
var ErrInputDeleted = errors.New("a topic whose offsets were to be committed has been deleted")

// A TransactionScope says which transactional id a [Transactor] takes, and what its transactions may touch.
// A task gives the same scope to each of its Transactors.
type TransactionScope struct {
	// ID is stable, so that the broker at once aborts and fences what a killed or frozen worker has left open.
	ID string
	// Timeout is how long the broker lets a transaction stay open.
	Timeout time.Duration
	// Topics are all that the transactions write to. Without them, that may be any topic.
	Topics []string
	// Group is the consumer group whose offsets the transactions commit, if there is one.
	Group string
	// Retired, if set, returns the nth of the ids that were used on the same group by tasks which no longer exist.
	Retired func(n int) string

	// written are the topics that this process has written to. It is nil until the process has recovered the id once.
	written map[string]bool
}

// A Transactor commits one transaction after another. It is not safe for concurrent use.
//
// Kafka's word that a transaction has ended is not enough, because of this race:
//
//  1. Transaction N is committed while one of its partitions has no leader, as when a broker shuts down.
//  2. The coordinator takes that partition for deleted, skips its marker, and reports N as complete.
//  3. N stays open on that partition, until the producer's next marker there decides it.
//  4. If N+1 is aborted, so are N's records on that partition. N's offsets may have been committed.
//
// So a Transactor never begins a transaction before it has seen that the last one has ended on every partition.
// Whatever is left open then belongs to the last transaction, and the coordinator knows the outcome of that one.
// [Config.OpenTransactor] finishes it; see recovery.go.
type Transactor struct {
	scope   *TransactionScope
	client  *kgo.Client
	refused context.Context // ends when a broker refuses the connection
	// readable are the topics whose producers the client is known to be allowed to describe.
	readable map[string]bool
	broken   bool
}

// MemberOffsets are offsets that a member of the scope's group commits in a transaction.
type MemberOffsets struct {
	MemberID   string
	InstanceID *string
	Generation int32
	Offsets    kadm.Offsets
	TopicIDs   map[string][16]byte
}

// OpenTransactor takes the transactional id, which fences whoever had it, and finishes what that producer has left open.
func (c *Config) OpenTransactor(ctx context.Context, owner Owner, scope *TransactionScope) (*Transactor, error) {
	refused, refuse := context.WithCancelCause(context.Background())
	owner.Refused = refuse
	client, err := c.NewClient(owner, kgo.TransactionalID(scope.ID), kgo.TransactionTimeout(scope.Timeout))
	if err != nil {
		return nil, fmt.Errorf("the producer's settings do not allow transactions: %w", err)
	}
	t := &Transactor{scope: scope, client: client, refused: refused, readable: map[string]bool{}}
	err = t.attempt(ctx, func(ctx context.Context) error {
		if err := t.recover(ctx, owner.Log); err != nil {
			return err
		}
		_, _, err := client.ProducerID(ctx)
		return err
	})
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("taking the transactional id %s: %w", scope.ID, err)
	}
	if scope.written == nil {
		scope.written = map[string]bool{}
	}
	return t, nil
}

// attempt calls f with a context that a refused connection cancels, and classifies its error.
func (t *Transactor) attempt(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.refused, cancel)()
	err := f(ctx)
	switch {
	case err == nil:
		return nil
	case t.refused.Err() != nil:
		return context.Cause(t.refused)
	case isUnsupported(err):
		return fmt.Errorf("transactions need the DescribeTransactions and DescribeProducers requests of Kafka 3.0 or later; upgrade the brokers: %w", err)
	default:
		return Classify(err)
	}
}

// Broken reports whether the Transactor must be closed, because it does not know how its last transaction has ended.
func (t *Transactor) Broken() bool { return t.broken }

// Close leaves an open transaction for the next owner of the id, or for its timeout, to abort.
func (t *Transactor) Close() {
	defer t.client.Close()
	if t.broken || t.scope.Topics != nil {
		return
	}
	// Taking the id once more makes the coordinator forget the last outcome. That tells the next owner that nothing
	// is left to finish, so it need not wait for every partition of the cluster. Kafka refuses this if the id has a new owner.
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	request := kmsg.InitProducerIDRequest{TransactionalID: &t.scope.ID, TransactionTimeoutMillis: int32(t.scope.Timeout.Milliseconds())}
	var err error
	request.ProducerID, request.ProducerEpoch, err = t.client.ProducerID(ctx)
	if err == nil {
		_, _ = request.RequestWith(ctx, t.client) // If it fails, the next owner only checks more.
	}
}

// Commit writes the records, of which there must be at least one, and the offsets, which may be nil, in one transaction.
// After a [failure.RecordError] nothing is committed. After any other error the outcome is unknown.
func (t *Transactor) Commit(ctx context.Context, records []*kgo.Record, offsets *MemberOffsets) error {
	t.broken = true
	return t.attempt(ctx, func(ctx context.Context) error {
		if err := t.client.BeginTransaction(); err != nil {
			return err
		}
		producerID, epoch, err := t.client.ProducerID(ctx)
		if err != nil {
			return err
		}
		for i, r := range records {
			if i == 0 || r.Topic != records[i-1].Topic {
				t.scope.written[r.Topic] = true
			}
		}
		reached := kadm.TopicsSet{}
		err = sender{client: t.client, pace: atOnce{t.client}, reached: reached}.send(ctx, clone(records))
		if failure.IsRecord(err) {
			t.broken = t.end(ctx, kgo.TryAbort, producerID, reached, nil) != nil
			return err
		}
		if err == nil {
			err = t.checkReadable(ctx, producerID, reached)
		}
		if err == nil && offsets != nil {
			err = t.addOffsets(ctx, producerID, epoch, offsets)
		}
		if err != nil {
			if isPermanent(err) {
				// The task is about to fail, and readers would wait for the transaction's timeout.
				_ = t.client.EndTransaction(ctx, kgo.TryAbort)
			}
			return err
		}
		err = t.end(ctx, kgo.TryCommit, producerID, reached, offsets)
		t.broken = err != nil
		return err
	})
}

// checkReadable keeps a transaction from being committed when its end could not be confirmed.
func (t *Transactor) checkReadable(ctx context.Context, producerID int64, reached kadm.TopicsSet) error {
	for topic, partitions := range reached {
		if t.readable[topic] {
			continue
		}
		if _, err := t.openAmongWritten(ctx, producerID, kadm.TopicsSet{topic: partitions}); err != nil {
			return err
		}
		t.readable[topic] = true
	}
	return nil
}

func (t *Transactor) addOffsets(ctx context.Context, producerID int64, epoch int16, o *MemberOffsets) error {
	if err := t.addGroup(ctx, t.scope.ID, producerID, epoch); err != nil {
		return err
	}
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = t.scope.ID, producerID, epoch
	request.Group, request.MemberID, request.InstanceID, request.Generation = t.scope.Group, o.MemberID, o.InstanceID, o.Generation
	for topic, partitions := range o.Offsets {
		requested := kmsg.TxnOffsetCommitRequestTopic{Topic: topic, TopicID: o.TopicIDs[topic]}
		for _, p := range partitions {
			requested.Partitions = append(requested.Partitions,
				kmsg.TxnOffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: p.At, LeaderEpoch: p.LeaderEpoch, Metadata: &p.Metadata})
		}
		request.Topics = append(request.Topics, requested)
	}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			err := kerr.ErrorForCode(p.ErrorCode)
			if IsUnknownTopic(err) {
				return ErrInputDeleted
			}
			if err != nil {
				return fmt.Errorf("committing the offsets of the group %s: %w", t.scope.Group, err)
			}
		}
	}
	return nil
}

// addGroup has the transaction's marker written to the partition that holds the group's offsets.
func (t *Transactor) addGroup(ctx context.Context, id string, producerID int64, epoch int16) error {
	request := kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: producerID, ProducerEpoch: epoch, Group: t.scope.Group}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// end ends the transaction, and confirms that its markers have been written.
func (t *Transactor) end(ctx context.Context, how kgo.TransactionEndTry, producerID int64, reached kadm.TopicsSet, offsets *MemberOffsets) error {
	if err := t.client.EndTransaction(ctx, how); err != nil {
		return err
	}
	if _, err := t.awaitMarkers(ctx, t.scope.ID); err != nil {
		return err
	}
	open, err := t.openAmongWritten(ctx, producerID, reached)
	if err == nil && len(open) > 0 {
		return t.explainOpen(ctx, producerID, open)
	}
	if err != nil || offsets == nil {
		return err
	}
	unstable, err := t.unstableOffsets(ctx)
	offsets.Offsets.Each(func(o kadm.Offset) {
		if unstable.Lookup(o.Topic, o.Partition) {
			err = cmp.Or(err, fmt.Errorf("the brokers have left the transaction open on the offsets of the group %s", t.scope.Group))
		}
	})
	return err
}

// explainOpen returns the error for partitions on which the producer id has a transaction open, after that transaction has ended.
func (t *Transactor) explainOpen(ctx context.Context, producerID int64, open []openPartition) error {
	currentID, epoch, err := t.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	described, err := t.awaitMarkers(ctx, t.scope.ID)
	switch {
	case err != nil:
		return err
	case currentID != producerID:
		// The id has used up its epochs and got a new producer id, whose markers cannot end this transaction.
		return undecided(t.scope.ID, open)
	case described.ProducerEpoch != epoch:
		// Another producer has taken the id. It finishes this transaction before it begins one of its own.
		return nil
	default:
		return fmt.Errorf("the brokers have left the transaction open on %v", open)
	}
}
