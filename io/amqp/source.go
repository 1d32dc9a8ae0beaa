package amqp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A source holds a validated config.
type source struct {
	settings    abi.Settings
	broker      *broker
	name, topic string
	qos         string
	onRefusal   string // empty when errors.tolerance decides
	credit      int
	ledger      *connector.Ledger
}

func newSource(c connector.Config, newLogin func(connector.Config) (login, error)) (connector.Source, error) {
	given := c.Settings
	s := &source{
		settings:  given,
		name:      c.Name,
		topic:     given.String("topic"),
		qos:       given.String("amqp.consumer.qos"),
		onRefusal: given.String("amqp.error.handling"),
		credit:    int(min(given.Int("amqp.consumer.link.credit"), maxCredit)),
	}
	var problems settings.Problems
	if err := kafka.CheckTopic(s.topic); err != nil && s.topic != "" {
		problems.Errorf("topic", "%v", err)
	}
	for _, name := range ignoredSettings {
		if s.settings.Has(name) {
			problems.Warnf(name, "has no effect in Ferrule")
		}
	}
	s.checkDelivery(&problems)
	s.checkAddress(&problems)

	var brokerErr error
	s.broker, brokerErr = newBroker(c, newLogin, s.advise, s.duration("amqp.consumer.close.timeout"))
	return s, errors.Join(problems.Hand("", c.Warn), brokerErr)
}

func (s *source) checkDelivery(problems *settings.Problems) {
	if s.onRefusal == "" && s.settings.Has("amqp.unsupported.type.ignore") {
		s.onRefusal = fail
		if s.settings.Bool("amqp.unsupported.type.ignore") {
			s.onRefusal = drop
		}
	}
	if s.onRefusal == drop {
		problems.Warnf("amqp.error.handling", "is DROP, so a message that cannot be converted is lost unless there is a dead letter topic; without this setting, errors.tolerance decides")
	}
	const early = "amqp.consumer.auto.acknowledge"
	switch {
	case s.qos == exactlyOnce && s.settings.Bool(early):
		problems.Errorf(early, "cannot be used with EXACTLY_ONCE, which accepts a message only after its transaction; remove one of them")
	case s.qos == atLeastOnce && s.settings.Bool(early):
		problems.Warnf(early, "accepts messages before Kafka has them, so a crash loses some")
	case s.qos == atMostOnce && (s.onRefusal == brokerReject || s.onRefusal == fail):
		problems.Warnf("amqp.error.handling", "cannot give a message back at AT_MOST_ONCE, because the broker has already settled it")
	}
	if s.qos != exactlyOnce {
		return
	}
	s.ledger = &connector.Ledger{
		IDHeader: "msg.message-id", Body: bodyOf, Topic: cmp.Or(s.settings.String("amqp.exactly.once.topic"), "connect-"+s.name+"-ids"),
		Window: s.duration("amqp.exactly.once.window.ms"), MaxIDs: int(s.settings.Int("amqp.exactly.once.max.ids")),
	}
	if err := kafka.CheckTopic(s.ledger.Topic); err != nil {
		problems.Errorf("amqp.exactly.once.topic", "%q: %v", s.ledger.Topic, err)
	} else if s.ledger.Topic == s.topic {
		problems.Errorf("amqp.exactly.once.topic", "must not be the topic of the records")
	}
}

func (s *source) duration(name string) time.Duration { return settings.Millis(s.settings, name) }

// nameFor returns a task's link name or container id.
func (s *source) nameFor(task int, setting, prefixSetting string) string {
	return cmp.Or(s.settings.String(setting), fmt.Sprintf("%s-%d", cmp.Or(s.settings.String(prefixSetting), s.name), task))
}

func (s *source) Plan() connector.SourcePlan {
	return connector.SourcePlan{
		StoresOffsets: true, OffsetFileOptional: true,
		SettleEarly: s.settings.Bool("amqp.consumer.auto.acknowledge"), ExactlyOnce: s.ledger,
	}
}

func (s *source) Prepare(raw []byte) (abi.Record, error) {
	return abi.Record{Topic: s.topic, Partition: abi.None, Offset: abi.None, Timestamp: abi.None, Value: abi.Data{Value: abi.Bytes(raw)}}, nil
}

func (s *source) Open(task connector.Task, offsets map[string]string) (connector.Reader, error) {
	if err := s.checkAttempts(offsets); err != nil {
		return nil, err
	}
	r := &reader{source: s, task: task, refusals: task.Log, attempts: parseAttempts(offsets[attemptsPartition(task.ID)])}
	if task.ID == 0 {
		last, err := parsePosition(offsets[s.streamPartition()])
		if err != nil {
			return nil, err
		}
		r.last = last
	}
	if name := s.settings.String("amqp.unsupported.type.log.name"); name != "" {
		r.refusals = task.Log.ResetNamed(name)
	}
	return r, nil
}

// Probe only logs in: attaching could create a queue or a subscription.
func (s *source) Probe(ctx context.Context) error {
	if !s.settings.Bool("amqp.validate.connection") {
		return nil
	}
	conn, err := s.broker.connect(ctx, s.name+"-validation")
	if err != nil {
		return &abi.SettingError{Setting: "amqp.validate.connection", Message: err.Error()}
	}
	_ = conn.client.Close() // Only the login is being tested.
	return nil
}
