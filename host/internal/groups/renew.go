package groups

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// assumedRetention stands in for offsets.retention.minutes when the client may not read it. Kafka's default is a week.
	assumedRetention = time.Hour
	// maxFirstWait is the longest wait for the first renewal, so that workers which restart often still get to make one.
	maxFirstWait = 10 * time.Minute
	// askTimeout bounds the question about the retention.
	askTimeout = 10 * time.Second
)

// KeepOffsets keeps the offsets of a sink that does not run from expiring, until ctx ends. It renews them three times in each retention.
func (g Group) KeepOffsets(ctx context.Context) {
	for longest := maxFirstWait; ; longest = math.MaxInt64 {
		wait := min(g.retention(ctx)/3, longest)
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		attempt, cancel := context.WithTimeout(ctx, wait)
		err := g.renew(attempt)
		cancel()
		if err != nil && ctx.Err() == nil {
			g.log.Warn("the connector's offsets could not be renewed, and may expire while it does not run", "error", err)
		}
	}
}

// retention returns how long Kafka keeps the offsets of a group with no members.
func (g Group) retention(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var described kadm.ResourceConfigs
	_ = g.withAdmin(func(admin *kadm.Client) error { // After an error, the retention is assumed.
		brokers, err := admin.ListBrokers(ctx)
		if err == nil {
			described, err = admin.DescribeBrokerConfigs(ctx, brokers.NodeIDs()...)
		}
		return err
	})
	for _, broker := range described {
		for _, setting := range broker.Configs {
			if minutes, err := strconv.Atoi(setting.MaybeValue()); err == nil && setting.Key == "offsets.retention.minutes" {
				return time.Duration(minutes) * time.Minute
			}
		}
	}
	return assumedRetention
}

// renew joins the group, commits the offsets as they are, and leaves. Both are needed: Kafka counts the offsets'
// age from when a classic group last had a member, and from their last commit in a group of the consumer protocol.
func (g Group) renew(ctx context.Context) error {
	var topics kadm.TopicDetails
	err := g.withAdmin(func(admin *kadm.Client) (err error) {
		topics, err = g.Topics(ctx, admin)
		return err
	})
	if err != nil || len(topics) == 0 {
		return err
	}

	ctx, done := context.WithCancelCause(ctx)
	defer done(nil)
	errRenewed := errors.New("renewed")
	type starts = map[string]map[int32]kgo.Offset
	_, leave, err := g.NewMember(g.owner(),
		// It is not a static member, because it would take the place of a task that is starting.
		kgo.ConsumerGroup(g.name),
		kgo.DisableAutoCommit(),
		kgo.ConsumeTopics(topics.Names()...),
		kgo.OnOffsetsFetched(func(ctx context.Context, client *kgo.Client, fetched *kmsg.OffsetFetchResponse) error {
			offsets, err := Fetched(fetched, topics)
			if err == nil {
				err = Commit(ctx, client, offsets)
			}
			done(cmp.Or(err, errRenewed))
			return nil
		}),
		// It reads nothing.
		kgo.AdjustFetchOffsetsFn(func(context.Context, starts) (starts, error) { return nil, nil }),
	)
	if err != nil {
		return err
	}
	defer leave()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, errRenewed) {
		return err
	}
	return nil
}
