// Package input is where a task's records come from: Kafka for a sink, and the connector's reader for a source.
package input

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// An Input reads batches, and commits the positions that are safe. One goroutine calls Read and Close. Any may call the rest.
type Input interface {
	// Read waits for the next batch. It waits out outages, and returns nil when it has no records.
	Read(ctx context.Context) (*delivery.Batch, error)
	// Judge says whether the task goes on after a record has failed.
	Judge(*delivery.Record, connector.Failure) (goOn bool)
	// Settle is told of a record that needs no more writing. It must not wait.
	Settle(*delivery.Record)
	// Commit stores the safe positions. A commit that fails costs duplicates, never a record.
	Commit()
	// Delivered returns the offsets up to which each of the task's partitions is safe. A source has none.
	Delivered() kadm.Offsets
	// Refresh has a sink look for new partitions now, rather than after metadata.max.age.ms.
	Refresh()
	// Journal returns the input's part in transactions, or nil if its records are delivered at least once.
	Journal() delivery.Journal
	// Close lets pending records finish, commits, and disconnects.
	Close()
}

// A Task is what an input needs of its task.
type Task struct {
	Self      connector.Task
	Worker    *config.Worker
	Connector *config.Connector
	Cluster   *cluster.Cluster
	Stats     *metrics.Task
	Tracker   *delivery.Tracker
	// Fail ends the task.
	Fail func(error)
	// Failure returns why the task has failed, or nil. Only Close may call it, after its last commit.
	Failure func() error
	// Grace returns how long pending records may take to finish.
	Grace func() time.Duration
}

// Open returns the input of the task's connector. ctx ends when the task is to stop reading.
func Open(ctx context.Context, t Task) (Input, error) {
	if t.Connector.Source != nil {
		return openSource(ctx, t)
	}
	return openKafka(ctx, t)
}

func (t Task) kafkaOwner() kafka.Owner {
	owner := t.Self.KafkaOwner()
	owner.Refused = t.Fail
	return owner
}

// retry waits out an outage of Kafka.
func (t Task) retry(ctx context.Context, try func() error) error {
	return t.Stats.Outages.For("kafka").Retry(ctx, try)
}

// drain ends the streams, after at most the given time.
func (t Task) drain(streams []*delivery.Stream, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	t.Tracker.Drain(ctx, streams)
}

// commit makes one attempt at storing positions, and reports whether it has worked.
// A stop does not cut the attempt short, because the request might still land, after the last one.
func (t Task) commit(store func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(context.Background(), t.Worker.CommitTimeout)
	defer cancel()
	err := store(ctx)
	t.Stats.Committed(err)
	if kafka.Refused(err) {
		t.Fail(fmt.Errorf("committing offsets: %w", err))
	} else if err != nil {
		t.Self.Log.Warn("offsets are not committed yet", "error", err)
	}
	return err == nil
}
