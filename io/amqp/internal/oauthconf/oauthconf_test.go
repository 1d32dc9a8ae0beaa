package oauthconf

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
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
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/failure"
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

func client(t *testing.T, url string, more ...props) *oauth.Client {
	t.Helper()
	c, err := NewClient(parse(t, url, more...), nil)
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

// expect checks the outcome of a request, which is "ok", "temporary" or "fatal".
func expect(t *testing.T, c *oauth.Client, want, text string) {
	t.Helper()
	_, err := c.Token(t.Context())
	got := "fatal"
	if err == nil {
		got = "ok"
	} else if failure.IsTemporary(err) {
		got = "temporary"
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
		token, err := c.Token(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		block, _ := pem.Decode(server.PublicKeyPEM())
		key, _ := x509.ParsePKIXPublicKey(block.Bytes)
		parsed, err := jwt.ParseSigned(token.Value, []jose.SignatureAlgorithm{jose.RS256})
		if err != nil {
			t.Fatal(err)
		}
		expiry := token.EarliestExpiry()
		var claims map[string]any
		err = parsed.Claims(key, &claims)
		if err != nil || claims["scope"] != "read write" || claims["aud"] != "broker" || claims["sub"] != "app:1" || claims["exp"] != float64(expiry.Unix()) {
			t.Errorf("%s: got %v, %v, to expire at %d", name, claims, err, expiry.Unix())
		}
		if again, _ := c.Token(t.Context()); again.Value == token.Value || server.Issued() != 2 {
			t.Errorf("%s: the second token is not fresh", name)
		}
		expect(t, client(t, url, props{method: name, clientSecret: "hunter2"}), "fatal", "HTTP 401 invalid_client; check "+clientID+", "+clientSecret)
		expect(t, client(t, url, props{method: name, clientID: "stranger"}), "fatal", "HTTP 401")
		expect(t, client(t, url, props{method: other}), "fatal", method)
	}
}

func TestErrorsNameTheSettings(t *testing.T) {
	expect(t, client(t, serve(t, http.NotFoundHandler())), "fatal", "HTTP 404; "+endpoint)
	empty := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	expect(t, client(t, serve(t, empty)), "temporary", "no usable token; if this continues, check "+endpoint)
}

func TestPrivateCA(t *testing.T) {
	server := httptest.NewUnstartedServer(standIn(t, tokenserver.Client{Method: secretBasic, Secret: secret}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	expect(t, client(t, server.URL), "fatal", "trusted certificates")
	c, err := NewClient(parse(t, server.URL), server.Client().Transport.(*http.Transport).TLSClientConfig)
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
	c, err := NewClient(parse(t, server.URL), server.Client().Transport.(*http.Transport).TLSClientConfig)
	if err != nil {
		t.Fatal(err)
	}
	expect(t, c, "fatal", "the client certificate")
}
