//go:build real

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

const (
	drainQueue, drainCredit = "full", 100
	// A drain's rate is taken from its records' timestamps, after the first drainWarmUp.
	drainTotal, drainWarmUp = 50_000, 5_000
)

// BenchmarkAMQPDrain drains a full RabbitMQ queue with Ferrule and with a bare loop, in turns. Run it with -benchtime 5x.
func BenchmarkAMQPDrain(b *testing.B) {
	qpid, kafka := peer.Qpid(b), kafkatest.Connect(b, peer.Kafka(b, nil).Addr)
	broker := peer.RabbitMQ(b, nil, drainQueue)
	queue := peer.Node{Broker: broker.Addr, Address: broker.Prefix + drainQueue}
	order := peer.Message{
		"id=string:order-{n}", "content-type=string:application/json", "app.region=string:north",
		`data=binary:{"orderId":{n},"amount":40,"note":"` + strings.Repeat("x", 350) + `"}`,
	}

	drains := 0
	seconds := func(drain func(topic string, done func())) float64 {
		drains++
		topic := fmt.Sprint("drain", drains)
		kafka.CreateTopic(topic, 1)
		qpid.Send(b, queue, drainTotal, order)
		drain(topic, func() {
			kafkatest.Eventually(b, "the queue is drained", func() bool {
				ends, _ := kafka.Admin.ListEndOffsets(b.Context(), topic)
				return ends[topic][0].Offset >= drainTotal
			})
		})
		records := kafka.Consume(topic, drainTotal)
		if last := string(records[len(records)-1].Key); len(records) != drainTotal || last != fmt.Sprint("order-", drainTotal-1) {
			b.Fatalf("%d records, the last %s", len(records), last)
		}
		return records[drainTotal-1].Timestamp.Sub(records[drainWarmUp-1].Timestamp).Seconds()
	}
	withFerrule := func(topic string, done func()) { runFerrule(b, queue, kafka.Addr, topic, done) }
	withLoop := func(topic string, done func()) {
		var loop errgroup.Group
		loop.Go(func() error { return bareLoop(b.Context(), queue, kafka.Addr, topic) })
		done()
		if err := loop.Wait(); err != nil {
			b.Fatal(err)
		}
	}

	seconds(withLoop) // warms the brokers up
	var ferrule, bare, count float64
	for b.Loop() {
		ferrule, bare, count = ferrule+seconds(withFerrule), bare+seconds(withLoop), count+drainTotal-drainWarmUp
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(count/ferrule, "ferrule-msgs/s")
	b.ReportMetric(count/bare, "bare-msgs/s")
	b.ReportMetric(bare/ferrule, "ratio")
}

// runFerrule runs a worker until done returns.
func runFerrule(b *testing.B, queue peer.Node, kafka, topic string, done func()) {
	dir := b.TempDir()
	for name, lines := range map[string][]string{
		"worker.properties": {"listeners=", "bootstrap.servers=" + kafka},
		"drain.properties": {
			"name=drain", "connector.class=AmqpSource", "topic=" + topic, "amqp.host=127.0.0.1", "amqp.port=" + peer.Port(queue.Broker), "amqp.source=" + queue.Address,
			fmt.Sprint("amqp.consumer.link.credit=", drainCredit), "amqp.data.mode=JSON", "key.converter=StringConverter", "value.converter=StringConverter",
		},
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(strings.Join(lines, "\n")), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	worker, log := exec.CommandContext(b.Context(), "ferrule", "run", "worker.properties", "drain.properties"), new(strings.Builder)
	worker.Dir, worker.Env, worker.Stderr = dir, append(os.Environ(), cacheEnv()...), log
	if err := worker.Start(); err != nil {
		b.Fatal(err)
	}
	done()
	if err := errors.Join(worker.Process.Signal(syscall.SIGTERM), worker.Wait()); err != nil {
		b.Fatalf("%v\n%s", err, log)
	}
}

// bareLoop writes each message's id and body, and no headers. It produces all that has arrived at
// once (ProduceSync cuts the linger short), while the batch before is accepted and its credit is given back.
func bareLoop(ctx context.Context, queue peer.Node, kafka, topic string) error {
	// The rest of Ferrule's default producer settings are the library's.
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafka), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(5*time.Millisecond))
	if err != nil {
		return err
	}
	defer producer.Close()
	conn, err := amqp.Dial(ctx, "amqp://"+queue.Broker, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if err != nil {
		return err
	}
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	receiver, err := session.NewReceiver(ctx, queue.Address, &amqp.ReceiverOptions{Credit: -1})
	if err != nil {
		return err
	}

	written := make(chan []*amqp.Message, drainCredit)
	var acceptor errgroup.Group
	acceptor.Go(func() error {
		err := receiver.IssueCredit(drainCredit)
		for batch := range written {
			for _, m := range batch {
				err = errors.Join(err, receiver.AcceptMessage(ctx, m))
			}
			err = errors.Join(err, receiver.IssueCredit(uint32(len(batch))))
		}
		return errors.Join(err, session.Close(ctx))
	})
	for left := drainTotal; left > 0 && err == nil; {
		var batch []*amqp.Message
		var records []*kgo.Record
		var m *amqp.Message
		for m, err = receiver.Receive(ctx, nil); m != nil; m = receiver.Prefetched() {
			batch, records = append(batch, m), append(records, &kgo.Record{Topic: topic, Key: []byte(m.Properties.MessageID.(string)), Value: m.GetData()})
		}
		err = errors.Join(err, producer.ProduceSync(ctx, records...).FirstErr())
		if err == nil {
			written <- batch
			left -= len(batch)
		}
	}
	close(written)
	return errors.Join(err, acceptor.Wait())
}
