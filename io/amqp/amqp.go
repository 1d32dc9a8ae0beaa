// Package amqp has the source that reads an AMQP 1.0 broker, and the sink that writes to one. docs/amqp.md and
// docs/amqp-sink.md describe them.
//
// The source never decodes a message: the raw bytes go to a decoder in the sandbox.
package amqp

import (
	"math"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/io/amqp/internal/oauthconf"
)

const (
	tlsPrefix      = "amqp.ssl."
	oauthTLSPrefix = "amqp.oauth.ssl."

	atMostOnce  = "AT_MOST_ONCE"
	atLeastOnce = "AT_LEAST_ONCE"
	exactlyOnce = "EXACTLY_ONCE"

	drop         = "DROP"
	brokerReject = "BROKER_REJECT"
	fail         = "FAIL"

	// maxFrame and maxCredit cap the configured values, because they decide how much memory a broker can make the worker use.
	maxFrame  = 1 << 20
	maxCredit = 10_000
)

// Connectors returns the package's classes.
func Connectors() []connector.Class {
	return []connector.Class{Connector(), OAuth2Connector(), SinkConnector()}
}

// Connector returns the source that logs in anonymously, or with a password.
func Connector() connector.Class {
	return connector.Class{
		Names:    []string{"io.axual.connect.plugins.amqp.source.AmqpSourceConnector", "AmqpSourceConnector", "AmqpSource"},
		Doc:      "Reads a queue or topic of an AMQP 1.0 broker. Give trust and key stores under `" + tlsPrefix + "`, by the names that Kafka's clients have under `ssl.`.",
		Settings: slices.Concat(sourceSettings, passwordSettings),
		Prefixes: []string{tlsPrefix}, PluginSetting: "amqp.decoder",
		NewSource: func(c connector.Config) (connector.Source, error) { return newSource(c, passwordLogin) },
	}
}

// OAuth2Connector returns the source that logs in with a token.
func OAuth2Connector() connector.Class {
	return connector.Class{
		Names:    []string{"io.axual.connect.plugins.amqp.oauth2.source.OAuth2AmqpSourceConnector", "OAuth2AmqpSourceConnector", "OAuth2AmqpSource"},
		Doc:      "The same, with an OAuth 2 token as the password. Stores for the token endpoint go under `" + oauthTLSPrefix + "`.",
		Settings: slices.Concat(sourceSettings, tokenSettings),
		Prefixes: []string{tlsPrefix, oauthTLSPrefix, "amqp.auth."}, PluginSetting: "amqp.decoder",
		NewSource: func(c connector.Config) (connector.Source, error) { return newSource(c, tokenLogin) },
	}
}

func millis(name, byDefault string, least int64, doc string) abi.Setting {
	return abi.Setting{Name: name, Type: abi.TypeInt, Default: byDefault, Min: least, Max: math.MaxInt64, Doc: doc}
}

func flag(name, byDefault, doc string) abi.Setting {
	return abi.Setting{Name: name, Type: abi.TypeBoolean, Default: byDefault, Doc: doc}
}

// ignoredSettings are accepted for compatibility.
var ignoredSettings = []string{
	"amqp.consumer.receive.timeout", "amqp.consumer.incoming.window", "amqp.consumer.outgoing.window", "kafka.commit.timeout.ms",
	"amqp.input.buffer.size", "amqp.input.buffer.extend.size", "amqp.output.buffer.size", "amqp.output.buffer.extend.size",
}

// connectionSettings are those that every class has.
var connectionSettings = []abi.Setting{
	{Name: "amqp.host", Required: true, Doc: "The broker's host name."},
	{Name: "amqp.port", Type: abi.TypeInt, Default: "5672", Min: 1, Max: math.MaxUint16, Doc: "The broker's port."},
	flag("amqp.tls.enabled", "false", "Connects with TLS."),
	{Name: "amqp.virtual.host", Doc: "The host name to ask for when the connection opens. RabbitMQ wants `vhost:` and the virtual host's name."},
	millis("amqp.idle.timeout", "2147483647", 1, "After how many milliseconds of silence a connection counts as dead."),
	{Name: "amqp.max.frame.size", Type: abi.TypeInt, Default: "2147483647", Min: 1, Max: math.MaxInt64, Doc: "The largest frame to ask for, in bytes. It is kept between 513 and 1048576; a larger message comes in several."},
}

// passwordSettings are those of [passwordLogin].
var passwordSettings = []abi.Setting{
	{Name: "amqp.auth.enabled", Type: abi.TypeBoolean, Default: "true", Doc: "false skips SASL altogether."},
	{Name: mechanismSetting, Choices: []string{"", saslPlain, saslExternal}, Doc: "The SASL mechanism. EXTERNAL logs in with the client certificate. The default is PLAIN with a user, and ANONYMOUS without."},
	{Name: "amqp.auth.username", Doc: "The user for SASL PLAIN. Without one, the login is anonymous."},
	{Name: "amqp.auth.password", Type: abi.TypePassword, Doc: "That user's password."},
}

// tokenSettings are those of [tokenLogin].
var tokenSettings = slices.Concat(oauthconf.Settings, []abi.Setting{
	{Name: tokenMechanismSetting, Default: saslPlain, Choices: []string{saslPlain, saslXOAuth2}, Doc: "The SASL mechanism that carries the token. RabbitMQ takes PLAIN, and Solace XOAUTH2."},
})

var sourceSettings = func() []abi.Setting {
	topic := []abi.Setting{{Name: "topic", Required: true, Doc: "The Kafka topic to write to."}}
	all := slices.Concat(topic, connectionSettings, []abi.Setting{
		{Name: "amqp.source", Required: true, Doc: "The address to read. For RabbitMQ 4, `/queues/` and the queue's name."},
		{Name: capabilitiesSetting, Type: abi.TypeList, Doc: "What to ask of that address. Artemis takes `queue` or `topic`, and `shared` and `global` for a subscription that tasks share."},
		{Name: "amqp.stream.start.offset", Type: abi.TypeInt, Default: "0", Min: 0, Max: math.MaxInt64, Doc: "Where to start in a RabbitMQ stream that has no stored offset. 0 is its oldest message."},
		{Name: "amqp.consumer.qos", Default: atLeastOnce, Choices: []string{atMostOnce, atLeastOnce, exactlyOnce}, Doc: "The delivery guarantee."},
		{Name: durableSetting, Type: abi.TypeBoolean, Doc: "Keeps a subscription, and what is sent to it, while the connector is down. It goes by the container id and the link name. The default is true, except at AT_MOST_ONCE."},
		{Name: "amqp.consumer.link.name", Doc: "The link's name, the same for every task."},
		{Name: "amqp.consumer.link.name.prefix", Doc: "Without that, the name is this, a hyphen and the task's number. The default is the connector's name."},
		{Name: "amqp.container.id", Doc: "The container id, the same for every task."},
		{Name: "amqp.container.id.prefix", Doc: "Without that, the id is this, a hyphen and the task's number. The default is the connector's name."},
		{Name: "amqp.consumer.link.credit", Type: abi.TypeInt, Default: "100", Min: 1, Max: math.MaxInt32, Doc: "The most messages that a task holds unsettled. More than 10000 counts as 10000."},
		{Name: attemptsSetting, Type: abi.TypeInt, Default: "10", Min: 1, Max: math.MaxInt32, Doc: "After this many failures that give the same message back, a task no longer attaches. Keep it under the broker's delivery limit."},
		flag("amqp.consumer.auto.acknowledge", "false", "Accepts a message once it is converted, before Kafka has it. A crash then loses messages."),
		flag("amqp.consumer.reject.on.error", "false", "Rejects a message that fails, where it would be released (if the task stops) or accepted (under errors.tolerance=all, with a dead letter topic)."),
		millis("amqp.consumer.close.timeout", "5000", 1000, "How many milliseconds a connection gets to close in good order."),
		{Name: "amqp.error.handling", Choices: []string{"", drop, brokerReject, fail}, Doc: "What becomes of a message that the decoder refuses. By default errors.tolerance decides. DROP loses it."},
		{Name: "amqp.unsupported.type.ignore", Type: abi.TypeBoolean, Deprecated: "amqp.error.handling", Doc: "Where that is not set, true means DROP and false means FAIL."},
		flag("amqp.unsupported.type.log", "true", "Logs each message that the decoder refuses."),
		{Name: "amqp.unsupported.type.log.name", Doc: "The logger's name on those lines."},
		flag("amqp.unsupported.type.log.include.body", "false", "Adds the whole message to them, in base64, up to 64 KiB of it."),
		flag("amqp.validate.connection", "false", "Has `validate`, `run` and `dev` log in to the broker as part of checking the config."),
		{Name: "amqp.exactly.once.topic", Doc: "The topic for the ids of the messages that are written. The default is `connect-`, the connector's name and `-ids`."},
		millis("amqp.exactly.once.window.ms", "604800000", 60_000, "How long ids are kept: that topic's retention, when it is created."),
		{Name: "amqp.exactly.once.max.ids", Type: abi.TypeInt, Default: "100000", Min: 2 * maxCredit, Max: 100_000_000, Doc: "How many of the latest ids are remembered. Each takes about 150 bytes of memory."},
		{Name: "amqp.decoder", Default: "ferrule.AmqpDecoder", Doc: "The type name of the plugin that turns a message into a record."},
	})
	for _, name := range ignoredSettings {
		all = append(all, abi.Setting{Name: name, Type: abi.TypeInt, Min: 1, Max: math.MaxInt64, Doc: "Accepted, and has no effect."})
	}
	return all
}()
