package input

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/groups"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/host/internal/tick"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// patternInterval is the longest that a new topic goes unseen by topics.regex.
const patternInterval = 10 * time.Second

type partition struct {
	topic  string
	number int32
}

func (p partition) String() string { return fmt.Sprintf("%s[%d]", p.topic, p.number) }

// A kafkaInput reads a sink's topics as a member of its consumer group.
type kafkaInput struct {
	group   groups.Group
	task    Task
	ctx     context.Context
	member  atomic.Pointer[member]
	journal delivery.Journal
	// atStart are the topics as they were when the task started. A partition that is not among them has only new records.
	atStart kadm.TopicDetails
	// firstIDs has the id of the first topic of each name, where that is known. It belongs to the assignment.
	firstIDs map[string]kadm.TopicID
	// processed is the offset after the last record of each partition that the task's instances have seen. It belongs to Read.
	processed map[partition]int64

	committing sync.Mutex // keeps an older commit from landing after a newer one
	mu         sync.Mutex
	claims     map[partition]*claim
}

// A member is one client's stay in the group. A task needs a new one when a topic is deleted,
// because a client never reads a new topic that has the name of an old one.
type member struct {
	client    *kgo.Client
	readAhead *readAhead
	// reading ends when the task stops, or the member is to be replaced.
	reading     context.Context
	stopReading context.CancelFunc
	leave       func()
	background  sync.WaitGroup
}

func openKafka(ctx context.Context, t Task) (Input, error) {
	k := &kafkaInput{task: t, group: groups.Of(t.Worker, t.Connector, t.Self.Log), ctx: ctx, processed: map[partition]int64{}, claims: map[partition]*claim{}}
	k.firstIDs = map[string]kadm.TopicID{}
	if t.Connector.Sink.Plan().ExactlyOnce {
		k.journal = &offsetJournal{input: k}
	}
	return k, k.join()
}

// join makes a new member.
func (k *kafkaInput) join() error {
	t, consumer := k.task, k.task.Connector.Consumer
	topics, err := k.subscribedTopics()
	if err != nil {
		return err
	}
	if k.atStart == nil {
		k.atStart = topics
	}
	names := t.Connector.Topics.Names
	if missing := slices.DeleteFunc(slices.Clone(names), topics.Has); len(missing) > 0 && t.Self.ID == 0 {
		t.Self.Log.Warn("waiting for topics that do not exist, or that the consumer may not see", "topics", missing)
	}
	if len(names) == 0 {
		names = topics.Names()
	}

	m := &member{}
	m.readAhead, err = newReadAhead(t)
	if err != nil {
		return err
	}
	assignment := &assignment{input: k}
	outOfRange := kgo.NewOffset().AtStart()
	if consumer.Reset.Fail {
		outOfRange = kgo.NoResetOffset()
	}
	options := slices.Concat(consumer.MemberOptions(t.Self.ID), m.readAhead.options(), []kgo.Opt{
		kgo.ConsumeTopics(names...),
		// A transaction's marker takes an offset, so the end of a partition cannot be committed without it.
		kgo.KeepControlRecords(),
		// An offset that goes out of range while the task reads leads to the earliest one, so that nothing more is skipped.
		kgo.ConsumeResetOffset(outOfRange),
		kgo.BlockRebalanceOnPoll(),
		kgo.WithPools(recordPool{}),
		kgo.OnOffsetsFetched(assignment.noteCommitted),
		kgo.AdjustFetchOffsetsFn(assignment.start),
		kgo.OnPartitionsRevoked(func(_ context.Context, _ *kgo.Client, revoked map[string][]int32) { k.release(among(revoked), true) }),
		// Another member may be writing the records of a lost partition already, so the task gives them up at once.
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { k.release(among(lost), false) }),
	})
	m.client, m.leave, err = k.group.NewMember(t.kafkaOwner(), options...)
	if err != nil {
		return err
	}
	m.reading, m.stopReading = context.WithCancel(k.ctx)
	k.member.Store(m)
	m.background.Go(func() {
		// Read replaces the member, but the task does not call Read while its pending records are stuck.
		<-m.reading.Done()
		if k.ctx.Err() == nil {
			t.drain(streamsOf(k.claimsOf(all)), t.Grace())
		}
	})
	if len(t.Connector.Topics.Names) == 0 {
		m.background.Go(func() { k.followPattern(m) })
	}
	return nil
}

func (k *kafkaInput) subscribedTopics() (topics kadm.TopicDetails, _ error) {
	t := k.task
	admin, err := t.Connector.Consumer.NewAdmin(t.kafkaOwner())
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	err = t.Stats.Outages.For(outage.Brokers).Retry(k.ctx, func() (err error) {
		topics, err = k.group.Topics(k.ctx, admin)
		return err
	})
	return topics, err
}

// followPattern subscribes to new topics that match topics.regex. The client could do that
// itself, but only with Go's dialect, which lacks the lookahead that such patterns often use.
func (k *kafkaInput) followPattern(m *member) {
	t := k.task
	interval := min(patternInterval, m.client.OptValue(kgo.MetadataMaxAge).(time.Duration))
	tick.Every(m.reading, interval, func() {
		topics, err := k.group.Topics(m.reading, kadm.NewClient(m.client))
		current := m.client.GetConsumeTopics()
		added := slices.DeleteFunc(topics.Names(), func(name string) bool { return slices.Contains(current, name) })
		switch {
		case m.reading.Err() != nil:
		case failure.IsTemporary(err):
			t.Self.Log.Warn("listing topics; retrying", "error", err)
		case err != nil:
			t.Fail(err)
		case len(added) > 0:
			t.Self.Log.Info("topics.regex matches new topics", "topics", added)
			m.client.AddConsumeTopics(added...)
		}
	})
}

func (k *kafkaInput) Close() {
	m := k.member.Load()
	if m == nil {
		return
	}
	m.stopReading()
	m.background.Wait()
	k.release(all, true)
	m.leave()
	k.release(all, false) // An assignment may have come in between.
	k.member.Store(nil)
}

func (k *kafkaInput) Read(ctx context.Context) (*delivery.Batch, error) {
	m := k.member.Load()
	if m.reading.Err() != nil && ctx.Err() == nil {
		k.Close()
		return nil, k.join()
	}
	m.readAhead.adapt(m.client)
	fetches := m.client.PollRecords(m.reading, k.pollSize())
	// A rebalance waits only until each record is tied to its partition's stream. If the
	// partition is revoked after that, the stream ends, and the tracker leaves the record out.
	var read []kgo.FetchTopicPartition
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if len(fetched.Records) > 0 {
			read = append(read, fetched)
		}
	})
	batch := k.batchOf(read)
	m.client.AllowRebalance()
	if batch != nil {
		batch.MoreFollows = m.client.BufferedFetchRecords() > 0
	}
	return batch, k.checkErrors(m, fetches)
}

// pollSize is max.poll.records, or less while many tasks are busy. Each of them holds one batch until it is acknowledged.
func (k *kafkaInput) pollSize() int {
	const typicalRecord = 2 << 10 // with its result, and what it takes to track both
	most := k.task.Connector.Consumer.MaxPollRecords
	return min(most, max(1, k.task.Worker.Memory.Crowded(max(k.task.Worker.MaxPending, most*typicalRecord), time.Now())/typicalRecord))
}

// batchOf returns nil if nothing was read.
func (k *kafkaInput) batchOf(read []kgo.FetchTopicPartition) *delivery.Batch {
	if len(read) == 0 {
		return nil
	}
	batch := delivery.NewBatch()
	batch.Rewound = slices.ContainsFunc(read, func(fetched kgo.FetchTopicPartition) bool {
		return fetched.Records[0].Offset < k.processed[partition{fetched.Topic, fetched.Partition}]
	})
	if batch.Rewound {
		clear(k.processed)
	}
	for _, fetched := range read {
		p := partition{fetched.Topic, fetched.Partition}
		c := k.claimOf(p)
		if c.next != unknown {
			k.noteSkipped(p, c.next, min(fetched.Records[0].Offset, fetched.LogStartOffset))
		}
		if c.stream.EndAtStart == 0 {
			c.stream.EndAtStart = fetched.HighWatermark
		}
		c.next = fetched.Records[len(fetched.Records)-1].Offset + 1
		k.processed[p] = c.next
		k.task.Stats.Used(p.topic)
		for _, r := range fetched.Records {
			batch.Records = append(batch.Records, delivery.Record{Stream: c.stream, Kafka: r})
		}
	}
	return batch
}

// noteSkipped reports the offsets from one up to another, if there are any, as deleted before the task read them.
func (k *kafkaInput) noteSkipped(p partition, from, to int64) {
	if from < to {
		reason := fmt.Sprintf("the offsets %d to %d of %v were deleted before they were read; give the topic a longer retention", from, to-1, p)
		k.task.Self.Log.Warn("records are skipped", "count", to-from, "reason", reason)
		k.task.Stats.Skip(to-from, reason)
	}
}

// checkErrors returns an error when waiting cannot cure what a poll reports. The client retries the rest itself.
func (k *kafkaInput) checkErrors(m *member, fetches kgo.Fetches) error {
	for _, f := range fetches.Errors() {
		err := f.Err
		if f.Topic != "" {
			err = fmt.Errorf("%v: %w", partition{f.Topic, f.Partition}, err)
		}
		switch {
		case m.reading.Err() != nil || errors.Is(err, errReadAheadFull):
		case errors.Is(err, kerr.UnknownTopicID):
			k.task.Self.Log.Warn("a topic has been deleted; joining the group again, to read it if it is created again", "topic", f.Topic)
			m.stopReading()
		case errors.Is(err, kgo.ErrMaxDecompress):
			return fmt.Errorf("%v: a batch has more than %d bytes after decompression; raise record.max.bytes, or have the producer send smaller batches",
				partition{f.Topic, f.Partition}, m.readAhead.maxBatch)
		case failure.IsTemporary(kafka.ClassifyFetch(err)):
			k.task.Self.Log.Warn("reading from Kafka; retrying", "error", err)
		default:
			return fmt.Errorf("reading from Kafka: %w", err)
		}
	}
	return nil
}

func (k *kafkaInput) Refresh() {
	if m := k.member.Load(); m != nil {
		m.client.ForceMetadataRefresh()
	}
}

func (*kafkaInput) Judge(_ *delivery.Record, f connector.Failure) bool { return f.Tolerated }

func (*kafkaInput) Settle(*delivery.Record) {}
