package input

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/groups"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// A claim is a partition, from its assignment to the task until it is revoked.
type claim struct {
	stream    *delivery.Stream
	topicID   [16]byte
	metadata  string // to commit with each offset
	next      int64  // the offset that should be read next; belongs to Read
	committed int64  // guarded by kafkaInput.committing
}

func (c *claim) offset(p partition, at delivery.Position) kadm.Offset {
	return kadm.Offset{Topic: p.topic, Partition: p.number, At: at.Offset, LeaderEpoch: at.LeaderEpoch, Metadata: c.metadata}
}

// claimOf returns a partition's claim, which it makes if there is none.
func (k *kafkaInput) claimOf(p partition) *claim {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.claims[p] == nil {
		k.claims[p] = &claim{stream: k.task.Tracker.Open(), next: unknown}
	}
	return k.claims[p]
}

func (k *kafkaInput) claimsOf(which func(partition) bool) map[partition]*claim {
	k.mu.Lock()
	defer k.mu.Unlock()
	claims := maps.Clone(k.claims)
	maps.DeleteFunc(claims, func(p partition, _ *claim) bool { return !which(p) })
	return claims
}

func streamsOf(claims map[partition]*claim) (streams []*delivery.Stream) {
	for _, c := range claims {
		streams = append(streams, c.stream)
	}
	return streams
}

func all(partition) bool { return true }

func among(partitions map[string][]int32) func(partition) bool {
	return func(p partition) bool { return slices.Contains(partitions[p.topic], p.number) }
}

// release gives partitions up. If they are still the task's, their pending records get time to finish, and are committed.
func (k *kafkaInput) release(which func(partition) bool, stillOwned bool) {
	claims := k.claimsOf(which)
	if stillOwned {
		k.task.drain(streamsOf(claims), k.task.Grace())
		k.commit(which)
	} else {
		k.task.drain(streamsOf(claims), 0)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.claims, func(p partition, c *claim) bool { return claims[p] == c })
}

func (k *kafkaInput) Commit() { k.commit(all) }

func (k *kafkaInput) commit(which func(partition) bool) {
	if k.journal != nil {
		return
	}
	k.committing.Lock()
	defer k.committing.Unlock()
	m, claims, moved := k.member.Load(), k.claimsOf(which), kadm.Offsets{}
	for p, c := range claims {
		if safe, ok := k.task.Tracker.Safe(c.stream); ok && safe.Offset != c.committed {
			moved.Add(c.offset(p, safe))
		}
	}
	if len(moved) > 0 && m != nil && k.task.commit(func(ctx context.Context) error { return groups.Commit(ctx, m.client, moved) }) {
		moved.Each(func(o kadm.Offset) { claims[partition{o.Topic, o.Partition}].committed = o.At })
	}
}

func (k *kafkaInput) Delivered() kadm.Offsets {
	delivered := kadm.Offsets{}
	for p, c := range k.claimsOf(all) {
		if safe, ok := k.task.Tracker.Safe(c.stream); ok {
			delivered.AddOffset(p.topic, p.number, safe.Offset, -1)
		}
	}
	return delivered
}

func (k *kafkaInput) Journal() delivery.Journal { return k.journal }

// An offsetJournal puts the group's offsets into each transaction.
//
// A partition is not released while one of its records is in a transaction. So the member's
// generation, which Kafka checks, is always one in which the task has owned those partitions.
type offsetJournal struct {
	input *kafkaInput
	// attempted are the offsets of the last transaction, and loaded are the group's when the producer was opened.
	// A transaction in doubt has been committed if they are equal. The group's may be higher after an input has been truncated.
	attempted, loaded kadm.Offsets
}

func (j *offsetJournal) Load(ctx context.Context) (err error) {
	j.loaded, err = j.input.group.Offsets(ctx)
	return err
}

func (j *offsetJournal) Commit(ctx context.Context, producer delivery.Producer, records []*delivery.Record) error {
	k, m := j.input, j.input.member.Load()
	offsets := &kafka.MemberOffsets{InstanceID: k.task.Connector.Consumer.InstanceID(k.task.Self.ID), Offsets: kadm.Offsets{}, TopicIDs: map[string][16]byte{}}
	offsets.MemberID, offsets.Generation = m.client.GroupMetadata()
	for i, r := range records {
		p := partition{r.Kafka.Topic, r.Kafka.Partition}
		if r.InDoubt && !r.Duplicate {
			committed := j.loaded[p.topic][p.number].At
			r.Duplicate = committed == j.attempted[p.topic][p.number].At && r.Kafka.Offset < committed
		}
		endsRun := i+1 == len(records) || records[i+1].Stream != r.Stream || records[i+1].Fatal
		if endsRun && !r.Duplicate && !r.Fatal {
			c := k.claimOf(p)
			offsets.Offsets.Add(c.offset(p, r.Position()))
			offsets.TopicIDs[p.topic] = c.topicID
		}
	}
	j.attempted = offsets.Offsets

	var err error
	switch output := delivery.Output(records); {
	case len(output) == 0:
		err = j.commitAlone(ctx, m, offsets.Offsets)
	case len(offsets.Offsets) == 0:
		err = producer.Commit(ctx, output, nil)
	default:
		err = producer.Commit(ctx, output, offsets)
	}
	if errors.Is(err, kafka.ErrInputDeleted) {
		m.stopReading()
	}
	return err
}

// commitAlone commits offsets that need no transaction, because their records have no output.
func (j *offsetJournal) commitAlone(ctx context.Context, m *member, offsets kadm.Offsets) error {
	ctx, cancel := context.WithTimeout(ctx, j.input.task.Worker.CommitTimeout)
	defer cancel()
	err := groups.Commit(ctx, m.client, offsets)
	if _, answered := errors.AsType[*kerr.Error](err); err != nil && !answered || kafka.IsUnknownTopic(err) {
		// A request with no answer could still land, and undo a later transaction's offsets. Kafka refuses it once the member has left.
		m.stopReading()
	}
	return err
}
