package kafka

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Limits that franz-go sets, and units in which Kafka's settings count.
const (
	minute         = 60_000 // in milliseconds
	mebibyte       = 1 << 20
	maxWireBytes   = 1 << 30
	usualWireBytes = 100 * mebibyte // a broker's default socket.request.max.bytes
	maxClientID    = 240            // leaves room for the task's number
)

// Config is the checked settings of one kind of Kafka client. If they had an
// error, a client that is made from it connects to nothing.
type Config struct {
	Brokers          []string // bootstrap.servers, each as host:port
	AutoCreateTopics bool     // whether the client asks brokers to create missing topics
	MaxRequestSize   int      // a producer's max.request.size

	// The rest is for consumers.
	Group               string      // group.id
	MaxPollRecords      int         // the most records to take in one poll
	FetchMaxBytes       int32       // fetch.max.bytes
	FetchPartitionBytes int32       // max.partition.fetch.bytes
	ReadCommitted       bool        // whether isolation.level is read_committed
	Reset               OffsetReset // auto.offset.reset
	ServerAssigns       bool        // whether group.protocol is consumer

	id, instanceID string
	fingerprint    fingerprint
	compression    []kgo.CompressionCodec
	opts           []kgo.Opt
}

func (c *Config) add(opts ...kgo.Opt) {
	c.opts = append(c.opts, opts...)
}

func (r *reader) client(role Role) *Config {
	c := &Config{Brokers: r.brokers(), id: r.text("client.id"), fingerprint: r.values.fingerprint(role)}
	if c.id == "" {
		c.id = "ferrule-" + string(role)
	}
	// It holds the connector's name, and only labels the client in logs and quotas.
	c.id = strings.ToValidUTF8(c.id[:min(len(c.id), maxClientID)], "")

	r.connection(c, role)
	r.security(c)
	switch role {
	case Consumer:
		r.consumer(c)
	case Producer:
		r.producer(c)
	case Admin:
		if r.text("retries") != "" {
			c.add(kgo.RequestRetries(int(r.number("retries", 0, 0, math.MaxInt32))))
		}
	}
	r.warnOfRest(withoutEffect(role))

	if r.problems.Err() == nil {
		if err := kgo.ValidateOpts(slices.Concat(c.options(Owner{}), c.MemberOptions(0))...); err != nil {
			r.problems.Errorf("", "%s settings: %v", role, err)
		}
	}
	if err := r.problems.Err(); err != nil {
		c.fingerprint = fingerprint{}
		// Half-read settings could, say, send a password without TLS.
		c.opts = []kgo.Opt{kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
			return nil, refusalError{fmt.Errorf("invalid settings: %w", err)}
		})}
	}
	return c
}

func (r *reader) brokers() []string {
	servers := r.list(bootstrapServers)
	if len(servers) == 0 {
		r.errorf(bootstrapServers, "is required: list one or more brokers as host:port")
	}
	for i, server := range servers {
		// Java's clients pass over a listener's name, as in SASL_SSL://host:9092.
		if _, addr, ok := strings.Cut(server, "://"); ok {
			servers[i] = addr
		}
		host, port, _ := net.SplitHostPort(servers[i])
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
			r.errorf(bootstrapServers, "entry %d is not host:port", i+1)
		}
	}
	return servers
}

func (r *reader) requestTimeout() time.Duration {
	return r.millis("request.timeout.ms", 30_000, 100, 15*minute)
}

// connection reads the settings that every role has.
func (r *reader) connection(c *Config, role Role) {
	idle := 15 * time.Minute // the longest that franz-go allows stands in for -1, "never"
	if r.text("connections.max.idle.ms") != "-1" {
		idle = r.millis("connections.max.idle.ms", 9*minute, 100, 15*minute)
	}
	metadataAge := r.millis("metadata.max.age.ms", 5*minute, 10, 60*minute)
	c.add(
		kgo.ConnIdleTimeout(idle),
		kgo.DialTimeout(r.millis("socket.connection.setup.timeout.ms", 10_000, 100, math.MaxInt32)),
		kgo.RequestTimeoutOverhead(r.requestTimeout()),
		kgo.MetadataMaxAge(metadataAge),
		kgo.MetadataMinAge(min(metadataAge, time.Second)),
		kgo.RetryBackoffFn(backoff(
			r.millis("retry.backoff.ms", 100, 1, math.MaxInt32),
			r.millis("retry.backoff.max.ms", 1000, 1, math.MaxInt32))),
		// A broker that is restarting, or a proxy before it, also hangs up at once.
		kgo.AlwaysRetryEOF(),
	)
	if r.text("default.api.timeout.ms") != "" {
		c.add(kgo.RetryTimeout(r.millis("default.api.timeout.ms", minute, 1, math.MaxInt32)))
	}
	if !r.boolean("enable.metrics.push", role != Admin) {
		c.add(kgo.DisableClientMetrics())
	}
}

// backoff doubles the wait at each failure, give or take a fifth, up to limit.
func backoff(first, limit time.Duration) func(failures int) time.Duration {
	return func(failures int) time.Duration {
		wait := math.Ldexp(float64(first), max(failures-1, 0)) * (0.8 + 0.4*rand.Float64())
		return time.Duration(min(wait, float64(limit)))
	}
}
