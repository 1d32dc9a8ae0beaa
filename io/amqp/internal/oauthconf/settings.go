package oauthconf

import "github.com/ferrule-connect/ferrule/abi"

// Username is the setting that names the SASL user whose password is the token.
const Username = "amqp.oauth.username"

const (
	endpoint     = "amqp.oauth.token.endpoint"
	method       = "amqp.oauth.method"
	clientID     = "amqp.oauth.client.id"
	clientSecret = "amqp.oauth.client.secret"
	scope        = "amqp.oauth.scope"
	keyJWK       = "amqp.oauth.private.key.jwk.json"
	keyPEM       = "amqp.oauth.private.key.pem.content"
	keyPassword  = "amqp.oauth.private.key.pem.password"
	algorithm    = "amqp.oauth.private.key.jws.algorithm"
	issuer       = "amqp.oauth.private.key.claims.issuer"
	audience     = "amqp.oauth.private.key.claims.audience"
	expiration   = "amqp.oauth.private.key.claims.expirationSeconds"
	notBefore    = "amqp.oauth.private.key.claims.notBeforeSeconds"
	issuedAt     = "amqp.oauth.private.key.claims.issuedAt"
	jwtID        = "amqp.oauth.private.key.claims.jwtId"

	secretBasic   = "client_secret_basic"
	secretPost    = "client_secret_post"
	privateKeyJWT = "private_key_jwt"

	maxSeconds = 1<<31 - 1
)

// Settings describes every amqp.oauth.* setting.
var Settings = []abi.Setting{
	{Name: Username, Doc: "The user name of the SASL PLAIN login, whose password is the token. Brokers that take the identity from the token ignore it."},
	{Name: endpoint, Doc: "Required. The http or https URL that issues tokens. Redirects are not followed."},
	{
		Name: method, Default: secretBasic, Choices: []string{secretBasic, secretPost, privateKeyJWT},
		Doc: "How the client proves who it is: with its secret in the Authorization header, with its secret in the form, or with an assertion that it signs.",
	},
	{Name: clientID, Doc: "Required. The id under which the token server knows this client."},
	{Name: clientSecret, Type: abi.TypePassword, Doc: "The client's secret. Every method but private_key_jwt needs it."},
	{Name: scope, Doc: "The scopes to ask for, with spaces between them."},
	{Name: keyJWK, Type: abi.TypePassword, Doc: "The RSA or EC key that signs assertions, as a JSON Web Key. Its kid goes into each assertion's header."},
	{Name: keyPEM, Type: abi.TypePassword, Doc: "That key as PEM text instead: PKCS#1, SEC 1 or PKCS#8, encrypted or not. Line breaks are optional."},
	{Name: keyPassword, Type: abi.TypePassword, Doc: "The password that opens an encrypted PEM key."},
	{
		Name: algorithm, Default: "RS256", Choices: []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"},
		Doc: "How assertions are signed. RS and PS need an RSA key; ES needs an EC key on the matching curve.",
	},
	{Name: issuer, Doc: "An assertion's iss claim; the client id when empty. Its sub claim is always the client id."},
	{Name: audience, Doc: "An assertion's aud claim; the token endpoint's URL when empty."},
	{Name: expiration, Type: abi.TypeInt, Default: "300", Min: 1, Max: maxSeconds, Doc: "Seconds from the signing of an assertion to its exp claim."},
	{
		Name: notBefore, Type: abi.TypeInt, Min: -maxSeconds, Max: maxSeconds,
		Doc: "Seconds from the signing of an assertion to its nbf claim, which is left out unless this is set. A negative number allows for a server's slow clock.",
	},
	{Name: issuedAt, Type: abi.TypeBoolean, Default: "false", Doc: "Whether an assertion has an iat claim."},
	{Name: jwtID, Type: abi.TypeBoolean, Default: "false", Doc: "Whether an assertion has a random jti claim. Servers that follow OpenID Connect require one."},
}

func settingError(name, problem string) error {
	return &abi.SettingError{Setting: name, Message: problem}
}
