package builds

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/tick"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

const (
	// backupKey is followed by a connector's name. Other keys in the topic belong to package groups.
	backupKey = "ferrule:builds:"
	// backupTimeout bounds one attempt at reading or writing a copy.
	backupTimeout = 30 * time.Second
)

// backups keeps a copy in Kafka of which builds a standalone worker's connectors run. It holds no module and no setting.
// With it, a worker that has lost state.dir waits for the build that it ran, and does not take a lower one.
type backups struct {
	topic string
	log   hclog.Logger
	wake  tick.Signal

	mu      sync.Mutex
	tracked map[string]*backup // by name: the connectors whose stored state has been read
}

type backup struct {
	client    *kafka.Config
	written   rollout.Connector // zero if Kafka has no copy
	isDeleted bool
	err       error // of the last write
	failed    time.Time
}

func newBackups(topic string, log hclog.Logger) *backups {
	return &backups{topic: topic, log: log, wake: make(tick.Signal, 1), tracked: map[string]*backup{}}
}

func (b *backups) remedy() string {
	return fmt.Sprintf("grant Read, Write and Describe on the topic %s (starting.state.topic), and either grant Create or create it with one partition and cleanup.policy=compact", b.topic)
}

// read returns the zero state if there is no copy, or the worker may not read it.
func (b *backups) read(ctx context.Context, name string, client *kafka.Config) (c rollout.Connector, _ error) {
	ctx, cancel := context.WithTimeout(ctx, backupTimeout)
	defer cancel()
	var latest *kgo.Record
	_, err := client.ReadTail(ctx, kafka.Owner{}, b.topic, math.MaxInt64, func(r *kgo.Record) error {
		if string(r.Key) == backupKey+name {
			latest = r
		}
		return nil
	})
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return c, nil
	case failure.IsTemporary(err):
		return c, err
	case err != nil:
		// Then no copy could be written either, and the status has said so.
		b.log.Debug("no copy of the connector's builds can be read", "connector", name, "error", err)
		return c, nil
	case latest == nil || latest.Value == nil:
		return c, nil
	}
	c, err = decode[rollout.Connector](latest.Value)
	if err != nil {
		return c, fmt.Errorf("%s[0]@%d %w", b.topic, latest.Offset, err)
	}
	return c, nil
}

func (b *backups) track(name string, client *kafka.Config, written rollout.Connector) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tracked[name] = &backup{client: client, written: written}
	b.wake.Send()
}

func (b *backups) tracks(name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.tracked[name] != nil
}

// resume gives a tracked connector its latest client, and reports whether it is tracked.
func (b *backups) resume(name string, client *kafka.Config) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	one := b.tracked[name]
	if one != nil {
		one.client, one.isDeleted = client, false
	}
	return one != nil
}

// forget stops tracking a deleted connector once its copy is removed.
func (b *backups) forget(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if one := b.tracked[name]; one != nil {
		one.isDeleted = true
	}
	b.wake.Send()
}

func (b *backups) problem(name string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if one := b.tracked[name]; one != nil && one.err != nil && !failure.IsTemporary(one.err) {
		return fmt.Errorf("no copy of which builds serve can be kept in Kafka (%w), so a restart without state.dir takes whatever is in the folders; %s", one.err, b.remedy())
	}
	return nil
}

// run keeps the copies up to date until ctx ends. It calls notify when a connector's problem has changed.
func (b *backups) run(ctx context.Context, c *cluster.Cluster, notify func()) {
	for {
		var retry <-chan time.Time
		b.mu.Lock()
		tracked := maps.Clone(b.tracked)
		b.mu.Unlock()
		for name, one := range tracked {
			hadProblem := b.problem(name) != nil
			if !b.update(ctx, name, one, c.Rollout(name)) {
				retry = time.After(retryInterval)
			}
			if problem := b.problem(name); hadProblem != (problem != nil) && ctx.Err() == nil {
				if problem != nil {
					b.log.Warn(problem.Error(), "connector", name)
				}
				notify()
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-b.wake:
		case <-retry:
		}
	}
}

// update writes one connector's copy if it is out of date, and reports whether it is up to date now.
func (b *backups) update(ctx context.Context, name string, one *backup, current rollout.Connector) bool {
	if len(current.Builds()) == 0 && len(current.Bans) == 0 {
		current = rollout.Connector{}
	}
	b.mu.Lock()
	client, isCurrent := one.client, current.Is(one.written)
	isRefused := one.err != nil && !failure.IsTemporary(one.err) && time.Since(one.failed) < upkeepInterval
	if isCurrent && one.isDeleted {
		delete(b.tracked, name)
	}
	if isCurrent {
		one.err = nil
	}
	b.mu.Unlock()
	if isCurrent || isRefused {
		return isCurrent
	}

	err := b.write(ctx, name, client, current)
	b.mu.Lock()
	defer b.mu.Unlock()
	one.err, one.failed = err, time.Now()
	if err == nil {
		one.written = current
		b.wake.Send()
	}
	return err == nil
}

// write stores a copy. The zero state deletes it.
func (b *backups) write(ctx context.Context, name string, config *kafka.Config, c rollout.Connector) error {
	ctx, cancel := context.WithTimeout(ctx, backupTimeout)
	defer cancel()
	record := &kgo.Record{Topic: b.topic, Key: []byte(backupKey + name)}
	if c.Generation > 0 {
		record.Value = encode(c.WithoutSettings().WithoutHistory())
	}
	if err := config.EnsureTopic(ctx, kafka.Owner{}, b.topic, -1, map[string]*string{"cleanup.policy": new("compact")}); err != nil {
		return err
	}
	// A client that lives for one write has no metrics worth sending, and preparing to send them takes 8 MiB of buffers.
	client, err := config.NewClient(kafka.Owner{}, kgo.DisableClientMetrics())
	if err != nil {
		return err
	}
	defer client.Close()
	return kafka.Classify(kafka.Send(ctx, client, []*kgo.Record{record}))
}
