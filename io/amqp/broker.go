package amqp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A broker says how a source or a sink reaches its broker, and what the errors from there mean.
type broker struct {
	settings     abi.Settings
	address      string
	tls          *tls.Config // nil for plaintext
	login        login
	advise       adviser
	writeTimeout time.Duration
	maxMessage   int // the size of the largest message that is read
}

// An adviser says what to do about an error that a link's settings have caused. For any other error it returns "".
type adviser func(condition amqp.ErrCond, text string) string

// newBroker checks the settings of the connection and the login.
func newBroker(c connector.Config, newLogin func(connector.Config) (login, error), advise adviser, writeTimeout time.Duration) (*broker, error) {
	host := c.Settings.String("amqp.host")
	b := &broker{
		settings:     c.Settings,
		address:      net.JoinHostPort(strings.Trim(host, "[]"), strconv.FormatInt(c.Settings.Int("amqp.port"), 10)),
		advise:       advise,
		writeTimeout: writeTimeout,
		maxMessage:   c.MaxRecordBytes,
	}
	var problems settings.Problems
	if strings.ContainsAny(host, "/@ ") || strings.Count(host, ":") == 1 {
		problems.Errorf("amqp.host", "must be a host name alone; the port, TLS and the login have settings of their own")
	}

	var tlsErr, loginErr error
	b.tls, tlsErr = parseTLS(c, tlsPrefix)
	switch enabled := c.Settings.Bool("amqp.tls.enabled"); {
	case !enabled && b.tls != nil:
		problems.Errorf("amqp.tls.enabled", "is false, though there are settings under %s; set it to true, or remove them", tlsPrefix)
	case enabled && b.tls == nil:
		b.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	b.login, loginErr = newLogin(c)
	return b, errors.Join(problems.Hand("", c.Warn), tlsErr, loginErr)
}

// parseTLS returns nil when there are no settings under prefix.
func parseTLS(c connector.Config, prefix string) (*tls.Config, error) {
	config, problems := tlsconf.ParseUnder(c.Prefixed, prefix)
	return config, problems.Hand("", c.Warn)
}

// classify marks a failure as temporary, unless the config caused it. Some of the library's errors can be
// recognized only by their text.
func (b *broker) classify(err error) error {
	var advice string
	switch text := err.Error(); {
	case strings.Contains(text, "auth failed with code 0x1"):
		advice = "the login is refused; check the user and the password, the certificate, or the token's client and " + tokenMechanismSetting
	case strings.Contains(text, "no supported auth mechanism"), strings.Contains(text, "unexpected protocol header"):
		advice = "the broker wants another kind of login; check amqp.auth.enabled, amqp.auth.username and " + mechanismSetting + ", or for a token " + tokenMechanismSetting
	case tlsconf.Refused(err):
		advice = "check the stores under " + tlsPrefix
	case errors.Is(err, errNotAMQP), errors.As(err, new(tls.RecordHeaderError)), strings.Contains(text, "unexpected protocol"):
		advice = "check amqp.port and amqp.tls.enabled"
	default:
		advice = b.advise(conditionOf(err), text)
	}
	if advice == "" {
		return b.outage(err)
	}
	return fmt.Errorf("broker %s: %w; %s", b.address, err, advice)
}

// outage marks a failure as temporary.
func (b *broker) outage(err error) error {
	return &connector.TemporaryError{Err: fmt.Errorf("broker %s: %w", b.address, err)}
}

// conditionOf returns the condition of the AMQP error that err wraps, or "" if it wraps none.
func conditionOf(err error) amqp.ErrCond {
	if remote, ok := errors.AsType[*amqp.Error](err); ok {
		return remote.Condition
	}
	return ""
}
