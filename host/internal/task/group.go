package task

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
)

// ErrGroupInUse says that a sink's offsets cannot be changed, because its group has members.
var ErrGroupInUse = errors.New("the group has members")

// GroupOffsets returns what a sink has committed.
func GroupOffsets(ctx context.Context, c *config.Connector) (kadm.Offsets, error) {
	admin, err := kadm.NewOptClient(c.Consumer.OptionsWithoutGroup(0)...)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	fetched, err := admin.FetchOffsets(ctx, c.Consumer.Group)
	if err == nil {
		err = fetched.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("reading the offsets of the group %s: %w", c.Consumer.Group, err)
	}
	fetched.KeepFunc(func(o kadm.OffsetResponse) bool { return o.At >= 0 })
	return fetched.Offsets(), nil
}

// AlterGroup sets some offsets of a sink that is stopped, and removes others. A starting state that is still
// to come is stored first: later, it would either discard the change, or take it for a start that has been made.
func AlterGroup(ctx context.Context, w *config.Worker, c *config.Connector, log hclog.Logger, set kadm.Offsets, removed kadm.TopicsSet) error {
	return changeGroup(ctx, w, c, log, func(t *Task, admin *kadm.Client) error {
		if start := c.Sink.Plan().Start; start != nil {
			if err := t.storeStart(ctx, start); err != nil {
				return err
			}
		}
		if len(set) > 0 {
			if err := admin.CommitAllOffsets(ctx, c.Consumer.Group, set); err != nil {
				return err
			}
		}
		if len(removed) == 0 {
			return nil
		}
		deleted, err := admin.DeleteOffsets(ctx, c.Consumer.Group, removed)
		return unlessNoGroup(errors.Join(err, deleted.Error()))
	})
}

// ResetGroup makes a sink that is stopped start as a new one does, at its starting state if it has one.
// The mark goes first: without it, offsets that are left over stay in force, whereas a mark alone would mean the earliest.
func ResetGroup(ctx context.Context, w *config.Worker, c *config.Connector, log hclog.Logger) error {
	return changeGroup(ctx, w, c, log, func(t *Task, admin *kadm.Client) error {
		if c.Sink.Plan().Start != nil {
			if err := t.writeMark(ctx, nil); err != nil {
				return err
			}
		}
		deleted, err := admin.DeleteGroups(ctx, c.Consumer.Group)
		return unlessNoGroup(errors.Join(err, deleted.Error()))
	})
}

func unlessNoGroup(err error) error {
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return err
}

func changeGroup(ctx context.Context, w *config.Worker, c *config.Connector, log hclog.Logger, change func(*Task, *kadm.Client) error) error {
	admin, err := kadm.NewOptClient(c.Consumer.OptionsWithoutGroup(0)...)
	if err != nil {
		return err
	}
	defer admin.Close()
	t := New(0, w, c, nil, metrics.NewTask(log), log)
	described, err := admin.DescribeGroups(ctx, c.Consumer.Group)
	if len(described[c.Consumer.Group].Members) > 0 {
		return ErrGroupInUse
	}
	if err = unlessNoGroup(err); err == nil && c.Sink.Plan().Start != nil {
		err = t.ensureStartTopic(ctx)
	}
	if err == nil {
		err = change(t, admin)
	}
	if err != nil {
		return fmt.Errorf("changing the offsets of the group %s: %w", c.Consumer.Group, err)
	}
	return nil
}
