// Package groups looks after a sink's consumer group from the outside: its topics, its offsets and its starting state.
package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

var (
	// ErrInUse says that a sink's offsets cannot be changed, because its group has members.
	ErrInUse = errors.New("the group has members")
	// ErrPastEnd says that an offset is one that its partition has not reached.
	ErrPastEnd = errors.New("give an offset no larger than that")
)

// A Group is one sink's consumer group.
type Group struct {
	name      string
	worker    *config.Worker
	connector *config.Connector
	log       hclog.Logger
}

// Of returns the group of a sink.
func Of(w *config.Worker, c *config.Connector, log hclog.Logger) Group {
	return Group{name: c.Consumer.Group, worker: w, connector: c, log: log}
}

func (g Group) owner() kafka.Owner { return kafka.Owner{Log: g.log} }

// withAdmin calls f with a client that has the consumer's access.
func (g Group) withAdmin(f func(*kadm.Client) error) error {
	admin, err := g.connector.Consumer.NewAdmin(g.owner())
	if err != nil {
		return err
	}
	defer admin.Close()
	return f(admin)
}

// Topics returns those of the sink's topics that exist.
func (g Group) Topics(ctx context.Context, admin *kadm.Client) (kadm.TopicDetails, error) {
	listed, err := admin.ListTopics(ctx, g.connector.Topics.Names...)
	if err != nil {
		return nil, kafka.Classify(fmt.Errorf("listing the topics %s: %w", cmp.Or(strings.Join(g.connector.Topics.Names, ", "), "for topics.regex"), err))
	}
	topics := kadm.TopicDetails{}
	for name, topic := range listed {
		included, err := g.connector.Topics.Match(name)
		if err != nil {
			return nil, fmt.Errorf("topics.regex: %w", err)
		}
		if included && len(topic.Partitions) > 0 && !g.worker.KeepsStateIn(name) {
			topics[name] = topic
		}
	}
	return topics, nil
}

// Offsets returns what the sink has committed.
func (g Group) Offsets(ctx context.Context) (offsets kadm.Offsets, err error) {
	err = g.withAdmin(func(admin *kadm.Client) error {
		offsets, err = g.OffsetsWith(ctx, admin)
		return err
	})
	return offsets, err
}

// OffsetsWith is [Group.Offsets] for a caller who has a client.
func (g Group) OffsetsWith(ctx context.Context, admin *kadm.Client) (kadm.Offsets, error) {
	fetched, err := admin.FetchOffsets(ctx, g.name)
	if err := unlessNoGroup(cmp.Or(err, fetched.Error())); err != nil {
		return nil, kafka.Classify(fmt.Errorf("reading the offsets of the group %s: %w", g.name, err))
	}
	fetched.KeepFunc(func(o kadm.OffsetResponse) bool { return o.At >= 0 })
	return fetched.Offsets(), nil
}

// Alter sets some offsets of a sink that is stopped, and removes others. A starting state that is still to come is
// stored first. If it were stored later, it would either discard the change, or take it for a start that has been made.
func (g Group) Alter(ctx context.Context, set kadm.Offsets, removed kadm.TopicsSet) error {
	return g.change(ctx, func(admin *kadm.Client) error {
		if err := checkEnds(ctx, admin, set); err != nil {
			return err
		}
		if _, err := g.StoreStart(ctx); err != nil {
			return err
		}
		if len(set) > 0 && g.connector.Sink.Plan().NeedsIncarnation {
			if err := g.keepMarks(ctx, admin, set); err != nil {
				return err
			}
		}
		if len(set) > 0 {
			if err := admin.CommitAllOffsets(ctx, g.name, set); err != nil {
				return err
			}
		}
		if len(removed) == 0 {
			return nil
		}
		deleted, err := admin.DeleteOffsets(ctx, g.name, removed)
		return unlessNoGroup(errors.Join(err, deleted.Error()))
	})
}

func checkEnds(ctx context.Context, admin *kadm.Client, offsets kadm.Offsets) error {
	ends, err := kafka.ListOffsets(ctx, admin.ListEndOffsets, offsets.TopicsSet().Topics()...)
	if err != nil {
		return err
	}
	for _, o := range offsets.Sorted() {
		if end, ok := ends.Lookup(o.Topic, o.Partition); ok && o.At > end.Offset {
			return fmt.Errorf("%s[%d] ends at %d, which is before %d; %w", o.Topic, o.Partition, end.Offset, o.At, ErrPastEnd)
		}
	}
	return nil
}

// Reset makes a sink that is stopped start as a new one does, at its starting state if it has one. The start marker is
// deleted first. Without the marker, offsets that are left over stay in force, whereas a marker alone would mean the earliest offset.
func (g Group) Reset(ctx context.Context) error {
	return g.change(ctx, func(admin *kadm.Client) error {
		if g.connector.Sink.Plan().Start != nil {
			if err := g.ensureStartTopic(ctx); err != nil {
				return err
			}
			if err := g.storeStartMarker(ctx, nil); err != nil {
				return err
			}
		}
		deleted, err := admin.DeleteGroups(ctx, g.name)
		return unlessNoGroup(errors.Join(err, deleted.Error()))
	})
}

func (g Group) change(ctx context.Context, change func(*kadm.Client) error) error {
	err := g.withAdmin(func(admin *kadm.Client) error {
		described, err := admin.DescribeGroups(ctx, g.name)
		if len(described[g.name].Members) > 0 {
			return ErrInUse
		}
		if err := unlessNoGroup(err); err != nil {
			return err
		}
		return change(admin)
	})
	if err != nil {
		return fmt.Errorf("changing the offsets of the group %s: %w", g.name, err)
	}
	return nil
}

func unlessNoGroup(err error) error {
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return err
}
