package kafka

import (
	"slices"

	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
)

// The settings that more than one file refers to.
const (
	bootstrapServers = "bootstrap.servers"
	securityProtocol = "security.protocol"
	saslMechanism    = "sasl.mechanism"
	jaasConfig       = "sasl.jaas.config"

	tokenURL            = "sasl.oauthbearer.token.endpoint.url"
	oauthClientID       = "sasl.oauthbearer.client.credentials.client.id"
	oauthClientSecret   = "sasl.oauthbearer.client.credentials.client.secret"
	oauthScope          = "sasl.oauthbearer.scope"
	oauthURLEncode      = "sasl.oauthbearer.header.urlencode"
	loginConnectTimeout = "sasl.login.connect.timeout.ms"
	loginReadTimeout    = "sasl.login.read.timeout.ms"
)

// securityNames are the settings that a client may inherit from the worker as one group.
var securityNames = slices.Concat(
	[]string{
		securityProtocol, saslMechanism, jaasConfig, tokenURL, oauthClientID, oauthClientSecret,
		oauthScope, oauthURLEncode, loginConnectTimeout, loginReadTimeout,
	},
	tlsconf.Names(), loginClassNames, assertionKeyNames, securityWithoutEffect,
)

// connectionNames are the further settings of a worker that reach admin clients, as in Connect.
var connectionNames = append([]string{
	"request.timeout.ms", "retry.backoff.ms", "retry.backoff.max.ms", "metadata.max.age.ms",
	"connections.max.idle.ms", "socket.connection.setup.timeout.ms",
}, connectionWithoutEffect...)

var connectionWithoutEffect = []string{
	"client.dns.lookup", "reconnect.backoff.ms", "reconnect.backoff.max.ms", "send.buffer.bytes",
	"receive.buffer.bytes", "socket.connection.setup.timeout.max.ms", "metadata.recovery.strategy",
}

var securityWithoutEffect = slices.Concat(
	[]string{"security.providers"},
	prefixed("sasl.kerberos.", "kinit.cmd", "min.time.before.relogin", "service.name",
		"ticket.renew.jitter", "ticket.renew.window.factor"),
	prefixed("sasl.login.", "refresh.buffer.seconds", "refresh.min.period.seconds", "refresh.window.factor",
		"refresh.window.jitter", "retry.backoff.ms", "retry.backoff.max.ms"),
	prefixed("sasl.oauthbearer.", "allow.unverified.audience", "allow.unverified.issuer", "clock.skew.seconds",
		"expected.audience", "expected.issuer", "jwt.validator.class", "scope.claim.name", "sub.claim.name"),
	prefixed("sasl.oauthbearer.jwks.endpoint.", "url", "refresh.ms", "retry.backoff.ms", "retry.backoff.max.ms"),
	prefixed("sasl.oauthbearer.assertion.", "algorithm", "claim.aud", "claim.exp.seconds", "claim.iss",
		"claim.jti.include", "claim.nbf.seconds", "claim.sub", "private.key.passphrase", "template.file"),
)

// withoutEffect returns the settings of the role's Java client that change nothing here.
func withoutEffect(role Role) []string {
	names := slices.Concat(connectionWithoutEffect, securityWithoutEffect, []string{
		"bootstrap.resolve.timeout.ms", "config.providers", "metadata.cluster.check.enable",
		"metadata.recovery.rebootstrap.trigger.ms", "metric.reporters", "metrics.num.samples",
		"metrics.recording.level", "metrics.sample.window.ms",
	})
	switch role {
	case Consumer:
		return append(names, "auto.commit.interval.ms", "exclude.internal.topics", "interceptor.classes",
			"internal.throw.on.fetch.stable.offset.unsupported", "key.deserializer", "value.deserializer",
			"share.acknowledgement.mode", "share.acquire.mode")
	case Producer:
		return append(names, "batch.size", "buffer.memory.allocation.strategy", "compression.gzip.level",
			"compression.lz4.level", "compression.zstd.level", "interceptor.classes", "key.serializer",
			"value.serializer", "max.block.ms", "max.in.flight.requests.per.connection", "metadata.max.idle.ms",
			"partitioner.availability.timeout.ms", "transactional.id", "transaction.timeout.ms",
			"transaction.two.phase.commit.enable")
	default:
		return append(names, "bootstrap.controllers")
	}
}

func prefixed(prefix string, names ...string) []string {
	full := make([]string, len(names))
	for i, name := range names {
		full[i] = prefix + name
	}
	return full
}
