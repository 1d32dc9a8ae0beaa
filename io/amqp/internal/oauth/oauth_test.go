package oauth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/settings"
	"github.com/ferrule-connect/ferrule/internal/standin/tokenserver"
)

const secret = "hunter2 +/:&="

type props = map[string]string

func parse(t *testing.T, url string, more ...props) abi.Settings {
	t.Helper()
	raw := props{endpoint: url, clientID: "app:1", clientSecret: secret}
	for _, p := range more {
		maps.Copy(raw, p)
	}
	s, problems := settings.Parse(Settings, raw)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return s
}

func client(t *testing.T, url string, more ...props) *Client {
	t.Helper()
	c, err := New(parse(t, url, more...), nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/token"
}

func standIn(t *testing.T, c tokenserver.Client) *tokenserver.Server {
	t.Helper()
	s, err := tokenserver.New(tokenserver.Options{
		Clients: map[string]tokenserver.Client{"app:1": c}, Lifetime: time.Minute, Claims: map[string]any{"aud": "broker"},
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// expect checks the outcome of a request, which is "ok", "passing" or "fatal".
func expect(t *testing.T, c *Client, want, text string) {
	t.Helper()
	_, _, err := c.Token(t.Context())
	got := "fatal"
	if err == nil {
		got = "ok"
	} else if errors.As(err, new(*connector.TemporaryError)) {
		got = "passing"
	}
	if message := fmt.Sprint(err); got != want || !strings.Contains(message, text) || strings.Contains(message, "hunter2") {
		t.Errorf("got %s: %v; want %s: %s", got, err, want, text)
	}
}

func TestSecretMethods(t *testing.T) {
	for name, other := range map[string]string{secretBasic: secretPost, secretPost: secretBasic} {
		server := standIn(t, tokenserver.Client{Method: name, Secret: secret})
		url := serve(t, server)
		c := client(t, url, props{method: name, scope: "read  write"})
		token, expiry, err := c.Token(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		block, _ := pem.Decode(server.PublicKeyPEM())
		key, _ := x509.ParsePKIXPublicKey(block.Bytes)
		parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
		if err != nil {
			t.Fatal(err)
		}
		var claims map[string]any
		err = parsed.Claims(key, &claims)
		if err != nil || claims["scope"] != "read write" || claims["aud"] != "broker" || claims["sub"] != "app:1" || claims["exp"] != float64(expiry.Unix()) {
			t.Errorf("%s: got %v, %v, to expire at %d", name, claims, err, expiry.Unix())
		}
		if again, _, _ := c.Token(t.Context()); again == token || server.Issued() != 2 {
			t.Errorf("%s: the second token is not fresh", name)
		}
		expect(t, client(t, url, props{method: name, clientSecret: "hunter2"}), "fatal", "HTTP 401 invalid_client; check "+clientID+", "+clientSecret)
		expect(t, client(t, url, props{method: name, clientID: "stranger"}), "fatal", "HTTP 401")
		expect(t, client(t, url, props{method: other}), "fatal", method)
	}
}

func answering(t *testing.T, status int, body string) *Client {
	return client(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Location", "/moved")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))+"?key=hunter2")
}

func TestExpiry(t *testing.T) {
	const hour = 3600
	now := time.Now().Unix()
	token := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".x"
	}
	expiring := token(fmt.Sprintf(`{"exp":%d}`, now+2*hour))
	for _, c := range []struct {
		token           string
		expiresIn, want int64
	}{
		{"opaque", 0, 0}, {"opaque", hour, hour}, {"a.!.c", hour, hour}, {token(`{}`), 0, 0}, {token(`{"exp":"soon"}`), hour, hour},
		{expiring, 0, 2 * hour}, {expiring, hour, hour}, {expiring, 3 * hour, 2 * hour},
	} {
		_, got, err := answering(t, 200, fmt.Sprintf(`{"access_token":%q,"expires_in":%d}`, c.token, c.expiresIn)).Token(t.Context())
		if err != nil || got.IsZero() != (c.want == 0) || c.want != 0 && (got.Unix()-now)/hour != c.want/hour {
			t.Errorf("%v: got %v, %v", c, got, err)
		}
	}
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		status           int
		body, want, text string
	}{
		{400, `{"error":"invalid_scope","error_description":"hunter2"}`, "fatal", "HTTP 400 invalid_scope; check"},
		{403, `{"error":"hunter2"}`, "fatal", "HTTP 403; check"},
		{200, `{"error":"access_denied"}`, "fatal", "access_denied"},
		{404, "hunter2", "fatal", endpoint},
		{307, "", "fatal", "HTTP 307; " + endpoint},
		{400, `{"error":"temporarily_unavailable"}`, "passing", "temporarily_unavailable"},
		{429, "", "passing", "HTTP 429"},
		{503, "hunter2", "passing", "HTTP 503"},
		{200, "<html>hunter2", "passing", "no usable token"},
		{200, `{"access_token":"a\u0000b"}`, "passing", "no usable token"},
		{0, "", "passing", "token server http://127.0.0.1:"},
	} {
		expect(t, answering(t, c.status, c.body), c.want, c.text)
	}
}

func TestHangingServer(t *testing.T) {
	c := client(t, serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})))
	ctx, stop := context.WithCancel(t.Context())
	stop()
	if _, _, err := c.Token(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	c.http.Timeout /= 1000
	expect(t, c, "passing", "token server")
}

func TestPrivateCA(t *testing.T) {
	server := httptest.NewUnstartedServer(standIn(t, tokenserver.Client{Method: secretBasic, Secret: secret}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	expect(t, client(t, server.URL), "fatal", "trusted certificates")
	c, err := New(parse(t, server.URL), server.Client().Transport.(*http.Transport).TLSClientConfig)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, c, "ok", "")
}

func TestAServerThatWantsAClientCertificateIsNoOutage(t *testing.T) {
	server := httptest.NewUnstartedServer(standIn(t, tokenserver.Client{}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}
	server.StartTLS()
	defer server.Close()
	c, err := New(parse(t, server.URL), server.Client().Transport.(*http.Transport).TLSClientConfig)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, c, "fatal", "the client's own")
}
