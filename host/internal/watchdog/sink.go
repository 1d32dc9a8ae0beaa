package watchdog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/groups"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// backlog is how many records a partition must be behind for its task to count as catching up.
const backlog = 10_000

// rebalancingStates are Kafka's names for a group whose partitions are on the move, under both of its protocols.
var rebalancingStates = []string{"PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling"}

type partition struct {
	topic  string
	number int32
}

// A reading is what Kafka says of one partition.
type reading struct {
	committed int64 // or where the task would start, if that is later
	readable  int64 // the end of what the task may read
	end       int64
	task      int
	assigned  bool // If no member of the group has the partition, it counts as task 0's.
}

// A sinkWatch compares a sink's offsets with the ends of its partitions.
type sinkWatch struct {
	connector *config.Connector
	group     groups.Group
	admins    *kafka.SharedAdmins
	shared    *kafka.SharedAdmin
	admin     *kadm.Client // the shared one's

	rebalancing bool
	readings    map[partition]reading
	waiting     map[partition]waiting
}

func newSinkWatch(worker *config.Worker, c *config.Connector, log hclog.Logger) *sinkWatch {
	s := &sinkWatch{connector: c, group: groups.Of(worker, c, log), admins: &worker.Kafka.Admins}
	if err := s.connect(); err != nil {
		log.Warn("the connector's lag cannot be measured", "error", err)
		return nil
	}
	return s
}

// connect takes the client that the worker now has for the connector's settings, in place of any earlier one.
func (s *sinkWatch) connect() error {
	next, err := s.admins.Acquire(s.connector.Consumer)
	if err != nil {
		return err
	}
	s.close()
	s.shared, s.admin = next, next.Client
	return nil
}

func (s *sinkWatch) close() {
	if s.shared != nil {
		s.admins.Release(s.shared)
	}
}

// look sets the tasks' lag, and returns the longest wait among each task's partitions.
func (s *sinkWatch) look(ctx context.Context, tasks []Task, delivered kadm.Offsets, now time.Time) map[int]metrics.Stall {
	before := s.readings
	// While a task is down, someone else may move its offsets.
	err := s.measure(ctx, !slices.ContainsFunc(tasks, func(t Task) bool { return t.Loop == nil }))
	lags, unassigned := map[int]int64{}, false
	for _, r := range s.readings {
		lags[r.task] += max(0, r.end-r.committed)
		unassigned = unassigned || !r.assigned && r.committed < r.end
	}
	for _, t := range tasks {
		if unassigned && t.Loop != nil {
			t.Loop.Refresh()
		}
		if err != nil && t.Running && ctx.Err() == nil {
			t.Stats.Outages.For(outage.Brokers).Note(err)
		} else {
			t.Stats.Outages.For(outage.Brokers).Over()
		}
		if s.readings != nil {
			t.Stats.Lag.Store(lags[t.ID])
		}
	}
	var stalls map[int]metrics.Stall
	s.waiting, stalls = findStalls(s.waiting, before, s.readings, delivered, now)
	if s.rebalancing {
		for id, stall := range stalls {
			stall.Reason += "; the consumer group is rebalancing, which waits up to max.poll.interval.ms for each member"
			stalls[id] = stall
		}
	}
	return stalls
}

// findStalls follows each partition's position. A partition may wait for as long as its task is catching up with others.
func findStalls(was map[partition]waiting, before, readings map[partition]reading, delivered kadm.Offsets, now time.Time) (map[partition]waiting, map[int]metrics.Stall) {
	positionOf := func(p partition) int64 { return max(readings[p].committed, delivered[p.topic][p.number].At) }
	catchingUp := map[int]bool{}
	for p, r := range readings {
		if last, seen := was[p]; seen && positionOf(p) != last.position && last.position+backlog < before[p].readable {
			catchingUp[r.task] = true
		}
	}

	waits, stalls := map[partition]waiting{}, map[int]metrics.Stall{}
	for p, r := range readings {
		position := positionOf(p)
		wait := was[p].update(position, position < r.readable && !catchingUp[r.task], now)
		waits[p] = wait
		if longest, found := stalls[r.task]; wait.since.IsZero() || found && !wait.since.Before(longest.Since) {
			continue
		}
		reason := fmt.Sprintf("%s[%d] stays at offset %d, though it has records up to %d", p.topic, p.number, position, r.readable)
		if !r.assigned {
			reason += "; no member of the consumer group has that partition"
		}
		stalls[r.task] = metrics.Stall{Since: wait.since, Reason: reason}
	}
	return waits, stalls
}

// measure brings s.readings up to date. After an error, they stay as they were.
// With mayIdle, it asks no more than where the partitions end, unless that has changed.
func (s *sinkWatch) measure(ctx context.Context, mayIdle bool) error {
	asking, cancel := context.WithTimeout(ctx, interval)
	defer cancel()
	earlier := s.shared.LastError()
	topics, err := s.group.Topics(asking, s.admin)
	if err == nil {
		err = s.read(asking, topics.Names(), mayIdle)
	}
	if cause := s.shared.LastError(); err != nil && cause != earlier {
		if kafka.Refused(cause.Err) {
			_ = s.connect() // If that fails, the next look uses the same client.
		}
		return cause.Err
	}
	if err != nil && asking.Err() != nil {
		return fmt.Errorf("the brokers have not answered for %v", interval)
	}
	return err
}

func (s *sinkWatch) read(ctx context.Context, topics []string, mayIdle bool) error {
	ends, err := kafka.ListOffsets(ctx, s.admin.ListEndOffsets, topics...)
	if err != nil || mayIdle && s.isIdle(ends) {
		return err
	}
	starts, err := kafka.ListOffsets(ctx, s.admin.ListStartOffsets, topics...)
	if err != nil {
		return err
	}
	readable := ends
	if s.connector.Consumer.ReadCommitted {
		readable, err = kafka.ListOffsets(ctx, s.admin.ListCommittedOffsets, topics...)
		if err != nil {
			return err
		}
	}
	committed, err := s.group.OffsetsWith(ctx, s.admin)
	if err != nil {
		return err
	}
	owners, err := s.owners(ctx)
	if err != nil {
		return err
	}

	s.readings = map[partition]reading{}
	ends.Each(func(end kadm.ListedOffset) {
		p := partition{end.Topic, end.Partition}
		r := reading{committed: starts[p.topic][p.number].Offset, readable: min(end.Offset, readable[p.topic][p.number].Offset), end: end.Offset}
		if offset, ok := committed.Lookup(p.topic, p.number); ok {
			r.committed = max(r.committed, offset.At)
		} else if s.connector.Consumer.Reset.Latest && len(committed) == 0 {
			r.committed = end.Offset
		}
		r.task, r.assigned = owners[p]
		s.readings[p] = r
	})
	return nil
}

// isIdle reports whether every partition had been read to its end at the last look, and has not grown since.
func (s *sinkWatch) isIdle(ends kadm.ListedOffsets) bool {
	idle := s.readings != nil
	count := 0
	ends.Each(func(end kadm.ListedOffset) {
		r, known := s.readings[partition{end.Topic, end.Partition}]
		idle = idle && known && r.committed == end.Offset
		count++
	})
	return idle && count == len(s.readings)
}

// owners returns the task that has each partition, and sets s.rebalancing. A member that is not one of the connector's counts as task 0.
func (s *sinkWatch) owners(ctx context.Context) (map[partition]int, error) {
	consumer := s.connector.Consumer
	owners := map[partition]int{}
	add := func(clientID, topic string, numbers ...int32) {
		for _, number := range numbers {
			owners[partition{topic, number}] = consumer.TaskOf(clientID)
		}
	}
	if consumer.ServerAssigns {
		described, err := s.admin.DescribeConsumerGroups(ctx, consumer.Group)
		s.rebalancing = slices.Contains(rebalancingStates, described[consumer.Group].State)
		for _, member := range described[consumer.Group].Members {
			member.Assignment.Each(func(topic string, number int32) { add(member.ClientID, topic, number) })
		}
		return owners, err
	}
	described, err := s.admin.DescribeGroups(ctx, consumer.Group)
	s.rebalancing = slices.Contains(rebalancingStates, described[consumer.Group].State)
	for _, member := range described[consumer.Group].Members {
		if assignment, ok := member.Assigned.AsConsumer(); ok {
			for _, topic := range assignment.Topics {
				add(member.ClientID, topic.Topic, topic.Partitions...)
			}
		}
	}
	return owners, err
}
