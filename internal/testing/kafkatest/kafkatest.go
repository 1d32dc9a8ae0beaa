// Package kafkatest creates topics, and produces and consumes records, on a real or fake Kafka cluster for tests.
package kafkatest

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Timeout is how long a test waits for something that should happen, before it calls that a hang.
const Timeout = 3 * time.Minute

// A Cluster is a test's connection.
type Cluster struct {
	Addr   string
	Client *kgo.Client
	Admin  *kadm.Client
	t      testing.TB
}

// Connect returns a connection that lasts as long as the test. It writes each record to the partition that the record names.
func Connect(t testing.TB, addr string, more ...kgo.Opt) *Cluster {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addr), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10 * time.Millisecond), kgo.UnknownTopicRetries(100),
	}, more...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return &Cluster{addr, client, kadm.NewClient(client), t}
}

// CreateTopic creates a topic.
func (c *Cluster) CreateTopic(topic string, partitions int32) {
	c.t.Helper()
	if _, err := c.Admin.CreateTopic(c.t.Context(), partitions, 1, nil, topic); err != nil {
		c.t.Fatalf("creating %s: %v", topic, err)
	}
}

// Produce writes the records.
func (c *Cluster) Produce(records ...*kgo.Record) {
	c.t.Helper()
	if err := c.Client.ProduceSync(c.t.Context(), records...).FirstErr(); err != nil {
		c.t.Fatal(err)
	}
}

// Values writes records that have only a value to a topic's first partition.
func (c *Cluster) Values(topic string, values ...string) {
	c.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, v := range values {
		records[i] = &kgo.Record{Topic: topic, Value: []byte(v)}
	}
	c.Produce(records...)
}

// ConsumeUntil reads a topic's committed records from its start, until done says so.
func (c *Cluster) ConsumeUntil(topic string, done func([]*kgo.Record) bool) (records []*kgo.Record) {
	c.t.Helper()
	reader := Connect(c.t, c.Addr, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	defer reader.Client.Close()
	ctx, cancel := context.WithTimeout(c.t.Context(), Timeout)
	defer cancel()
	for !done(records) {
		if ctx.Err() != nil {
			c.t.Fatalf("gave up on %s after %d records", topic, len(records))
		}
		records = append(records, reader.Client.PollFetches(ctx).Records()...)
	}
	return records
}

// Consume reads a topic's committed records from its start, until it has n or more.
func (c *Cluster) Consume(topic string, n int) []*kgo.Record {
	c.t.Helper()
	return c.ConsumeUntil(topic, func(records []*kgo.Record) bool { return len(records) >= n })
}

// Committed returns the sum of a group's offsets.
func (c *Cluster) Committed(group string) (sum int64) {
	offsets, _ := c.Admin.FetchOffsets(c.t.Context(), group) // A group that is not there yet has none.
	offsets.Each(func(o kadm.OffsetResponse) { sum += max(o.At, 0) })
	return sum
}

// AwaitCommitted waits until the sum of a group's offsets is want.
func (c *Cluster) AwaitCommitted(group string, want int64) {
	c.t.Helper()
	Eventually(c.t, group+" has committed everything", func() bool { return c.Committed(group) == want })
}

// Eventually polls until holds returns true. Use it for a state that no event announces.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
