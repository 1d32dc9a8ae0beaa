// Package kafka is the sink that writes to Kafka, in the worker's cluster or another. docs/kafka.md describes it.
package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafkaconf"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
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
		ReadsCommitted: true,
		NewSink:        newSink,
	}
}

type sink struct {
	topic         string
	keepPartition bool
	exactlyOnce   bool
	remote        *kafkaconf.Client // nil for the worker's cluster
	reads         func(topic string) bool
}

func newSink(c connector.Config) (connector.Sink, error) {
	s := &sink{topic: c.Settings.String(targetTopic), keepPartition: c.Settings.Bool(keepPartition), exactlyOnce: c.Settings.String(guarantee) == exactlyOnce, reads: c.Reads}
	var errs []error
	refuse := func(setting, message string) {
		errs = append(errs, &abi.SettingError{Setting: setting, Message: message})
	}

	if len(c.Prefixed) > 0 {
		client, problems := kafkaconf.Parse(kafkaconf.Producer, settings.Section(c.Prefixed, producer))
		errs = append(errs, problems.Hand(producer, c.Warn))
		if s.remote = client; !slices.ContainsFunc(client.Brokers, func(b string) bool { return slices.Contains(c.Brokers, b) }) {
			s.reads = func(string) bool { return false }
		}
		if s.exactlyOnce {
			refuse(guarantee, "a transaction cannot span two clusters; use at-least-once, or remove the "+producer+" settings")
		}
	}

	if err := kafkaconf.CheckTopic(strings.ReplaceAll(s.topic, placeholder, "t")); err != nil {
		refuse(targetTopic, err.Error())
	} else if !strings.Contains(s.topic, placeholder) && s.reads(s.topic) || s.topic == placeholder && !c.HasTransforms && s.remote == nil {
		refuse(targetTopic, "the connector would read its own output; name a topic that topics and topics.regex leave out")
	}
	return s, errors.Join(errs...)
}

func (s *sink) Plan() connector.Plan {
	return connector.Plan{
		Label: "kafka", InFlight: kafkawrite.InFlight, Batch: kafkawrite.Batch, ToKafka: s.remote == nil, ExactlyOnce: s.exactlyOnce,
		Route: func(topic string) string { return strings.ReplaceAll(s.topic, placeholder, topic) },
	}
}

func (s *sink) Prepare(r *connector.Record) (connector.Message, error) {
	topic, partition := r.Topic, int32(abi.None)
	if s.keepPartition {
		partition = r.Partition
	}
	if err := kafkaconf.CheckTopic(topic); err != nil {
		return connector.Message{}, fmt.Errorf("%s: %w", targetTopic, err)
	}
	if s.reads(topic) {
		return connector.Message{}, fmt.Errorf("%s: it would go to %s, which this connector reads; route it to another topic", targetTopic, topic)
	}
	return kafkawrite.Message(r.Origin.Topic+":"+strconv.Itoa(int(r.Origin.Partition)), topic, partition, r.Timestamp, &r.Wire), nil
}

func (s *sink) Open(task connector.Task) (connector.Writer, error) {
	return kafkawrite.NewWriter(s.remote, task)
}
