// Package kafka is the sink that writes to Kafka, in the worker's cluster or another. docs/kafka.md describes it.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	targetTopic   = "target.topic"
	keepPartition = "target.keep.partition"
	guarantee     = "delivery.guarantee"
	exactlyOnce   = "exactly-once"
	producer      = "target.producer."
	placeholder   = "${topic}"
)

// Connector returns the Kafka-to-Kafka connector.
func Connector() connector.Class {
	return connector.Class{
		Names:    []string{"ferrule.KafkaSinkConnector", "KafkaSinkConnector", "KafkaSink"},
		Doc:      "Writes each record to another topic. For another cluster, give Kafka's producer settings under `" + producer + "`.",
		Prefixes: []string{producer},
		Settings: []abi.Setting{
			{Name: targetTopic, Default: placeholder, Doc: "The topic to write to. `" + placeholder + "` in it stands for the record's topic, as the transforms left it."},
			{Name: keepPartition, Type: abi.TypeBoolean, Default: "false", Doc: "Writes each record to the partition of its own number, and not to the one that its key gives."},
			{Name: guarantee, Default: "at-least-once", Choices: []string{"at-least-once", exactlyOnce}, Doc: "exactly-once writes records and offsets in one transaction, within one cluster."},
		},
		NewSink: newSink,
	}
}

type sink struct {
	topic         string
	keepPartition bool
	exactlyOnce   bool
	remote        *kafka.Config // nil for the worker's cluster
	loops         bool          // whether the target topic is known to have the name of an input topic
	home          bool          // whether it writes to the cluster that it reads
	reads         func(topic string) bool
	lastRoute     atomic.Pointer[route]
}

func newSink(c connector.Config) (connector.Sink, error) {
	s := &sink{
		topic:         c.Settings.String(targetTopic),
		keepPartition: c.Settings.Bool(keepPartition),
		exactlyOnce:   c.Settings.String(guarantee) == exactlyOnce,
		home:          true,
		reads:         c.Reads,
	}
	var errs []error
	refuse := func(setting, message string) {
		errs = append(errs, &abi.SettingError{Setting: setting, Message: message})
	}

	if len(c.Prefixed) > 0 {
		client, problems := kafka.Parse(kafka.Producer, settings.Section(c.Prefixed, producer), c.TokenFiles...)
		errs = append(errs, problems.Hand(producer, c.Warn))
		s.remote = client
		s.home = slices.ContainsFunc(client.Brokers, func(b string) bool { return slices.Contains(c.Brokers, b) })
		if s.exactlyOnce {
			refuse(guarantee, "a transaction cannot span two clusters; use at-least-once, or remove the "+producer+" settings")
		}
	}

	readsFixedTarget := !strings.Contains(s.topic, placeholder) && s.reads(s.topic)
	keepsInputTopic := s.topic == placeholder && !c.HasTransforms
	s.loops = readsFixedTarget || keepsInputTopic
	if err := kafka.CheckTopic(strings.ReplaceAll(s.topic, placeholder, "t")); err != nil {
		refuse(targetTopic, err.Error())
	} else if s.home && s.loops {
		refuse(targetTopic, "the connector would read its own output; name a topic that topics and topics.regex leave out")
	}
	return s, errors.Join(errs...)
}

func (s *sink) Plan() connector.SinkPlan {
	return connector.SinkPlan{
		Label: "kafka", InFlight: kafka.InFlight, Batch: kafka.Batch, ToKafka: s.remote == nil, ExactlyOnce: s.exactlyOnce,
		Route: func(topic string) string { return strings.ReplaceAll(s.topic, placeholder, topic) },
	}
}

func (s *sink) Prepare(r *connector.Record) (connector.Message, error) {
	// Records come in runs from one partition to one topic, so what is worked out for the first serves the rest.
	way := s.lastRoute.Load()
	if way == nil || way.partition != r.Origin.Partition || way.from != r.Origin.Topic || way.to != r.Topic {
		if err := s.checkTarget(r.Topic); err != nil {
			return connector.Message{}, err
		}
		way = &route{r.Origin.Topic, r.Topic, r.Origin.Partition, r.Origin.Topic + ":" + strconv.Itoa(int(r.Origin.Partition))}
		s.lastRoute.Store(way)
	}
	partition := int32(abi.None)
	if s.keepPartition {
		partition = r.Partition
	}
	return r.KafkaMessage(way.lane, r.Topic, partition), nil
}

// A route leads from an input partition to a topic that may be written.
type route struct {
	from, to  string
	partition int32
	lane      string
}

func (s *sink) checkTarget(topic string) error {
	if err := kafka.CheckTopic(topic); err != nil {
		return fmt.Errorf("%s: %w", targetTopic, err)
	}
	if s.home && s.reads(topic) {
		return fmt.Errorf("%s: it would go to %s, which this connector reads; route it to another topic", targetTopic, topic)
	}
	return nil
}

// Start implements [connector.Starter]. It checks whether the target is the worker's own cluster under another address.
func (s *sink) Start(ctx context.Context, startup connector.Startup) error {
	if s.remote == nil {
		return nil
	}
	admin, err := s.remote.NewAdmin(kafka.Owner{Log: startup.Log})
	if err != nil {
		return err
	}
	defer admin.Close()
	cluster, topics, err := kafka.Identify(ctx, admin)
	s.home = err == nil && startup.IsHome(cluster, topics)
	s.lastRoute.Store(nil)
	if s.home && s.loops {
		return errors.New(targetTopic + ": the connector would read its own output, since " + producer + "bootstrap.servers leads to the cluster that it reads; name another topic")
	}
	return err
}

func (s *sink) Open(task connector.Task) (connector.Writer, error) {
	return connector.NewKafkaWriter(s.remote, task)
}
