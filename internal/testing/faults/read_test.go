//go:build real

package faults

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// readAll returns every committed record that the topics hold now, by topic. It fails the test if a transaction stays open on one.
func (k *kafkaClient) readAll(topics ...string) map[string][]*kgo.Record {
	k.t.Helper()
	records := map[string][]*kgo.Record{}
	k.scan(topics, func(r *kgo.Record) { records[r.Topic] = append(records[r.Topic], r) })
	return records
}

// scan is readAll for topics that are too large to hold in memory.
func (k *kafkaClient) scan(topics []string, each func(*kgo.Record)) {
	k.t.Helper()
	var ends kadm.ListedOffsets
	awaitNoError(k.t, func() error {
		var err error
		ends, err = k.admin.ListEndOffsets(k.t.Context(), topics...)
		return errors.Join(err, ends.Error())
	})
	unfinished := 0
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unfinished++
		}
	})

	// The last offset of a partition may be a transaction's marker, so the reader must see those too.
	reader := connect(k.t, k.cluster, kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(mebibyte), kgo.FetchMaxWait(pollInterval))
	defer reader.client.Close()
	ctx, cancel := context.WithTimeout(k.t.Context(), timeout)
	defer cancel()
	for unfinished > 0 {
		if ctx.Err() != nil {
			k.t.Fatalf("%d partitions of %v cannot be read to their ends", unfinished, topics)
		}
		reader.client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			if !r.Attrs.IsControl() {
				each(r)
			}
			if r.Offset == ends[r.Topic][r.Partition].Offset-1 {
				unfinished--
			}
		})
	}
}

// openTransactions returns the partitions of the topics on which some producer has a transaction that no marker has ended.
func (k *kafkaClient) openTransactions(topics ...string) (kadm.TopicsSet, error) {
	details, err := k.admin.ListTopicsWithInternal(k.t.Context(), topics...)
	if err != nil {
		return nil, err
	}
	for _, name := range topics {
		if len(details[name].Partitions) == 0 {
			return nil, kerr.UnknownTopicOrPartition
		}
	}
	described, err := k.admin.DescribeProducers(k.t.Context(), details.TopicsSet())
	var open kadm.TopicsSet
	described.EachPartition(func(p kadm.DescribedProducersPartition) {
		err = errors.Join(err, p.Err)
		for _, producer := range p.ActiveProducers {
			if producer.CurrentTxnStartOffset >= 0 {
				open.Add(p.Topic, p.Partition)
			}
		}
	})
	return open, err
}
