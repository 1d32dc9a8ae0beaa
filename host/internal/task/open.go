package task

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/input"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

const (
	// transactionInterval is how often a busy sink commits a transaction. Readers see no record until its transaction ends.
	// A source does not wait, because the other side may send no more until what it has sent is settled.
	transactionInterval = 100 * time.Millisecond
	// transactionTimeout is how long the broker lets a transaction stay open, as in Java.
	transactionTimeout = time.Minute
)

// open makes the input, the error policy and the delivery that the connector's plan asks for.
func (t *Task) open(ctx context.Context) (err error) {
	if err := t.ensureDeadLetterTopic(ctx); err != nil {
		return err
	}
	t.input, err = input.Open(ctx, input.Task{
		Self: t.self, Worker: t.worker, Connector: t.connector, Cluster: t.cluster, Stats: t.stats, Tracker: t.tracker,
		Fail: t.fail, Failure: t.finalFailure, Grace: func() time.Duration { return t.grace(ctx) },
	})
	if err != nil {
		return err
	}
	t.opened.Store(true)
	t.policy = &policy{connector: t.connector, task: t.self, stats: t.stats, judge: t.input.Judge, fail: t.fail}

	owner := delivery.Task{Tracker: t.tracker, Stats: t.stats, Reject: t.policy.apply, Settle: t.input.Settle, Fail: t.fail}
	if journal := t.input.Journal(); journal != nil {
		t.delivery = t.openTransactions(owner, journal)
		return nil
	}
	t.delivery, err = t.openQueue(owner)
	if err != nil {
		t.failUnlessStopped(ctx, err) // The input asks for the failure as it closes.
		t.input.Close()
	}
	return err
}

func (t *Task) ensureDeadLetterTopic(ctx context.Context) error {
	policy := t.connector.Errors
	if policy.DeadLetterTopic == "" {
		return nil
	}
	err := t.stats.Outages.For("kafka").Retry(ctx, func() error {
		return t.connector.Admin.EnsureTopic(ctx, t.self.KafkaOwner(), policy.DeadLetterTopic, policy.ReplicationFactor, nil)
	})
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return fmt.Errorf("the dead letter topic %s: %w; grant Write on it, and Create if it does not exist", policy.DeadLetterTopic, err)
	}
	if err != nil {
		return fmt.Errorf("the dead letter topic %s cannot be created: %w; create it, or check errors.deadletterqueue.topic.replication.factor", policy.DeadLetterTopic, err)
	}
	return nil
}

func (t *Task) openQueue(owner delivery.Task) (_ delivery.Delivery, err error) {
	// A source writes to Kafka in the order in which it reads.
	plan := connector.SinkPlan{Label: "kafka", InFlight: 1, Batch: kafka.Batch, ToKafka: true}
	if t.connector.Sink != nil {
		plan = t.connector.Sink.Plan()
	}
	sink := delivery.Outlet{Name: plan.Label, InFlight: plan.InFlight, Batch: plan.Batch, Joins: plan.Joins}
	switch {
	case t.connector.Source != nil && t.connector.Source.Plan().InputsNameTopics:
		sink.Writer, err = connector.NewTopicBlamingWriter(t.connector.Producer, t.self)
	case plan.ToKafka:
		sink.Writer, err = connector.NewKafkaWriter(t.connector.Producer, t.self)
	default:
		sink.Writer, err = t.connector.Sink.Open(t.self)
	}
	if err != nil {
		return nil, err
	}
	deadLetters := delivery.Outlet{Batch: kafka.Batch}
	if t.connector.Errors.DeadLetterTopic != "" {
		deadLetters.Writer, err = connector.NewKafkaWriter(t.connector.Producer, t.self)
		if err != nil {
			return nil, errors.Join(err, sink.Writer.Close())
		}
	}
	return delivery.NewQueue(owner, sink, deadLetters), nil
}

func (t *Task) openTransactions(owner delivery.Task, journal delivery.Journal) delivery.Delivery {
	scope := &kafka.TransactionScope{ID: "connect-" + t.connector.Name + "-source", Timeout: transactionTimeout}
	var interval time.Duration
	if t.connector.Sink != nil {
		group := t.connector.Consumer.Group
		idOf := func(task int) string { return fmt.Sprintf("%s-%d", group, task) }
		scope.ID, scope.Group = idOf(t.self.ID), group
		interval = transactionInterval
		if t.self.ID == 0 {
			scope.Retired = func(n int) string { return idOf(t.connector.Tasks + n) }
		}
	}
	return delivery.NewTransactions(owner, journal, interval, func(ctx context.Context) (delivery.Producer, error) {
		return t.connector.Producer.OpenTransactor(ctx, t.self.KafkaOwner(), scope)
	})
}
