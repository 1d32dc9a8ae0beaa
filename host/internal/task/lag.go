package task

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/internal/outage"
)

// lagInterval is how often a sink asks where its partitions end. A fetch tells that too, but a task that is held up makes none.
const lagInterval = 5 * time.Second

// followLag keeps the task's lag up to date until ctx ends.
func (t *Task) followLag(ctx context.Context, client *kgo.Client) {
	every(ctx, lagInterval, func() {
		// The client knows the partitions that it owns, less those with no offset that have had no record yet.
		committed, lag := client.CommittedOffsets(), int64(0)
		if len(committed) > 0 {
			ctx, cancel := context.WithTimeout(ctx, lagInterval)
			defer cancel()
			ends, err := kadm.NewClient(client).ListEndOffsets(ctx, slices.Collect(maps.Keys(committed))...)
			if err != nil || ends.Error() != nil {
				return
			}
			for topic, partitions := range committed {
				for p, at := range partitions {
					lag += max(0, ends[topic][p].Offset-at.Offset)
				}
			}
		}
		t.stats.Lag.Store(lag)
	})
}

// brokerWatch shows as an outage that a consumer cannot connect, of which a poll says nothing.
type brokerWatch struct{ *outage.Outage }

// OnBrokerE2E implements [kgo.HookBrokerE2E].
func (w brokerWatch) OnBrokerE2E(_ kgo.BrokerMetadata, _ int16, e2e kgo.BrokerE2E) {
	if e2e.Err() == nil {
		w.Over()
	}
}
