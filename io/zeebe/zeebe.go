// Package zeebe is the sink that publishes records as Zeebe messages. docs/zeebe.md describes it.
package zeebe

import (
	"math"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
)

const (
	gatewayAddress = "zeebe.client.gateway.address"
	contactPoint   = "zeebe.client.broker.contactPoint"
	requestTimeout = "zeebe.client.requestTimeout"
	maxInFlight    = "zeebe.client.maxInFlight"
	maxMessageSize = "zeebe.client.maxMessageSize"
	tenantID       = "zeebe.client.tenantId"
	plaintext      = "zeebe.client.security.plaintext"
	caPath         = "zeebe.client.security.certpath"
	clientCertPath = "zeebe.client.security.clientCertPath"
	clientKeyPath  = "zeebe.client.security.clientKeyPath"
	username       = "zeebe.client.basicAuth.username"
	password       = "zeebe.client.basicAuth.password"
	clusterID      = "zeebe.client.cloud.clusterId"
	region         = "zeebe.client.cloud.region"
	clientID       = "zeebe.client.cloud.clientId"
	clientSecret   = "zeebe.client.cloud.clientSecret"
	tokenAudience  = "zeebe.client.cloud.token.audience"
	tokenScope     = "zeebe.client.cloud.token.scope"
	tokenURL       = "zeebe.client.cloud.authorization.server.url"
	mapper         = "message.mapper"
	defaultTTL     = "message.timeToLive.default"
)

// Connectors returns the package's classes.
func Connectors() []connector.Class { return []connector.Class{Connector()} }

// Connector returns the Zeebe sink. All connectors of the returned class share their OAuth tokens.
func Connector() connector.Class {
	tokens := new(oauth.Pool)
	return connector.Class{
		Names:         []string{"io.zeebe.kafka.connect.ZeebeSinkConnector", "ZeebeSinkConnector", "ZeebeSink"},
		Doc:           "Publishes each record as a message to Zeebe, self-managed or in Camunda SaaS.",
		NewSink:       func(c connector.Config) (connector.Sink, error) { return newSink(c, tokens) },
		PluginSetting: mapper,
		// A default that depends on other settings is only described in Doc, so that newSink can tell what the user set.
		Settings: []abi.Setting{
			{Name: gatewayAddress, Doc: "The host:port of a self-managed gateway; " + defaultAddress + " when not given."},
			{Name: contactPoint, Deprecated: gatewayAddress, Doc: "The former name of " + gatewayAddress + "."},
			{Name: requestTimeout, Type: abi.TypeInt, Max: 3_600_000,
				Doc: "How many milliseconds one attempt at a message may take. When not given, 1000 for a self-managed gateway and 10000 for SaaS. 0 means 10000."},
			{Name: maxInFlight, Type: abi.TypeInt, Default: "64", Min: 1, Max: 4096,
				Doc: "The most requests that one task has open at once. A correlation key never has more than one."},
			{Name: maxMessageSize, Type: abi.TypeInt, Default: "4194304", Min: 1, Max: math.MaxInt32,
				Doc: "The largest request, in bytes. A larger one is not sent, and is its record's error. Keep it at or under the gateway's limit."},
			{Name: tenantID, Default: "<default>", Doc: "The tenant that owns the messages."},
			{Name: plaintext, Type: abi.TypeBoolean, Default: "false", Doc: "Connect to a self-managed gateway without TLS."},
			{Name: caPath, Doc: "A PEM file of CA certificates. They replace the system's for the gateway, and add to them for the token server."},
			{Name: clientCertPath, Doc: "A PEM file with the certificate chain to show to a gateway that asks for one."},
			{Name: clientKeyPath, Doc: "A PEM file with that certificate's private key, unencrypted."},
			{Name: username, Doc: "The user to log in as, at a self-managed gateway with Basic authentication."},
			{Name: password, Type: abi.TypePassword, Doc: "That user's password."},
			{Name: clusterID, Doc: "The id of a Camunda SaaS cluster, to connect to in place of a self-managed gateway."},
			{Name: region, Doc: "The region of the SaaS cluster; " + defaultRegion + " when not given."},
			{Name: clientID, Doc: "The OAuth client's id. SaaS needs it; for a self-managed gateway it switches OAuth on."},
			{Name: clientSecret, Type: abi.TypePassword, Doc: "The OAuth client's secret."},
			{Name: tokenAudience, Doc: "The audience to ask tokens for. A self-managed gateway with OAuth needs it."},
			{Name: tokenScope, Doc: "The scopes to ask tokens for, with spaces between them."},
			{Name: tokenURL, Doc: "The URL of the OAuth token endpoint. When not given, Camunda's for a gateway under camunda.io, and else the worker's " + tokenURLVariable + "."},
			{Name: mapper, Default: "ferrule.ZeebeMapper", Doc: "The type name of the plugin that turns a record into a message."},
			{Name: defaultTTL, Type: abi.TypeInt, Default: "3600000", Max: math.MaxInt64,
				Doc: "How many milliseconds Zeebe buffers a message whose record gives no time to live. 0 switches off buffering, and with it deduplication."},
		},
	}
}
