package kafka

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const topic = "orders"

func passwordProps(mechanism, user, password string) props {
	return props{
		securityProtocol: "SASL_PLAINTEXT", saslMechanism: mechanism,
		jaasConfig: fmt.Sprintf("LoginModule required username=%q password=%q;", user, password),
	}
}

// deadline bounds a wait, so that a test fails rather than hangs.
func deadline(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func fakeKafka(t *testing.T, opts ...kfake.Opt) (*kfake.Cluster, props) {
	t.Helper()
	cluster, err := kfake.NewCluster(append(opts, kfake.NumBrokers(1), kfake.SeedTopics(1, topic))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster, props{bootstrapServers: cluster.ListenAddrs()[0]}
}

// work does the role's job once, with a client of its own, and returns the first error that comes back.
func work(ctx context.Context, t *testing.T, role Role, p props, more ...kgo.Opt) error {
	t.Helper()
	if role == Consumer {
		p, more = merge(p, props{"group.id": t.Name()}), append(more, kgo.ConsumeTopics(topic))
	}
	client := newClient(t, mustParse(t, role, p), 0, more...)
	defer client.Close()
	switch role {
	case Producer:
		return client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: []byte(t.Name())}).FirstErr()
	case Admin:
		topics, err := kadm.NewClient(client).ListTopics(ctx, topic)
		return errors.Join(err, topics.Error())
	}
	for {
		fetches := client.PollFetches(ctx)
		for _, record := range fetches.Records() {
			if string(record.Value) == t.Name() {
				return nil
			}
		}
		if err := fetches.Err(); err != nil {
			return err
		}
	}
}

// expectWork has the consumer read what the producer wrote.
func expectWork(t *testing.T, all ...props) {
	t.Helper()
	for _, role := range []Role{Admin, Producer, Consumer} {
		watch := watchRefusals(func(err error) { t.Errorf("%s was refused: %v", role, err) })
		if err := work(deadline(t), t, role, merge(all...), watch); err != nil {
			t.Fatalf("%s: %v", role, err)
		}
	}
}

// expectRefusal wants the owner of each kind of client to be told.
func expectRefusal(t *testing.T, all ...props) {
	t.Helper()
	for _, role := range roles {
		ctx, refuse := context.WithCancelCause(deadline(t))
		err := work(ctx, t, role, merge(all...), watchRefusals(refuse))
		if cause := context.Cause(ctx); !Refused(cause) {
			t.Errorf("%s: no refusal was reported; its work ended with: %v", role, err)
		} else if role == Consumer {
			t.Log(cause)
		}
	}
}

// loopbackCertificate borrows the certificate for 127.0.0.1 that net/http/httptest has.
func loopbackCertificate() (config *tls.Config, asPEM string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	return &tls.Config{Certificates: server.TLS.Certificates},
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestLoginsOverTLS(t *testing.T) {
	config, certificate := loopbackCertificate()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			_, cluster := fakeKafka(t, kfake.TLS(config), kfake.EnableSASL(), kfake.Superuser(mechanism, "alice", `a"b;c`))
			expectWork(t, cluster, passwordProps(mechanism, "alice", `a"b;c`),
				props{securityProtocol: "sasl_ssl", "ssl.truststore.certificates": certificate})
		})
	}
}

func TestRefusalsAreReported(t *testing.T) {
	config, certificate := loopbackCertificate()
	t.Run("untrusted broker", func(t *testing.T) {
		_, cluster := fakeKafka(t, kfake.TLS(config))
		expectRefusal(t, cluster, props{securityProtocol: "SSL"})
	})
	t.Run("no client certificate", func(t *testing.T) {
		mutual := config.Clone()
		mutual.ClientAuth = tls.RequireAnyClientCert
		_, cluster := fakeKafka(t, kfake.TLS(mutual))
		expectRefusal(t, cluster, props{securityProtocol: "SSL", "ssl.truststore.certificates": certificate})
	})
	t.Run("wrong password", func(t *testing.T) {
		fake, cluster := fakeKafka(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "alice", "right"))
		// Left to itself kfake would hang up, where a real broker answers.
		answer(fake, kmsg.SASLAuthenticate, func(resp *kmsg.SASLAuthenticateResponse) {
			resp.ErrorCode = kerr.SaslAuthenticationFailed.Code
		})
		expectRefusal(t, cluster, passwordProps("PLAIN", "alice", "wrong"))
	})
}

// answer has the fake broker answer every request of one kind with what fill makes of an empty response.
func answer[R kmsg.Response](fake *kfake.Cluster, key kmsg.Key, fill func(R)) {
	fake.ControlKey(key.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		resp := req.ResponseKind().(R)
		fill(resp)
		return resp, nil, true
	})
}

func TestOutageIsNoRefusal(t *testing.T) {
	fake, cluster := fakeKafka(t)
	fake.Close()
	down := work(deadline(t), t, Admin, merge(cluster, props{"retries": "0"}))
	if down == nil {
		t.Fatal("a stopped broker answered")
	}
	for _, err := range []error{nil, down, io.EOF, context.DeadlineExceeded, kerr.NotLeaderForPartition} {
		if Refused(err) {
			t.Errorf("%v counts as a refusal", err)
		}
	}
}

func TestInvalidSettingsConnectToNothing(t *testing.T) {
	_, cluster := fakeKafka(t)
	c, problems := Parse(Admin, merge(cluster, props{securityProtocol: "TLS"}))
	expect(t, problems, "security.protocol: ")
	if err := newClient(t, c, 0).Ping(deadline(t)); !Refused(err) {
		t.Errorf("got %v, want a refusal", err)
	}
}

func watchRefusals(report func(error)) kgo.Opt {
	return kgo.WithHooks(connectHook{Owner{Refused: report}})
}
