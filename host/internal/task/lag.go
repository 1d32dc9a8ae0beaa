package task

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/internal/outage"
)

// lagInterval is how often a sink asks where its partitions end. A fetch tells that too, but a task that is held up makes none.
// One that has caught up, and has read nothing since, asks at each idleLagInterval.
const lagInterval, idleLagInterval = 5 * time.Second, time.Minute

// followLag keeps the task's lag up to date until ctx ends.
func (t *Task) followLag(ctx context.Context, client *kgo.Client) {
	var asked time.Time
	var read int64
	every(ctx, lagInterval, func() {
		if t.stats.Lag.Load() == 0 && t.stats.Read.Load() == read && time.Since(asked) < idleLagInterval {
			return
		}
		read = t.stats.Read.Load()
		from, lag := t.settled(client), int64(0)
		if len(from) > 0 {
			ctx, cancel := context.WithTimeout(ctx, lagInterval)
			defer cancel()
			ends, err := kadm.NewClient(client).ListEndOffsets(ctx, from.TopicsSet().Topics()...)
			if err != nil || ends.Error() != nil {
				return
			}
			from.Each(func(o kadm.Offset) { lag += max(0, ends[o.Topic][o.Partition].Offset-o.At) })
		}
		t.stats.Lag.Store(lag)
		asked = time.Now()
	})
}

// settled returns the committed offset of each of the task's partitions, or where it has none, the first that was read.
func (t *Task) settled(client *kgo.Client) kadm.Offsets {
	from := kadm.Offsets{}
	for topic, partitions := range client.UncommittedOffsets() {
		for p := range partitions {
			if first, ok := t.firstRead.Load(partition{topic, p}); ok {
				from.AddOffset(topic, p, first.(int64), -1)
			}
		}
	}
	for topic, partitions := range client.CommittedOffsets() {
		for p, at := range partitions {
			from.AddOffset(topic, p, at.Offset, -1) // The higher one stays.
		}
	}
	return from
}

// brokerWatch shows as an outage that a consumer cannot connect, of which a poll says nothing.
type brokerWatch struct{ *outage.Outage }

// OnBrokerE2E implements [kgo.HookBrokerE2E].
func (w brokerWatch) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, e2e kgo.BrokerE2E) {
	if e2e.Err() == nil {
		w.Over()
	}
}
