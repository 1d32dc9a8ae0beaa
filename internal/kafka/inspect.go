package kafka

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file asks the brokers where a transaction is open.

// An openPartition is one on which a transaction has records, and no marker yet.
type openPartition struct {
	topic       string
	partition   int32
	startOffset int64
}

func (p openPartition) String() string {
	return fmt.Sprintf("%s[%d]@%d", p.topic, p.partition, p.startOffset)
}

// awaitMarkers describes a transactional id, once its coordinator has no more markers to write.
func (t *Transactor) awaitMarkers(ctx context.Context, id string) (kadm.DescribedTransaction, error) {
	for delay := 2 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		all, err := kadm.NewClient(t.client).DescribeTransactions(ctx, id)
		described := all[id]
		err = cmp.Or(err, described.Err)
		if err != nil || !strings.HasPrefix(described.State, "Prepare") {
			return described, err
		}
		if err := sleep(ctx, delay); err != nil {
			return described, err
		}
	}
}

// openPartitions returns those of the partitions on which the producer has a transaction open.
// It also returns the topics that the client may not read, which DescribeProducers requires.
func (t *Transactor) openPartitions(ctx context.Context, producerID int64, partitions kadm.TopicsSet) (open []openPartition, denied []string, _ error) {
	if len(partitions) == 0 {
		return nil, nil, nil
	}
	// kadm would turn one topic's denial into an error for all.
	request := kmsg.NewPtrDescribeProducersRequest()
	for _, topic := range partitions.Sorted() {
		request.Topics = append(request.Topics, kmsg.DescribeProducersRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return nil, nil, err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == kerr.TopicAuthorizationFailed.Code {
				denied = append(denied, topic.Topic)
			} else if p.ErrorCode != 0 {
				return nil, nil, fmt.Errorf("%s[%d]: %w", topic.Topic, p.Partition, kerr.ErrorForCode(p.ErrorCode))
			}
			for _, producer := range p.ActiveProducers {
				if producer.ProducerID == producerID && producer.CurrentTxnStartOffset >= 0 {
					open = append(open, openPartition{topic.Topic, p.Partition, producer.CurrentTxnStartOffset})
				}
			}
		}
	}
	return open, denied, nil
}

// openAmongWritten is openPartitions for partitions that the producer writes to, where a denial is an error.
func (t *Transactor) openAmongWritten(ctx context.Context, producerID int64, partitions kadm.TopicsSet) ([]openPartition, error) {
	open, denied, err := t.openPartitions(ctx, producerID, partitions)
	if len(denied) > 0 {
		err = fmt.Errorf("topic %s: the producer needs Read access, to confirm that each transaction has ended; grant that: %w", denied[0], kerr.TopicAuthorizationFailed)
	}
	return open, err
}

// blockedPartitions returns the partitions in the scope on which any producer has a transaction open.
// A partition with no leader is just where a marker may have been skipped, so it is an error if its topic is in doubt.
func (t *Transactor) blockedPartitions(ctx context.Context, inDoubt func(topic string) bool) (kadm.TopicsSet, error) {
	topics, err := kadm.NewClient(t.client).ListTopics(ctx, t.scope.Topics...)
	if err != nil {
		return nil, err
	}
	reachable := kadm.TopicsSet{}
	for _, topic := range topics.Sorted() {
		for _, p := range topic.Partitions.Sorted() {
			if p.Leader >= 0 {
				reachable.Add(p.Topic, p.Partition)
			} else if inDoubt(p.Topic) {
				return nil, fmt.Errorf("the last transaction may still be open on %s[%d], which has no leader", p.Topic, p.Partition)
			}
		}
	}
	stable, err := t.listEnds(ctx, reachable, readCommitted)
	if err != nil {
		return nil, err
	}
	ends, err := t.listEnds(ctx, reachable, readUncommitted)
	blocked := kadm.TopicsSet{}
	ends.Each(func(end kadm.Offset) {
		if stable[end.Topic][end.Partition].At < end.At {
			blocked.Add(end.Topic, end.Partition)
		}
	})
	return blocked, err
}

// The isolation levels of a request.
const (
	readUncommitted = 0
	readCommitted   = 1
)

// listEnds lists where the partitions end. kadm can only list whole topics.
func (t *Transactor) listEnds(ctx context.Context, partitions kadm.TopicsSet, isolation int8) (kadm.Offsets, error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	for _, topic := range partitions.Sorted() {
		requested := kmsg.ListOffsetsRequestTopic{Topic: topic.Topic}
		for _, number := range topic.Partitions {
			requested.Partitions = append(requested.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: number, CurrentLeaderEpoch: -1, Timestamp: -1})
		}
		request.Topics = append(request.Topics, requested)
	}
	response, err := request.RequestWith(ctx, t.client)
	if err != nil {
		return nil, err
	}
	ends := kadm.Offsets{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("%s[%d]: %w", topic.Topic, p.Partition, err)
			}
			ends.AddOffset(topic.Topic, p.Partition, p.Offset, -1)
		}
	}
	return ends, nil
}

// unstableOffsets returns the partitions whose offset in the scope's group is part of an open transaction.
func (t *Transactor) unstableOffsets(ctx context.Context) (kadm.TopicsSet, error) {
	if t.scope.Group == "" {
		return nil, nil
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = t.scope.Group, true
	response, err := request.RequestWith(ctx, t.client)
	if err != nil || response.ErrorCode == kerr.GroupIDNotFound.Code {
		return nil, err
	}
	unstable := kadm.TopicsSet{}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == kerr.UnstableOffsetCommit.Code {
				unstable.Add(topic.Topic, p.Partition)
			}
		}
	}
	return unstable, kerr.ErrorForCode(response.ErrorCode)
}

// lastinglyUnstableOffsets is unstableOffsets without the transactions that other tasks are just committing.
func (t *Transactor) lastinglyUnstableOffsets(ctx context.Context) (kadm.TopicsSet, error) {
	const looks, interval = 10, 30 * time.Millisecond
	lasting, err := t.unstableOffsets(ctx)
	for look := 1; err == nil && len(lasting) > 0 && look < looks; look++ {
		if err := sleep(ctx, interval); err != nil {
			return nil, err
		}
		var now kadm.TopicsSet
		now, err = t.unstableOffsets(ctx)
		lasting.Each(func(topic string, partition int32) {
			if !now.Lookup(topic, partition) {
				lasting.Delete(topic, partition)
			}
		})
	}
	return lasting, err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
