// Package httpapi calls one HTTP API for a plugin: a sink's, a source's or a lookup's.
//
// A [Config] holds the origin, the login and the limits, and makes a [Request] of what a plugin asks for.
// A [Client] sends that. No error holds a secret, or more of a URL than its origin.
package httpapi

import (
	"math"

	"github.com/ferrule-connect/ferrule/abi"
)

// The settings that other packages name. Where there are several for one thing, the others are those of Aiven's HTTP sink,
// castorm's HTTP source and Confluent's Elasticsearch sink. The host reads them all, so that no plugin can ask for one.
const (
	URLSetting        = "http.url"
	RequestURLSetting = "http.request.url"
	NodesSetting      = "connection.url"

	MaxResponseSetting = "http.response.max.bytes"
)

const (
	paramsSetting        = "http.request.params"
	bodySetting          = "http.request.body"
	headersSetting       = "http.headers.additional"
	requestHeaders       = "http.request.headers"
	contentTypeSetting   = "http.headers.content.type"
	authorizationType    = "http.authorization.type"
	authorizationSetting = "http.headers.authorization"
	authType             = "http.auth.type"
	userSetting          = "http.auth.user"
	passwordSetting      = "http.auth.password"
	tokenSetting         = "http.auth.token"
	tokenURLSetting      = "oauth2.access.token.url"
	clientIDSetting      = "oauth2.client.id"
	clientSecretSetting  = "oauth2.client.secret"
	renewSetting         = "oauth2.token.renew.on.status.codes"
	timeoutSetting       = "http.timeout"
	trustAllSetting      = "http.ssl.trust.all.certs"
	keyStoreSetting      = "http.client.keystore"

	tlsPrefix        = "http.ssl."
	elasticTLSPrefix = "elastic.https.ssl."
)

// Prefixes start the names of the TLS settings, which are those that Kafka's clients have under "ssl.".
var Prefixes = []string{tlsPrefix, elasticTLSPrefix}

// otherNames are the further names of a setting. The first that is given counts.
var otherNames = map[string][]string{
	URLSetting:            {RequestURLSetting, NodesSetting},
	userSetting:           {"connection.username"},
	passwordSetting:       {"connection.password"},
	"http.proxy.host":     {"http.client.proxy.host", "proxy.host"},
	"http.proxy.port":     {"http.client.proxy.port", "proxy.port"},
	"http.proxy.username": {"http.client.proxy.username", "proxy.username"},
	"http.proxy.password": {"http.client.proxy.password", "proxy.password"},
}

// readTimeouts are in milliseconds. They limit one read in the connectors that have them, so here they only lengthen the timeout.
var readTimeouts = []string{"http.client.read.timeout.millis", "read.timeout.ms"}

// Settings are all that [Parse] reads, apart from those under [Prefixes].
var Settings = withOtherNames([]abi.Setting{
	{Name: URLSetting, Doc: "The URL that requests go to. Its path and query may hold variables. Under the name `" + NodesSetting + "` it is a list of one cluster's nodes."},
	{Name: paramsSetting, Type: abi.TypePassword, Doc: "More query parameters, as `a=b & c=d`. Values may hold variables."},
	{Name: bodySetting, Type: abi.TypePassword, Doc: "The body of a request to which the plugin gives none. It may hold variables."},
	{Name: headersSetting, Type: abi.TypePassword, Doc: "Headers for each request, as `a: b, c: d`. Values may hold variables."},
	{Name: requestHeaders, Type: abi.TypePassword, Doc: "More headers, in the same form."},
	{Name: contentTypeSetting, Doc: "The Content-Type header, in place of the plugin's."},

	{Name: userSetting, Doc: "The user for Basic authentication."},
	{Name: passwordSetting, Type: abi.TypePassword, Doc: "That user's password."},
	{Name: tokenSetting, Type: abi.TypePassword, Doc: "A bearer token."},
	{Name: authorizationSetting, Type: abi.TypePassword, Doc: "The whole Authorization header, such as `ApiKey ...`."},
	{Name: authorizationType, Choices: []string{"none", "static", "oauth2"}, Doc: "Whether to send that header (static), or to log in with OAuth 2. By default, the settings that are given decide."},
	{Name: authType, Choices: []string{"None", "Basic"}, Doc: "Whether to use Basic authentication. By default, it is used if there is a user."},
	{Name: tokenURLSetting, Doc: "The token endpoint for OAuth 2."},
	{Name: clientIDSetting, Doc: "The OAuth client's id."},
	{Name: clientSecretSetting, Type: abi.TypePassword, Doc: "The OAuth client's secret."},
	{Name: "oauth2.client.scope", Doc: "The scopes to ask for, with spaces between them."},
	{Name: "oauth2.client.audience", Doc: "The audience to ask for."},
	{Name: "oauth2.client.authorization.mode", Default: "HEADER", Choices: []string{"HEADER", "URL"}, Doc: "Whether the id and the secret go in the Authorization header, or in the form (URL)."},
	{Name: "oauth2.grant.type", Default: "client_credentials", Doc: "The grant type."},
	{Name: "oauth2.request.grant.type.property", Doc: "The form's field for the grant type, if that is not `grant_type`."},
	{Name: "oauth2.request.client.id.property", Doc: "The form's field for the id, if that is not `client_id`."},
	{Name: "oauth2.request.client.secret.property", Doc: "The form's field for the secret, if that is not `client_secret`."},
	{Name: "oauth2.response.token.property", Doc: "The response's field for the token, if that is not `access_token`."},
	{Name: renewSetting, Type: abi.TypeList, Doc: "The statuses besides 401 after which the request is sent once more, with a new token."},

	{Name: timeoutSetting, Type: abi.TypeInt, Default: "30", Min: 1, Max: 3600, Doc: "How many seconds a request may take, up to the end of its response."},
	{Name: readTimeouts[0], Type: abi.TypeInt, Max: 3_600_000, Doc: "The same in milliseconds. The longer one counts."},
	{Name: readTimeouts[1], Type: abi.TypeInt, Max: 3_600_000, Doc: "The same in milliseconds. The longer one counts."},
	{Name: MaxResponseSetting, Type: abi.TypeInt, Default: "16777216", Min: 1, Max: 1 << 28, Doc: "The largest response, once it is decompressed. A larger one fails the task."},

	{Name: "http.proxy.host", Doc: "The host of an HTTP proxy. The environment's proxy is never used."},
	{Name: "http.proxy.port", Type: abi.TypeInt, Min: -1, Max: math.MaxUint16, Doc: "The proxy's port; 3128 when not given, and 8080 with `proxy.host`."},
	{Name: "http.proxy.username", Doc: "The user at the proxy."},
	{Name: "http.proxy.password", Type: abi.TypePassword, Doc: "That user's password."},
	{Name: trustAllSetting, Type: abi.TypeBoolean, Default: "false", Doc: "Accepts any certificate, so anyone on the way can read the records and the login."},
	{Name: keyStoreSetting, Doc: "The same as `" + tlsPrefix + "keystore.location`."},
	{Name: keyStoreSetting + ".password", Type: abi.TypePassword, Doc: "The same as `" + tlsPrefix + "keystore.password`."},
})

func withOtherNames(all []abi.Setting) (expanded []abi.Setting) {
	for _, s := range all {
		expanded = append(expanded, s)
		for _, name := range otherNames[s.Name] {
			other := s
			other.Name, other.Doc = name, "Another name for `"+s.Name+"`."
			expanded = append(expanded, other)
		}
	}
	return expanded
}
