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

func passwordLogin(c connector.Config) (login, error) {
	var sasl amqp.SASLType
	switch user := c.Settings.String("amqp.auth.username"); {
	case !c.Settings.Bool("amqp.auth.enabled"):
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
		return amqp.SASLTypePlain(c.Settings.String(oauthconf.Username), token.Value), token.EarliestExpiry(), err
	}, nil
}
