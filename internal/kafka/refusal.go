package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
)

// A refusalError marks an error of this package's own as one that waiting will not cure.
type refusalError struct{ error }

var brokerRefusals = []error{
	kerr.SaslAuthenticationFailed,
	kerr.UnsupportedSaslMechanism,
	kerr.IllegalSaslState, // the listener takes no SASL at all
	kerr.TopicAuthorizationFailed,
	kerr.GroupAuthorizationFailed,
	kerr.ClusterAuthorizationFailed,
	kerr.TransactionalIDAuthorizationFailed,
}

// Refused reports whether err is one that waiting will not cure: credentials,
// a certificate or an access that one side turned down. It is false for an
// outage, of a broker or of a token endpoint.
func Refused(err error) bool {
	if errors.As(err, new(refusalError)) || tlsconf.Refused(err) {
		return true
	}
	return slices.ContainsFunc(brokerRefusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// WatchRefusals returns an option that calls report whenever a connection
// fails in a way that is [Refused]. franz-go may retry those for ever, while a
// poll just waits. Refused access to a topic, a group or the cluster is not a
// connection's failure: it comes back from the poll, write or request.
//
// report runs on the client's goroutines, several at once and at every
// attempt. It must not block or close the client.
func WatchRefusals(report func(error)) kgo.Opt {
	return WatchConnections(func(err error) {
		if Refused(err) {
			report(err)
		}
	})
}

// WatchConnections is [WatchRefusals] for every failure to connect.
func WatchConnections(report func(error)) kgo.Opt {
	return kgo.WithHooks(connectHook(report))
}

type connectHook func(error)

// OnBrokerConnect is told the outcome of the dial, the TLS handshake, the first request and the login together.
func (report connectHook) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		report(fmt.Errorf("connecting to Kafka at %s: %w", net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))), err))
	}
}
