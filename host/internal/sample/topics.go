package sample

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

const (
	// MaxTopicBytes bounds the records that are read for one preview of a sink.
	MaxTopicBytes = 32 << 20
	// fetchBytes is small, because a compressed fetch may expand a thousandfold. maxBatchBytes bounds one batch of it.
	fetchBytes    = 128 << 10
	maxBatchBytes = 64 << 20
	fetchWait     = 50 * time.Millisecond
	// quietTimeout ends a round that gets no more records. That happens if a partition's last offsets hold none to read.
	quietTimeout = 5 * time.Second
	// Transactions' markers, aborted records and compaction leave offsets with no record.
	// So a round that finds too few is followed by one that looks further back, by this factor.
	roundGrowth = 4
	maxRounds   = 6
)

var (
	errFull  = fmt.Errorf("the sample is limited to %d MiB", MaxTopicBytes>>20)
	errQuiet = errors.New("some partitions gave no more records in time")
)

// A partition is one of a sink's, and what has been read of it.
type partition struct {
	topic  string
	number int32
	// The offsets from start up to end have not been looked at yet.
	start, end int64
	records    []*kgo.Record

	// In the current round, the last share records of those from the offset from are wanted, and found holds them.
	from  int64
	share int
	found []*kgo.Record
}

type partitionID struct {
	topic  string
	number int32
}

type topicReader struct {
	consumer   kafka.Config
	owner      kafka.Owner
	partitions []*partition
	count      int
	bytes      int
}

// FromTopics reads a sink's latest records, at most limit of them, in equal shares from its partitions.
// It joins no group, commits nothing and creates no topic. If it has to stop early, shortfall says why.
func FromTopics(ctx context.Context, c *config.Connector, limit int) (records []*kgo.Record, shortfall string, _ error) {
	var unreachable atomic.Pointer[error]
	r := &topicReader{consumer: *c.Consumer, owner: kafka.Owner{Retrying: func(err error) { unreachable.Store(&err) }}}
	r.consumer.AutoCreateTopics = false

	err := r.findPartitions(ctx, c.Topics)
	for round, stretch := 0, int64(1); err == nil && round < maxRounds && r.plan(limit-r.count, stretch); round++ {
		err = r.readRound(ctx)
		stretch *= roundGrowth
	}
	for _, p := range r.partitions {
		records = append(records, p.records...)
	}
	isCutShort := errors.Is(err, errFull) || errors.Is(err, errQuiet)
	switch cause := unreachable.Load(); {
	case err == nil:
		return records, "", nil
	case len(records) > 0 && isCutShort:
		return records, err.Error(), nil
	case cause != nil:
		return nil, "", *cause
	default:
		return nil, "", err
	}
}

func (r *topicReader) findPartitions(ctx context.Context, topics config.Topics) error {
	admin, err := r.consumer.NewAdmin(r.owner)
	if err != nil {
		return err
	}
	defer admin.Close()
	details, err := admin.ListTopics(ctx, topics.Names...)
	if err != nil {
		return err
	}
	var names []string
	for _, topic := range details.Sorted() {
		if !topics.Includes(topic.Topic) || errors.Is(topic.Err, kerr.UnknownTopicOrPartition) {
			continue
		}
		if topic.Err != nil {
			return fmt.Errorf("topic %s: %w", topic.Topic, topic.Err)
		}
		names = append(names, topic.Topic)
	}
	if len(names) == 0 {
		return nil // With no names, the calls below would list every topic.
	}
	listEnds := admin.ListEndOffsets
	if r.consumer.ReadCommitted {
		listEnds = admin.ListCommittedOffsets
	}
	starts, startsErr := admin.ListStartOffsets(ctx, names...)
	ends, endsErr := listEnds(ctx, names...)
	if err := errors.Join(startsErr, endsErr, starts.Error(), ends.Error()); err != nil {
		return err
	}
	for _, end := range ends.Offsets().Sorted() {
		start, _ := starts.Lookup(end.Topic, end.Partition)
		r.partitions = append(r.partitions, &partition{topic: end.Topic, number: end.Partition, start: start.Offset, end: end.At})
	}
	return nil
}

// plan shares the wanted records among the partitions that have offsets left, and reports whether there is anything to read.
// Each partition is to be read over stretch offsets for each record of its share.
func (r *topicReader) plan(wanted int, stretch int64) (hasWork bool) {
	for _, p := range r.partitions {
		p.share = 0
	}
	open := slices.Clone(r.partitions)
	for wanted > 0 && len(open) > 0 {
		open = slices.DeleteFunc(open, func(p *partition) bool { return int64(p.share) >= p.end-p.start })
		for _, p := range open[:min(len(open), wanted)] {
			p.share++
			p.from = max(p.start, p.end-int64(p.share)*stretch)
			wanted--
			hasWork = true
		}
	}
	return hasWork
}

// readRound reads each partition's share. It keeps what it has found even if it returns an error.
func (r *topicReader) readRound(ctx context.Context) error {
	offsets := kadm.Offsets{}
	unfinished := map[partitionID]*partition{}
	for _, p := range r.partitions {
		if p.share > 0 {
			offsets.AddOffset(p.topic, p.number, p.from, -1)
			unfinished[partitionID{p.topic, p.number}] = p
		}
	}
	client, err := r.consumer.NewClient(r.owner,
		kgo.ConsumePartitions(offsets.KOffsets()), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.KeepControlRecords(),
		kgo.FetchMinBytes(1), kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxWait(fetchWait), kgo.MaxConcurrentFetches(1), kgo.MaxDecompressBatchBytes(maxBatchBytes))
	if err != nil {
		return err
	}
	defer client.Close()
	defer r.endRound()
	for len(unfinished) > 0 {
		records, err := poll(ctx, client)
		if err != nil {
			return err
		}
		for _, record := range records {
			id := partitionID{record.Topic, record.Partition}
			p := unfinished[id]
			if p == nil {
				continue
			}
			if record.Offset < p.end && !record.Attrs.IsControl() {
				if err := r.keep(p, record); err != nil {
					return err
				}
			}
			if record.Offset >= p.end-1 {
				delete(unfinished, id)
				client.PauseFetchPartitions(map[string][]int32{id.topic: {id.number}})
			}
		}
	}
	return nil
}

func poll(ctx context.Context, client *kgo.Client) ([]*kgo.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, quietTimeout)
	defer cancel()
	fetches := client.PollFetches(ctx)
	switch failed := fetches.Errors(); {
	case len(failed) == 0:
		return fetches.Records(), nil
	case ctx.Err() != nil:
		return nil, errQuiet
	default:
		return nil, fmt.Errorf("%s[%d]: %w", failed[0].Topic, failed[0].Partition, failed[0].Err)
	}
}

// keep adds a copy of a record to what a round has found. The record itself would keep its whole fetch alive.
func (r *topicReader) keep(p *partition, record *kgo.Record) error {
	if len(p.found) == p.share {
		r.bytes -= sizeOf(p.found[0])
		p.found[0] = nil
		p.found = p.found[1:]
	}
	if r.bytes+sizeOf(record) > MaxTopicBytes {
		return errFull
	}
	r.bytes += sizeOf(record)
	kept := &kgo.Record{
		Topic: record.Topic, Partition: record.Partition, Offset: record.Offset, Timestamp: record.Timestamp,
		Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value),
	}
	for _, h := range record.Headers {
		kept.Headers = append(kept.Headers, kgo.RecordHeader{Key: h.Key, Value: bytes.Clone(h.Value)})
	}
	p.found = append(p.found, kept)
	return nil
}

// endRound puts what was found before each partition's later records, and moves its end back.
func (r *topicReader) endRound() {
	for _, p := range r.partitions {
		if p.share == 0 {
			continue
		}
		p.end = p.from
		if len(p.found) == p.share {
			p.end = p.found[0].Offset // There may have been more before it.
		}
		r.count += len(p.found)
		p.records = append(p.found, p.records...)
		p.found = nil
	}
}

func sizeOf(record *kgo.Record) int {
	const headerOverhead = 64 // A record may have a great many empty headers.
	size := len(record.Key) + len(record.Value)
	for _, h := range record.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	return size
}
