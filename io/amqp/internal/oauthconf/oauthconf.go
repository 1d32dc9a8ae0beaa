// Package oauthconf reads the amqp.oauth.* settings.
package oauthconf

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
)

// NewClient checks the settings without connecting. Its error joins an [abi.SettingError] for each problem.
// A nil tlsConfig trusts the system's certificate authorities.
func NewClient(s abi.Settings, tlsConfig *tls.Config) (*oauth.Client, error) {
	config := oauth.Config{
		TokenURL: s.String(endpoint),
		TLS:      tlsConfig,
		ClientID: s.String(clientID),
		Secret:   s.String(clientSecret),
		Scope:    s.String(scope),
		Advice: map[oauth.Cause]string{
			oauth.NoToken:       "if this continues, check " + endpoint,
			oauth.TLSRefused:    "check " + endpoint + ", the trusted certificates and the client certificate",
			oauth.WrongEndpoint: endpoint + " must be the token endpoint itself",
			oauth.ClientRefused: fmt.Sprintf("check %s, %s, %s and %s", clientID, clientSecret, method, scope),
		},
	}
	var problems []error
	if u := httpclient.ParseURL(config.TokenURL); u == nil || u.User != nil {
		problems = append(problems, settingError(endpoint, "needs an http or https URL with no user name or password"))
	}
	if config.ClientID == "" {
		problems = append(problems, settingError(clientID, "is required"))
	}
	switch {
	case s.String(method) == privateKeyJWT:
		assertion, err := readAssertion(s)
		problems = append(problems, err)
		config.Assertion = assertion
		config.Advice[oauth.ClientRefused] = fmt.Sprintf(
			"check %s, %s and the amqp.oauth.private.key.* settings (many servers require %s=true)", clientID, scope, jwtID)
	case config.Secret == "":
		problems = append(problems, settingError(clientSecret, "is required unless "+method+" is "+privateKeyJWT))
	case s.String(method) == secretBasic:
		config.SecretStyle = oauth.SecretInHeader
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	return oauth.NewClient(config), nil
}
