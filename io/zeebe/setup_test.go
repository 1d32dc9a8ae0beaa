package zeebe

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/settings"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/certtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// classes are those from which the tests make their sinks and sources, as one worker would.
var (
	classes     = Connectors()
	zeebeSink   = classes[0]
	zeebeSource = classes[1]
)

type props = map[string]string

// private stands for what no error may show: a secret, or a record's content.
const private = "s3cr3t"

func configOf(t testing.TB, class connector.Class, layers ...props) connector.Config {
	t.Helper()
	raw := props{}
	for _, layer := range layers {
		maps.Copy(raw, layer)
	}
	typed, problems := settings.Parse(class.Settings, raw)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return connector.Config{Name: "test", Settings: typed, Warn: func(string, string) {}, MaxDepth: 16}
}

func configure(t testing.TB, layers ...props) (connector.Sink, error) {
	t.Helper()
	return zeebeSink.NewSink(configOf(t, zeebeSink, layers...))
}

func mustConfigureSource(t testing.TB, layers ...props) *source {
	t.Helper()
	s, err := zeebeSource.NewSource(configOf(t, zeebeSource, layers...))
	if err != nil {
		t.Fatal(err)
	}
	return s.(*source)
}

func mustConfigure(t testing.TB, layers ...props) *sink {
	t.Helper()
	s, err := configure(t, layers...)
	if err != nil {
		t.Fatal(err)
	}
	return s.(*sink)
}

// result is what a mapper hands over: names and values in turn.
func result(fields ...any) *connector.Record {
	var entries []abi.Value
	for _, field := range fields {
		if text, ok := field.(string); ok {
			field = abi.String(text)
		}
		entries = append(entries, field.(abi.Value))
	}
	r := &connector.Record{Origin: connector.Position{Topic: "orders", Partition: 3, Offset: 1842}}
	r.Topic, r.Value.Value = "renamed", abi.Map(entries...)
	return r
}

func order() *connector.Record {
	return result("name", "paid", "correlationKey", "k1", "variables", abi.Map(abi.String("card"), abi.String(private)))
}

func standIn(t testing.TB, o gateway.Options) string {
	t.Helper()
	return startStandIn(t, o).Addr()
}

func startStandIn(t testing.TB, o gateway.Options) *gateway.Server {
	t.Helper()
	server, err := gateway.Start("127.0.0.1:0", o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// A publisher is an open writer, with a message for it.
type publisher struct {
	connector.Writer
	t     testing.TB
	sink  *sink
	batch []connector.Message
}

// connect opens a writer to addr: in plaintext and with a generous timeout, unless the layers say otherwise.
func connect(t testing.TB, addr string, layers ...props) *publisher {
	t.Helper()
	base := props{gatewayAddress: addr, plaintext: "true", requestTimeout: "60000"}
	s := mustConfigure(t, append([]props{base}, layers...)...)
	w, err := s.Open(connector.Task{Log: hclog.NewNullLogger()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	m, err := s.Prepare(order())
	if err != nil {
		t.Fatal(err)
	}
	return &publisher{Writer: w, t: t, sink: s, batch: []connector.Message{m}}
}

func (c *publisher) write() error { return c.Write(c.t.Context(), c.batch) }

// retry writes until an outage is over, as the host would.
func (c *publisher) retry() error {
	retry, giveUp := time.NewTicker(10*time.Millisecond), time.After(30*time.Second)
	defer retry.Stop()
	for {
		err := c.write()
		if class(err) != "temporary" {
			return err
		}
		select {
		case <-retry.C:
		case <-giveUp:
			return err
		}
	}
}

func class(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.As(err, new(*connector.RecordError)):
		return "record"
	case errors.As(err, new(*connector.TemporaryError)):
		return "temporary"
	default:
		return "fatal"
	}
}

func expect(t testing.TB, err error, wantClass, wantText string) {
	t.Helper()
	if class(err) != wantClass || err != nil && !strings.Contains(err.Error(), wantText) {
		t.Errorf("got %s: %v\nwant %s with %q", class(err), err, wantClass, wantText)
	}
	if err != nil && strings.Contains(err.Error(), private) {
		t.Errorf("the error shows private text: %v", err)
	}
}

// An identity is a self-signed certificate, in memory and in files.
type identity struct {
	certificates      []tls.Certificate
	pool              *x509.CertPool
	certFile, keyFile string
}

func newIdentity(t *testing.T, ip string) identity {
	t.Helper()
	party, dir := certtest.Issue(ip, nil), t.TempDir()
	id := identity{
		certificates: []tls.Certificate{{Certificate: [][]byte{party.Cert.Raw}, PrivateKey: party.Key}},
		pool:         x509.NewCertPool(), certFile: filepath.Join(dir, "cert.pem"), keyFile: filepath.Join(dir, "key.pem"),
	}
	id.pool.AddCert(party.Cert)
	if err := errors.Join(os.WriteFile(id.certFile, []byte(party.PEM()), 0o600), os.WriteFile(id.keyFile, []byte(party.KeyPEM()), 0o600)); err != nil {
		t.Fatal(err)
	}
	return id
}
