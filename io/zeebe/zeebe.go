// Package zeebe has the sink that publishes records as Zeebe messages, and the source that writes Zeebe's jobs to Kafka.
// docs/zeebe.md and docs/zeebe-source.md describe them.
package zeebe

import (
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
)

// Connectors returns the sink and the source. All connectors of the returned classes share their OAuth tokens.
func Connectors() []connector.Class {
	tokens := new(oauth.Pool)
	return []connector.Class{sinkClass(tokens), sourceClass(tokens)}
}

// Connector returns the sink alone.
func Connector() connector.Class { return sinkClass(new(oauth.Pool)) }

// connectionSettings are those that the sink and the source share. A default that depends on other settings is only
// described in Doc, so that readConnection can tell what the user set.
var connectionSettings = []abi.Setting{
	{Name: gatewayAddress, Doc: "The host:port of a self-managed gateway; " + defaultAddress + " when not given."},
	{Name: contactPoint, Deprecated: gatewayAddress, Doc: "The former name of " + gatewayAddress + "."},
	{Name: requestTimeout, Type: abi.TypeInt, Max: 3_600_000,
		Doc: "How many milliseconds one attempt at a request may take. When not given, 1000 for a self-managed gateway and 10000 for SaaS. 0 means 10000."},
	{Name: tenantID, Default: "<default>", Doc: "The tenant that owns the messages or jobs."},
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
}
