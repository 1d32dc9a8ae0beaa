package input

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/host/internal/groups"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

const (
	// listTimeout bounds each question about newly assigned partitions.
	listTimeout = 5 * time.Second
	// unknown stands for an offset that does not exist, or that could not be listed.
	unknown = -1
)

// An assignment decides where each newly assigned partition starts. The client calls its methods one after the other.
type assignment struct {
	input   *kafkaInput
	client  *kgo.Client
	fetched *kmsg.OffsetFetchResponse
}

func (a *assignment) noteCommitted(_ context.Context, client *kgo.Client, fetched *kmsg.OffsetFetchResponse) error {
	a.client, a.fetched = client, fetched
	return nil
}

// start commits each partition's start, unless that is its committed offset already. Without
// that, auto.offset.reset=latest would be applied again after a restart, and skip what had come in between.
func (a *assignment) start(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	k := a.input
	assigned := kadm.TopicsSet{}
	for topic, partitions := range offsets {
		for number := range partitions {
			assigned.Add(topic, number)
		}
	}
	if len(assigned) == 0 {
		return offsets, nil
	}
	known, err := a.describe(ctx, assigned.Topics())
	if err != nil {
		return nil, err
	}

	needsIncarnation := k.task.Connector.Sink.Plan().NeedsIncarnation
	if needsIncarnation {
		k.learnFirstIDs(ctx, known.metadata.Topics)
	}

	starts := kadm.Offsets{}
	var reports []func()
	for _, topic := range assigned.Sorted() {
		for _, number := range topic.Partitions {
			p := partition{topic.Topic, number}
			s := known.situation(p, k.atStart)
			at, warning, err := s.start(k.task.Connector.Consumer.Reset)
			if err != nil {
				return nil, fmt.Errorf("%v: %w", p, err)
			}
			c := k.claimOf(p)
			c.next, c.committed = at, s.committed
			c.topicID = known.metadata.Topics[p.topic].ID
			c.metadata = groups.Metadata(known.metadata.Cluster, c.topicID)
			isLater := needsIncarnation && known.isLaterTopic(p, k.firstIDs)
			if isLater {
				c.metadata = groups.MarkLater(c.metadata)
				c.stream.Incarnation = base64.RawURLEncoding.EncodeToString(c.topicID[:])
			}
			if (at != s.committed || isLater) && at != unknown {
				starts.Add(kadm.Offset{Topic: p.topic, Partition: number, At: at, LeaderEpoch: -1, Metadata: c.metadata})
			}
			if at != s.committed || at == unknown {
				offsets[p.topic][number] = kgo.NewOffset().At(max(at, 0))
			}
			if warning != "" {
				reports = append(reports, func() { k.task.Self.Log.Warn(warning, "partition", p.String(), "committed", s.committed, "start", at) })
			} else if s.committed != unknown {
				reports = append(reports, func() { k.noteSkipped(p, s.committed, at) })
			}
		}
	}
	if err := groups.Commit(ctx, a.client, starts); err != nil {
		return nil, fmt.Errorf("committing where the partitions start: %w", err)
	}
	for _, report := range reports {
		report()
	}
	k.task.Self.Log.Info("partitions assigned", "partitions", fmt.Sprint(assigned.Sorted()))
	return offsets, nil
}

// A description is what the brokers say of some topics.
type description struct {
	metadata             kadm.Metadata
	committed            kadm.Offsets
	starts, ends, resets kadm.ListedOffsets
}

func (a *assignment) describe(ctx context.Context, topics []string) (description, error) {
	admin, consumer := kadm.NewClient(a.client), a.input.task.Connector.Consumer
	metadata, err := admin.Metadata(ctx, topics...)
	if err != nil {
		return description{}, err
	}
	committed, err := groups.Fetched(a.fetched, metadata.Topics)
	if err != nil {
		return description{}, err
	}
	// A partition that has no leader must not hold up the others, so errors only leave its offsets unknown.
	list := func(list func(context.Context, ...string) (kadm.ListedOffsets, error)) kadm.ListedOffsets {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		listed, _ := list(ctx, topics...)
		return listed
	}
	d := description{metadata: metadata, committed: committed, starts: list(admin.ListStartOffsets), ends: list(admin.ListEndOffsets)}
	switch {
	case consumer.Reset.Latest && consumer.ReadCommitted:
		// What an open transaction commits later is new, though it stands before the end.
		d.resets = list(admin.ListCommittedOffsets)
	case consumer.Reset.Latest:
		d.resets = d.ends
	case consumer.Reset.Lookback > 0:
		d.resets = list(func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
			return admin.ListOffsetsAfterMilli(ctx, time.Now().Add(-consumer.Reset.Lookback).UnixMilli(), topics...)
		})
	}
	return d, ctx.Err()
}

func (d description) situation(p partition, atStart kadm.TopicDetails) situation {
	offset := func(listed kadm.ListedOffsets) int64 {
		if o, ok := listed.Lookup(p.topic, p.number); ok && o.Err == nil {
			return o.Offset
		}
		return unknown
	}
	id := d.metadata.Topics[p.topic].ID
	_, existed := atStart[p.topic].Partitions[p.number]
	s := situation{committed: unknown, first: offset(d.starts), end: offset(d.ends), reset: offset(d.resets), isNew: !existed || atStart[p.topic].ID != id}
	if committed, ok := d.committed.Lookup(p.topic, p.number); ok {
		s.committed = committed.At
		s.ofOldTopic = groups.IsOfOtherTopic(committed.Metadata, d.metadata.Cluster, id)
	}
	return s
}

// A situation is what decides where one partition starts. Any of the offsets may be unknown.
type situation struct {
	committed, first, end int64
	reset                 int64 // where auto.offset.reset would start, unless that is the first offset
	ofOldTopic            bool  // The offset was committed for a deleted topic of the same name.
	isNew                 bool  // The partition has come into being while the task was running.
}

// start returns the offset at which to start, or unknown for the earliest. In doubt it reads a record again rather than skip one.
func (s situation) start(reset kafka.OffsetReset) (at int64, warning string, _ error) {
	pastEnd := s.end != unknown && s.committed > s.end
	valid := s.committed != unknown && !s.ofOldTopic && !pastEnd && s.committed >= s.first
	switch {
	case valid:
		return s.committed, "", nil
	case reset.Fail:
		return 0, "", fmt.Errorf("it has no valid committed offset, and auto.offset.reset is none; set one with PATCH /connectors/NAME/offsets: %w", kerr.OffsetOutOfRange)
	case s.ofOldTopic:
		return s.first, "the topic has been created again, so it is read from its start", nil
	case pastEnd:
		return s.first, "the committed offset is past the partition's end, so it is read from its start", nil
	case s.committed != unknown || s.isNew || reset == kafka.OffsetReset{}:
		return s.first, "", nil
	case s.reset == unknown:
		return 0, "", fmt.Errorf("its end cannot be listed: %w", kerr.LeaderNotAvailable)
	default:
		return s.reset, "", nil
	}
}
