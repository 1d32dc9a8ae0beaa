package amqp

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	targetSetting             = "amqp.target"
	targetCapabilitiesSetting = "amqp.target.capabilities"
	bodyFormatSetting         = "amqp.body.format"
	contentTypeSetting        = "amqp.content.type"
	keyPropertySetting        = "amqp.key.property"
	headerFormatSetting       = "amqp.header.format"
	durableMessagesSetting    = "amqp.producer.durable"
	connectionsSetting        = "amqp.producer.connections"
	perKeySetting             = "amqp.producer.max.in.flight.per.key"
	sendTimeoutSetting        = "amqp.producer.timeout.ms"

	formatData   = "DATA"
	formatText   = "TEXT"
	formatBase64 = "BASE64"

	// maxInFlight is the most messages in one write, and so the most that await their outcomes on one connection.
	maxInFlight = 500
)

// SinkConnector returns the sink.
func SinkConnector() connector.Class {
	return connector.Class{
		Names: []string{"ferrule.AmqpSinkConnector", "AmqpSinkConnector", "AmqpSink"},
		Doc: "Sends records to a queue, an exchange or a topic of an AMQP 1.0 broker. It logs in with an OAuth 2 token if the `amqp.oauth.` settings are given. " +
			"Trust and key stores go under `" + tlsPrefix + "`, and those for the token endpoint under `" + oauthTLSPrefix + "`.",
		Settings: slices.Concat(connectionSettings, sinkSettings, passwordSettings, tokenSettings),
		Prefixes: []string{tlsPrefix, oauthTLSPrefix},
		NewSink:  newSink,
	}
}

var sinkSettings = []abi.Setting{
	{Name: targetSetting, Required: true, Doc: "The address to send to. For RabbitMQ 4, `/queues/NAME`, `/exchanges/NAME` or `/exchanges/NAME/ROUTING-KEY`."},
	{Name: targetCapabilitiesSetting, Type: abi.TypeList, Doc: "What to ask of that address. Artemis takes `queue`, which is the default there, or `topic`."},
	{
		Name: bodyFormatSetting, Default: formatData, Choices: []string{formatData, formatText, formatBase64},
		Doc: "DATA sends the value's bytes as a data section, and TEXT sends them as a string. BASE64 decodes them into a data section.",
	},
	{Name: contentTypeSetting, Doc: "The content type of a message whose record has no header `msg.content-type`."},
	{Name: keyPropertySetting, Default: keyInSubject, Doc: "The property that gets the record's key: SUBJECT, GROUP_ID, CORRELATION_ID, MESSAGE_ID, `app.` and a name, or NULL for none."},
	{
		Name: headerFormatSetting, Default: formatText, Choices: []string{formatText, formatBase64},
		Doc: "How the headers that start with `msg.` or `app.` are written on the topic. With its defaults, the AMQP source writes BASE64.",
	},
	flag(durableMessagesSetting, "true", "Asks the broker to store each message before it accepts it. With false, a restart of the broker loses messages."),
	{Name: connectionsSetting, Type: abi.TypeInt, Default: "4", Min: 1, Max: 64, Doc: "The most connections that a task opens. Each sends the records of one partition at a time."},
	{
		Name: perKeySetting, Type: abi.TypeInt, Default: "1", Min: 1, Max: maxInFlight,
		Doc: "How many messages of one key may await the broker's answer. With more than 1, a message that the broker turns away can be overtaken.",
	},
	{Name: sendTimeoutSetting, Type: abi.TypeInt, Default: "30000", Min: 100, Max: math.MaxInt32, Doc: "After how many milliseconds without credit or an answer a connection is replaced."},
}

// A sink holds a validated config.
type sink struct {
	name         string
	broker       *broker
	mapping      *mapping
	target       string
	capabilities []string
	connections  int
	perKey       int
	timeout      time.Duration
}

func newSink(c connector.Config) (connector.Sink, error) {
	s := &sink{
		name:         c.Name,
		target:       c.Settings.String(targetSetting),
		capabilities: c.Settings.List(targetCapabilitiesSetting),
		connections:  int(c.Settings.Int(connectionsSetting)),
		perKey:       int(c.Settings.Int(perKeySetting)),
		timeout:      settings.Millis(c.Settings, sendTimeoutSetting),
	}
	var problems settings.Problems
	s.mapping = newMapping(c.Settings, &problems)
	if !s.mapping.durable {
		problems.Warnf(durableMessagesSetting, "is false, so a restart of the broker loses messages whose offsets are committed")
	}
	if s.isTopic() {
		problems.Warnf(targetSetting, "is a topic, so the broker accepts and discards each message for which it has no subscription")
	}

	var brokerErr error
	s.broker, brokerErr = newBroker(c, anyLogin, adviseSink, s.timeout)
	return s, errors.Join(problems.Hand("", c.Warn), brokerErr)
}

// isTopic reports whether the config asks for a topic.
func (s *sink) isTopic() bool {
	return slices.Contains(s.capabilities, "topic") || strings.HasPrefix(s.target, "topic://")
}

// adviseSink is the sink's [adviser].
func adviseSink(condition amqp.ErrCond, text string) string {
	switch {
	case condition == amqp.ErrCondUnauthorizedAccess:
		return "give the user permission to send to " + targetSetting + ", or check amqp.virtual.host"
	case slices.Contains(artemisMissingRight, artemisCode.FindString(text)):
		return "create " + targetSetting + " on the broker, and give the user permission to send to it"
	case condition == amqp.ErrCondInvalidField, condition == amqp.ErrCondNotImplemented:
		return "check " + targetSetting + " and " + targetCapabilitiesSetting
	case strings.Contains(text, "settlement mode"):
		return "the broker does not confirm messages, which this connector needs"
	default:
		return ""
	}
}

func (s *sink) Plan() connector.SinkPlan {
	return connector.SinkPlan{Label: "amqp", InFlight: s.connections, Batch: maxInFlight, NeedsIncarnation: true}
}

// Prepare gives each partition a lane. The writer keeps the order of each key within it.
func (s *sink) Prepare(r *connector.Record) (connector.Message, error) {
	message, err := s.mapping.message(r)
	if err != nil {
		return connector.Message{}, err
	}
	// This is about what the structs of a message take, with its id.
	const overhead = 400
	return connector.Message{
		Lane:    r.Origin.Topic + ":" + strconv.Itoa(int(r.Origin.Partition)),
		Size:    r.Wire.Size() + overhead,
		Payload: &outgoing{message: message, key: string(r.Wire.Key), hasKey: r.Wire.Key != nil},
	}, nil
}

func (s *sink) Open(task connector.Task) (connector.Writer, error) {
	return &writer{sink: s, task: task}, nil
}
