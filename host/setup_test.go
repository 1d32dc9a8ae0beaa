package host_test

import (
	"bytes"
	"context"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/standin/broker"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/io/file"
	"github.com/ferrule-connect/ferrule/io/http"
	"github.com/ferrule-connect/ferrule/io/kafka"
	"github.com/ferrule-connect/ferrule/io/zeebe"
)

func TestMain(m *testing.M) {
	// The clock behind the timeout of topics.regex ends by itself, but later than goleak waits.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

// with returns config plus settings of the form name=value.
func with(config map[string]string, settings ...string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, config)
	for _, s := range settings {
		name, value, _ := strings.Cut(s, "=")
		all[name] = value
	}
	return all
}

// A logBook is a log that tests can wait on.
type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = bytes.Buffer{}
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// A site is a plugin folder, stand-ins for Kafka and Zeebe, and the workers between them.
type site struct {
	*kafkatest.Cluster
	t       testing.TB
	broker  *broker.Broker
	plugins string
	log     logBook
	worker  map[string]string
	classes []connector.Class

	zeebe    *gateway.Server
	mu       sync.Mutex
	accepted []gateway.Message
	requests int
}

func newSite(t testing.TB) *site {
	s := &site{t: t, plugins: t.TempDir(), classes: []connector.Class{zeebe.Connector(), kafka.Connector(), file.SourceConnector(), file.SinkConnector()}}
	s.classes = append(s.classes, http.Connectors()...)
	s.worker = with(nil, "bootstrap.servers=127.0.0.1:1", "plugin.path="+s.plugins, "plugin.cache.dir="+guesttest.CacheDir(),
		"listeners=", "state.dir="+t.TempDir(), "offset.flush.interval.ms=20", "consumer.heartbeat.interval.ms=100", "consumer.fetch.max.wait.ms=100",
		"value.converter=JsonConverter", "value.converter.schemas.enable=false")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.log.String())
		}
	})
	return s
}

// startServices starts Kafka with the topic "in", and a gateway that asks intercept, if there is one, about each request.
func (s *site) startServices(partitions int32, intercept func(context.Context, gateway.Message) error) *site {
	var err error
	s.broker, err = broker.Start("127.0.0.1:0", "")
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(s.broker.Close)
	s.Cluster, s.worker["bootstrap.servers"] = kafkatest.Connect(s.t, s.broker.Addr()), s.broker.Addr()
	s.CreateTopic("in", partitions)

	s.zeebe, err = gateway.Start("127.0.0.1:0", gateway.Options{
		Intercept: func(ctx context.Context, m gateway.Message) error {
			s.mu.Lock()
			s.requests++
			s.mu.Unlock()
			if intercept == nil {
				return nil
			}
			return intercept(ctx, m)
		},
		Accepted: func(m gateway.Message) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.accepted = append(s.accepted, m)
		},
	})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(s.zeebe.Close)
	return s
}

// sink returns a Zeebe sink's config. Its messages are named and correlated by the field k.
func (s *site) sink(settings ...string) map[string]string {
	address := "127.0.0.1:1"
	if s.zeebe != nil {
		address = s.zeebe.Addr()
	}
	return with(with(nil, "name=c", "connector.class=ZeebeSink", "topics=in", "message.path.messageName=k", "message.path.correlationKey=k",
		"zeebe.client.gateway.address="+address, "zeebe.client.security.plaintext=true", "zeebe.client.requestTimeout=60000"), settings...)
}

func (s *site) newWorker() *host.Worker {
	s.t.Helper()
	w, problems := host.New(s.t.Context(), host.Options{
		Config: s.worker, Classes: s.classes, Log: hclog.New(&hclog.LoggerOptions{Output: &s.log}),
	})
	if len(problems) > 0 {
		s.t.Fatal(problems)
	}
	return w
}

// A process is a worker that runs.
type process struct {
	cancel context.CancelFunc
	wait   func() error
}

func (p process) stop() error {
	p.cancel()
	return p.wait()
}

func (s *site) run(connectors ...map[string]string) process {
	s.t.Helper()
	w, result := s.newWorker(), make(chan error, 1)
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*kafkatest.Timeout)
	go func() { result <- w.Run(ctx, connectors...) }()
	p := process{cancel, sync.OnceValue(func() error { return <-result })}
	s.t.Cleanup(func() { _ = p.stop() })
	return p
}

// messages waits until the gateway has accepted n or more.
func (s *site) messages(n int) (accepted []gateway.Message) {
	s.t.Helper()
	kafkatest.Eventually(s.t, "the gateway has its messages", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		accepted = s.accepted
		return len(accepted) >= n
	})
	return accepted
}

func (s *site) awaitLog(text string) {
	s.t.Helper()
	kafkatest.Eventually(s.t, "the log says "+text, func() bool { return strings.Contains(s.log.String(), text) })
}

func (s *site) try(w *host.Worker, config map[string]string, envelope bool, lines ...string) []string {
	s.t.Helper()
	var out bytes.Buffer
	in := strings.NewReader(strings.Join(lines, "\n"))
	if _, err := w.Try(s.t.Context(), config, host.TryOptions{In: in, Envelope: envelope, Out: &out}); err != nil {
		s.t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(out.String()), "\n")
}

func ids(messages []gateway.Message) string {
	var all []string
	for _, m := range messages {
		all = append(all, m.MessageID)
	}
	return strings.Join(all, " ")
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}
