package amqp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/settings"
	"github.com/ferrule-connect/ferrule/io/amqp/internal/oauthconf"
)

// A login returns the credentials for a new connection, and when they expire. The time is zero if they do not.
type login func(context.Context) (sasl amqp.SASLType, expiry time.Time, err error)

const (
	mechanismSetting      = "amqp.auth.mechanism"
	tokenMechanismSetting = "amqp.oauth.sasl.mechanism"

	saslPlain    = "PLAIN"
	saslExternal = "EXTERNAL"
	saslXOAuth2  = "XOAUTH2"
)

// anyLogin logs in with a token if the config has a setting for one, and otherwise as [passwordLogin] does.
func anyLogin(c connector.Config) (login, error) {
	isGiven := func(s abi.Setting) bool { return s.Default == "" && c.Settings.String(s.Name) != "" }
	hasTokenStores := len(settings.Section(c.Prefixed, oauthTLSPrefix)) > 0
	if !hasTokenStores && !slices.ContainsFunc(tokenSettings, isGiven) {
		return passwordLogin(c)
	}
	if i := slices.IndexFunc(passwordSettings, isGiven); i >= 0 {
		return nil, &abi.SettingError{Setting: passwordSettings[i].Name, Message: "cannot be used with the amqp.oauth.* settings; remove one of the two logins"}
	}
	return tokenLogin(c)
}

func passwordLogin(c connector.Config) (login, error) {
	var sasl amqp.SASLType
	user, mechanism := c.Settings.String("amqp.auth.username"), c.Settings.String(mechanismSetting)
	hasKeystore := len(settings.Section(c.Prefixed, tlsPrefix+"keystore.")) > 0
	switch {
	case !c.Settings.Bool("amqp.auth.enabled"):
	case mechanism == saslExternal && !hasKeystore:
		return nil, &abi.SettingError{Setting: mechanismSetting, Message: "is EXTERNAL, which needs a client certificate under " + tlsPrefix + "keystore."}
	case mechanism == saslExternal:
		sasl = amqp.SASLTypeExternal("") // The broker takes the identity from the certificate.
	case mechanism == saslPlain && user == "":
		return nil, &abi.SettingError{Setting: "amqp.auth.username", Message: "is required with " + mechanismSetting + "=PLAIN"}
	case user != "":
		sasl = amqp.SASLTypePlain(user, c.Settings.String("amqp.auth.password"))
	case c.Settings.String("amqp.auth.password") != "":
		return nil, &abi.SettingError{Setting: "amqp.auth.username", Message: "is required with amqp.auth.password"}
	default:
		sasl = amqp.SASLTypeAnonymous()
	}
	return func(context.Context) (amqp.SASLType, time.Time, error) { return sasl, time.Time{}, nil }, nil
}

func tokenLogin(c connector.Config) (login, error) {
	for _, name := range slices.Sorted(maps.Keys(settings.Section(c.Prefixed, "amqp.auth."))) {
		c.Warn("amqp.auth."+name, "has no effect, as this connector logs in with its token")
	}
	tlsConfig, tlsErr := parseTLS(c, oauthTLSPrefix)
	client, clientErr := oauthconf.NewClient(c.Settings, tlsConfig)
	if err := errors.Join(tlsErr, clientErr); err != nil {
		return nil, err
	}
	// Each connection gets a new token, because the connection can last only as long as its token.
	return func(ctx context.Context) (amqp.SASLType, time.Time, error) {
		token, err := client.Token(ctx)
		user := c.Settings.String(oauthconf.Username)
		if c.Settings.String(tokenMechanismSetting) == saslXOAuth2 {
			return amqp.SASLTypeXOAUTH2(user, token.Value, 0), token.EarliestExpiry(), err
		}
		return amqp.SASLTypePlain(user, token.Value), token.EarliestExpiry(), err
	}, nil
}
