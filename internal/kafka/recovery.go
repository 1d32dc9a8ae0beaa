package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Recovery finishes a transaction whose markers Kafka has skipped; [Transactor] explains how that happens.
// It needs nothing but what Kafka holds:
//
//  1. The coordinator says whether the id's last transaction was committed or aborted.
//  2. Recovery takes the id. That fences the old producer, but it also makes the coordinator forget the outcome.
//     So the same request stores the outcome again, in the only field that a producer can set: the transaction timeout.
//  3. The brokers say on which partitions the producer still has a transaction open.
//  4. An empty transaction on those partitions, with the same outcome, writes the missing markers.
//  5. Once nothing is open, the new producer takes the id with the usual timeout.
//
// A worker that dies between any two steps leaves enough for the next one to go on.

// An outcome is how a transaction has ended. Step 2 stores it by taking that many milliseconds off the timeout.
type outcome int32

const (
	unknown   outcome = 0
	committed outcome = 1
	aborted   outcome = 2
)

// The states of a transactional id, as the coordinator names them.
const (
	stateOngoing        = "Ongoing"
	stateCompleteCommit = "CompleteCommit"
	stateCompleteAbort  = "CompleteAbort"
)

// repairTimeout bounds the few requests of one repair.
const repairTimeout = 10 * time.Second

// A claim is a transactional id that recovery has taken.
type claim struct {
	id         string
	producerID int64
	epoch      int16
	last       outcome
}

// undecided is the error for a transaction that is open on some partitions, and whose outcome nobody knows.
func undecided(id string, open []openPartition) error {
	return refusalError{fmt.Errorf("a transaction of %s is still open on %v, and Kafka no longer knows whether it was committed; "+
		"stop the connector, abort it on each partition with kafka-transactions.sh abort, and set the connector's offsets back to before "+
		`the broker outage (see "A transaction with no known outcome" in docs/kafka.md)`, id, open)}
}

// lastOutcome works out how the id's last real transaction has ended. timeout is the id's usual one.
func lastOutcome(d kadm.DescribedTransaction, timeout time.Duration) (outcome, error) {
	stored := outcome(int32(timeout.Milliseconds()) - d.TimeoutMillis)
	switch {
	case stored == committed && d.State == stateCompleteAbort:
		return unknown, refusalError{fmt.Errorf("a committed transaction of %s was left open by a broker outage, and its repair was aborted, so a part of it may be lost; "+
			"stop the connector, set its offsets back to before the outage, and run kafka-transactions.sh forceTerminateTransaction --transactionalId %[1]s "+
			`(see "A transaction with no known outcome" in docs/kafka.md)`, d.TxnID)}
	case stored == committed || stored == aborted:
		return stored, nil
	case d.State == stateCompleteCommit:
		return committed, nil
	case d.State == stateCompleteAbort:
		return aborted, nil
	default:
		// An open transaction has no outcome yet: its producer may still commit it.
		return unknown, nil
	}
}

// recover returns nil once none of the scope's ids has a transaction open anywhere.
func (t *Transactor) recover(ctx context.Context, log hclog.Logger) error {
	claims, err := t.claimAll(ctx)
	if err != nil || len(claims) == 0 {
		return err
	}
	inDoubt := func(topic string) bool {
		if t.scope.written != nil {
			return t.scope.written[topic]
		}
		return slices.ContainsFunc(claims, func(c claim) bool { return c.last != unknown })
	}
	// The second pass checks the repairs of the first, whose markers may have been skipped too.
	for pass := 1; ; pass++ {
		unstable, err := t.lastinglyUnstableOffsets(ctx)
		if err != nil {
			return err
		}
		suspects, err := t.blockedPartitions(ctx, inDoubt)
		if err != nil {
			return err
		}
		var left []error
		if len(unstable) > 0 {
			left = append(left, fmt.Errorf("a transaction is still open on the offsets of the group %s for %v; if that lasts for minutes, "+
				`see "A transaction with no known outcome" in docs/kafka.md`, t.scope.Group, unstable.Sorted()))
		}
		for _, c := range claims {
			// No transaction is committed on a topic that the producer may not read; see checkReadable.
			open, _, err := t.openPartitions(ctx, c.producerID, suspects)
			if err != nil {
				return err
			}
			if len(open) > 0 {
				left = append(left, fmt.Errorf("a transaction of %s is still open on %v", c.id, open))
			}
			if pass > 1 {
				continue
			}
			// Nothing tells whose transaction is open on the offsets. A marker too many does no harm.
			if err := t.repair(ctx, c, open, len(unstable) > 0); err != nil {
				return err
			}
			if len(open) > 0 && log != nil {
				log.Warn("finishing a transaction that Kafka has left open", "transactional_id", c.id, "committed", c.last == committed, "partitions", fmt.Sprint(open))
			}
		}
		if len(left) == 0 || pass > 1 {
			return errors.Join(left...)
		}
	}
}

// claimAll takes the scope's own id and its retired ones, as far as Kafka knows them.
func (t *Transactor) claimAll(ctx context.Context) ([]claim, error) {
	var claims []claim
	own, err := t.claim(ctx, t.scope.ID)
	if err == nil {
		claims = append(claims, own)
	} else if !errors.Is(err, kerr.TransactionalIDNotFound) {
		return nil, err
	}
	for n := 0; t.scope.Retired != nil; n++ {
		retired, err := t.claim(ctx, t.scope.Retired(n))
		if IsAny(err, kerr.TransactionalIDNotFound, kerr.TransactionalIDAuthorizationFailed) {
			break
		}
		if err != nil {
			return nil, err
		}
		claims = append(claims, retired)
	}
	return claims, nil
}

// claim does steps 1 and 2.
func (t *Transactor) claim(ctx context.Context, id string) (claim, error) {
	for {
		described, err := t.awaitMarkers(ctx, id)
		if err != nil {
			return claim{}, err
		}
		last, err := lastOutcome(described, t.scope.Timeout)
		if err != nil {
			return claim{}, err
		}
		if described.State == stateOngoing && last == committed {
			// This is a repair that was interrupted. Taking the id would abort it.
			if err := t.endRepair(ctx, claim{id, described.ProducerID, described.ProducerEpoch, last}); err != nil {
				return claim{}, err
			}
			continue
		}

		request := kmsg.NewPtrInitProducerIDRequest()
		request.TransactionalID = &id
		request.TransactionTimeoutMillis = int32(t.scope.Timeout.Milliseconds()) - int32(last)
		response, err := request.RequestWith(ctx, t.client)
		if err != nil {
			return claim{}, err
		}
		// This error says that the request has aborted an open transaction, and has not taken the id yet.
		if response.ErrorCode != kerr.ConcurrentTransactions.Code {
			return claim{id, response.ProducerID, response.ProducerEpoch, last}, kerr.ErrorForCode(response.ErrorCode)
		}
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return claim{}, err
		}
	}
}

// repair does step 4, if there is anything to do.
func (t *Transactor) repair(ctx context.Context, c claim, open []openPartition, withGroup bool) error {
	if c.last == unknown && len(open) > 0 {
		described, err := t.awaitMarkers(ctx, c.id)
		if err == nil && described.ProducerEpoch != c.epoch {
			err = kerr.ProducerFenced // What is open belongs to the producer that has taken the id since.
		}
		return cmp.Or(err, undecided(c.id, open))
	}
	if c.last == unknown || len(open) == 0 && !withGroup {
		return nil
	}
	// A stop does not interrupt the repair, because one that is left open would be aborted when it times out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), repairTimeout)
	defer cancel()
	if err := t.addPartitions(ctx, c, open); err != nil {
		return err
	}
	if withGroup {
		if err := t.addGroup(ctx, c.id, c.producerID, c.epoch); err != nil {
			return err
		}
	}
	if err := t.endRepair(ctx, c); err != nil {
		return err
	}
	_, err := t.awaitMarkers(ctx, c.id)
	return err
}

func (t *Transactor) addPartitions(ctx context.Context, c claim, open []openPartition) error {
	if len(open) == 0 {
		return nil
	}
	partitions := kadm.TopicsSet{}
	for _, p := range open {
		partitions.Add(p.topic, p.partition)
	}
	request := kmsg.AddPartitionsToTxnRequest{TransactionalID: c.id, ProducerID: c.producerID, ProducerEpoch: c.epoch}
	for _, topic := range partitions.Sorted() {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}

func (t *Transactor) endRepair(ctx context.Context, c claim) error {
	request := kmsg.EndTxnRequest{TransactionalID: c.id, ProducerID: c.producerID, ProducerEpoch: c.epoch, Commit: c.last == committed}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}
