package task

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// markerInterval is how long a group gets to show the offsets of a transaction that has been committed.
const markerInterval = 3 * time.Second

var errMarkerLost = errors.New("it was committed, but the group's offsets do not show it, so Kafka is told again")

// A marker mends a fault of Kafka's, which would otherwise stop a partition for good:
//
//  1. A transaction is committed just as the broker shuts down, and the group never learns of that.
//  2. Its offsets stay pending. The producer's next transaction would settle them, but the task has lost its partitions.
//  3. Whoever gets those waits for the offsets to be settled (UNSTABLE_OFFSET_COMMIT), and so makes no transaction.
//
// Committing an empty transaction on the group settles whatever that producer has pending.
// So it is done only while the last one that had offsets is known to have been committed.
type marker struct {
	group  string
	unseen atomic.Pointer[kadm.Offsets] // of that transaction, until the group shows them
}

// end ends a transaction, and notes its offsets.
func (m *marker) end(ctx context.Context, session *kgo.GroupTransactSession, try kgo.TransactionEndTry) (committed bool, err error) {
	var sent kadm.Offsets
	committed, err = session.End(kgo.PreTxnCommitFnContext(ctx, func(request *kmsg.TxnOffsetCommitRequest) error {
		for _, topic := range request.Topics {
			for _, p := range topic.Partitions {
				sent.AddOffset(topic.Topic, p.Partition, p.Offset, -1)
			}
		}
		return nil
	}), try)
	switch {
	case sent == nil:
	case committed:
		m.unseen.Store(&sent)
	default:
		m.unseen.Store(nil)
	}
	return committed, err
}

// watch calls lost when the group stays behind the last transaction. A busy task never has to ask.
func (m *marker) watch(ctx context.Context, client *kgo.Client, lost func(error)) {
	var last *kadm.Offsets
	every(ctx, markerInterval, func() {
		if now := m.unseen.Load(); now != last {
			last = now
		} else if behind, _ := m.isBehind(ctx, client, now); behind { // After an error, it asks again.
			lost(errMarkerLost)
		}
	})
}

func (m *marker) isBehind(ctx context.Context, client *kgo.Client, offsets *kadm.Offsets) (behind bool, _ error) {
	if offsets == nil {
		return false, nil
	}
	shown, err := kadm.NewClient(client).FetchOffsets(ctx, m.group)
	if err = errors.Join(err, shown.Error()); err != nil {
		return false, err
	}
	offsets.Each(func(o kadm.Offset) { behind = behind || shown[o.Topic][o.Partition].At < o.At })
	if !behind {
		m.unseen.CompareAndSwap(offsets, nil)
	}
	return behind, nil
}

// repeat commits that empty transaction if it is needed. It takes the transactional id, so no session may be open.
func (m *marker) repeat(ctx context.Context, id string, options []kgo.Opt) error {
	if m.unseen.Load() == nil {
		return nil
	}
	client, err := kgo.NewClient(append(options, transactional(id)...)...)
	if err != nil {
		return err
	}
	defer client.Close()
	if behind, err := m.isBehind(ctx, client, m.unseen.Load()); !behind {
		return err
	}
	producer, epoch, err := client.ProducerID(ctx)
	if err != nil {
		return err
	}
	added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch, Group: m.group}).RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(added.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("adding the group to a transaction: %w", err)
	}
	ended, err := (&kmsg.EndTxnRequest{TransactionalID: id, ProducerID: producer, ProducerEpoch: epoch, Commit: true}).RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(ended.ErrorCode)
	}
	if err == nil {
		m.unseen.Store(nil)
	}
	return err
}
