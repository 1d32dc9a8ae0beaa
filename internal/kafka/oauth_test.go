package kafka

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const clientSecret = "hunter2+/="

// issuer stands in for a token endpoint that knows one client.
func issuer(token func(*http.Request) string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "alice" || secret != clientSecret || r.FormValue("grant_type") != "client_credentials" {
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, secret)
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token":%q,"expires_in":1000}`, token(r))
	}
}

func bearerProps(url, options string) props {
	return props{
		securityProtocol: "SASL_PLAINTEXT", saslMechanism: "OAUTHBEARER", tokenURL: url,
		jaasConfig: "OAuthBearerLoginModule required " + options + ";",
	}
}

const goodClient = `clientId="alice" clientSecret="` + clientSecret + `"`

// firstMessage returns what the client would first say to a broker.
func firstMessage(t *testing.T, p props) (string, error) {
	t.Helper()
	r := reader{values: under("", p), ofWorker: true}
	mechanism := r.mechanism()
	expect(t, r.problems)
	_, message, err := mechanism.Authenticate(deadline(t), "")
	return strings.ReplaceAll(string(message), "\x01", "|"), err
}

func TestTokenSources(t *testing.T) {
	server := httptest.NewTLSServer(issuer(func(r *http.Request) string { return "for-" + r.FormValue("scope") + r.FormValue("audience") }))
	defer server.Close()
	_, certificate := loopbackCertificate()
	trust := fmt.Sprintf("ssl.truststore.certificates=%q ", certificate)
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("filed\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, p := range map[string]props{
		"for-read|cluster=7": bearerProps(server.URL, trust+goodClient+` scope="read" extension_cluster="7"`),
		"for-write": merge(bearerProps(server.URL, trust+`clientId="overruled"`),
			props{oauthClientID: "alice", oauthClientSecret: clientSecret, oauthScope: "write"}),
		"for-kafka": bearerProps("", fmt.Sprintf(
			`oauth.%s oauth.token.endpoint.uri=%q oauth.client.id=alice oauth.client.secret=%q oauth.audience=kafka`,
			trust, server.URL, clientSecret)),
		"filed": bearerProps("file://"+file, ""),
		"fixed": bearerProps("", `oauth.access.token="fixed"`),
	} {
		if got, err := firstMessage(t, p); err != nil || got != "n,,|auth=Bearer "+want+"||" {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
	}
}

func TestAConnectorNamesOnlyTokenFilesThatTheWorkerLists(t *testing.T) {
	worker, problems := ParseWorker(merge(bearerProps("file:///own", ""), props{bootstrapServers: unused, tokenFilesSetting: "/a, /b"}))
	expect(t, problems)
	for path, listed := range map[string]bool{"/b": true, "/own": false, "/b/../c": false} {
		for setting, p := range map[string]props{
			tokenURL: bearerProps("file://"+path, ""), jaasConfig: bearerProps("", fmt.Sprintf("oauth.access.token.location=%q", path)),
		} {
			overrides := props{}
			for name, text := range p {
				overrides["producer.override."+name] = text
			}
			_, overriding := worker.Client(Producer, nil, overrides)
			_, alone := Parse(Producer, merge(p, props{bootstrapServers: unused}), worker.TokenFiles()...)
			if listed {
				expect(t, append(overriding, alone...))
			} else {
				expect(t, append(overriding, alone...), "producer.override."+setting+": a connector may not send", setting+": a connector may not send")
			}
		}
	}
}

func TestTokenEndpointRefusalOrOutage(t *testing.T) {
	for _, c := range []struct {
		status  int
		code    string
		refused bool
	}{
		{401, "invalid_client", true}, {400, "invalid_scope", true}, {403, "hunter2", true},
		{400, "temporarily_unavailable", false}, {429, "", false}, {503, "", false}, {307, "", false},
	} {
		var calls atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = fmt.Fprintf(w, `{"error":%q,"error_description":"hunter2"}`, c.code)
		}))
		_, err := firstMessage(t, bearerProps(server.URL, goodClient))
		server.Close()
		if err == nil || Refused(err) != c.refused || strings.Contains(err.Error(), "hunter2") || calls.Load() != 1 {
			t.Errorf("%v: got %v after %d calls", c, err, calls.Load())
		}
	}
}

// A real broker checks tokens in TestRealSecurity. This one takes any.
func TestRecordsWaitOutATokenOutage(t *testing.T) {
	fake, cluster := fakeKafka(t)
	answer(fake, kmsg.SASLHandshake, func(*kmsg.SASLHandshakeResponse) {})
	answer(fake, kmsg.SASLAuthenticate, func(*kmsg.SASLAuthenticateResponse) {})
	// Every login needs a new token, and only every eighth call gives one, so
	// each connection that the producer opens meets the outage.
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1)%8 != 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"t"}`)
	}))
	defer server.Close()

	ctx, refuse := context.WithCancelCause(deadline(t))
	p := merge(cluster, bearerProps(server.URL, goodClient), props{"retry.backoff.max.ms": "5"})
	if err := work(ctx, t, Producer, p, watchRefusals(refuse), kgo.MetadataMinAge(10*time.Millisecond)); err != nil {
		t.Errorf("got %v, for the cause %v", err, context.Cause(ctx))
	}
}
