//go:build real && linux

package bench

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

const (
	partitions = 4
	// waitTimeout bounds each wait for records.
	waitTimeout = 3 * time.Minute
	// pollInterval is how often the harness checks whether a worker is done.
	pollInterval = 10 * time.Millisecond
)

// A cluster is the one broker that every worker uses.
type cluster struct {
	addr   string
	client *kgo.Client
	admin  *kadm.Client
	names  int
}

func newCluster(b *testing.B) *cluster {
	// Records are kept whatever their timestamps, and deleted ones leave the disk at once.
	broker := peer.BusyKafka(b, map[string]string{
		"num.network.threads": "3", "message.max.bytes": "2097152", "log.retention.ms": "-1", "log.segment.bytes": "67108864",
		"log.segment.delete.delay.ms": "0", "log.retention.check.interval.ms": "1000", "log.initial.task.delay.ms": "0",
	})
	c := &cluster{addr: broker.Addr}
	c.client = c.connect(b, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.MetadataMinAge(pollInterval))
	c.admin = kadm.NewClient(c.client)
	b.Cleanup(c.client.Close)
	return c
}

func (c *cluster) connect(b *testing.B, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.addr))...)
	check(b, err)
	return client
}

// unique returns a name that no topic or connector has had.
func (c *cluster) unique(prefix string) string {
	c.names++
	return prefix + strconv.Itoa(c.names)
}

// create makes a topic that lasts as long as b.
func (c *cluster) create(b *testing.B, topic string, configs map[string]*string) {
	_, err := c.admin.CreateTopic(b.Context(), partitions, 1, configs, topic)
	check(b, err)
	b.Cleanup(func() {
		_, err := c.admin.DeleteTopic(context.Background(), topic)
		check(b, err)
	})
	await(b, "the topic "+topic, func() bool {
		ends, err := c.admin.ListEndOffsets(b.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == partitions
	})
}

// load writes n orders, from the given number on.
func (c *cluster) load(b *testing.B, topic string, from, n int, as format) {
	ctx, cancel := context.WithTimeout(b.Context(), waitTimeout)
	defer cancel()
	answers := kgo.AbortingFirstErrPromise(c.client)
	for i := range n {
		r := newOrder(from+i).record(i, as)
		r.Topic = topic
		c.client.Produce(ctx, r, answers.Promise())
	}
	check(b, c.client.Flush(ctx))
	check(b, answers.Err())
}

func (c *cluster) ends(b *testing.B, topic string) kadm.ListedOffsets {
	ends, err := c.admin.ListEndOffsets(b.Context(), topic)
	check(b, err)
	check(b, ends.Error())
	return ends
}

// written returns how many records a topic has ever had.
func (c *cluster) written(b *testing.B, topic string) (n int) {
	c.ends(b, topic).Each(func(o kadm.ListedOffset) { n += int(o.Offset) })
	return n
}

// empty deletes a topic's records, which would otherwise take tens of gigabytes in a run.
func (c *cluster) empty(b *testing.B, topic string) {
	deleted, err := c.admin.DeleteRecords(b.Context(), c.ends(b, topic).Offsets())
	check(b, err)
	check(b, deleted.Error())
}

// read shows f the first n records that a topic holds, as they arrive.
func (c *cluster) read(b *testing.B, topic string, n int, f func(*kgo.Record)) {
	client := c.connect(b, kgo.ConsumeTopics(topic))
	defer client.Close()
	ctx, cancel := context.WithTimeout(b.Context(), waitTimeout)
	defer cancel()
	for n > 0 {
		fetches := client.PollRecords(ctx, n)
		check(b, fetches.Err())
		fetches.EachRecord(f)
		n -= fetches.NumRecords()
	}
}

func await(b *testing.B, what string, holds func() bool) {
	b.Helper()
	deadline, ticker := time.Now().Add(waitTimeout), time.NewTicker(pollInterval)
	defer ticker.Stop()
	for !holds() {
		if now := <-ticker.C; now.After(deadline) {
			b.Fatalf("waited %v for %s", waitTimeout, what)
		}
	}
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
