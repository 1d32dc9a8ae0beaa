package oauth

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/standin/tokenserver"
)

// secret must never appear in an error.
const secret = "hunter2"

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/token"
}

// handlerTransport calls a handler without a socket, so that a test can use synctest's clock.
type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	h(w, req)
	return w.Result(), req.Context().Err()
}

func inProcessClient(handler handlerTransport) *Client {
	c := NewClient(Config{TokenURL: "http://127.0.0.1:1"})
	c.http.Transport = handler
	return c
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestSecretStyles(t *testing.T) {
	tokenURL := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		_ = r.ParseForm()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s:%s %s"}`, user, password, r.PostForm.Encode())
	})
	for style, want := range map[SecretStyle]string{
		SecretInForm:            ": audience=z&client_id=a%2Bb&client_secret=c%2Fd&grant_type=client_credentials&scope=x+y",
		SecretInHeader:          "a%2Bb:c%2Fd audience=z&grant_type=client_credentials&scope=x+y",
		SecretInHeaderUnencoded: "a+b:c/d audience=z&grant_type=client_credentials&scope=x+y",
	} {
		c := NewClient(Config{TokenURL: tokenURL, ClientID: "a+b", Secret: "c/d", SecretStyle: style, Scope: "x  y", Audience: "z"})
		if token, err := c.Token(t.Context()); err != nil || token.Value != want {
			t.Errorf("style %d: the server got %q, %v; want %q", style, token.Value, err, want)
		}
	}
}

func TestFailures(t *testing.T) {
	advice := map[Cause]string{Unavailable: "wait", NoToken: "no token", WrongEndpoint: "wrong URL", ClientRefused: "wrong client"}
	for _, row := range []struct {
		status    int // zero closes the connection
		body      string
		temporary bool
		text      string
	}{
		{401, `{"error":"invalid_client","error_description":"hunter2"}`, false, "HTTP 401 invalid_client; wrong client"},
		{400, `{"error":"invalid_scope","error_description":"hunter2"}`, false, "HTTP 400 invalid_scope; wrong client"},
		{400, `{"error":"hunter2"}`, false, "HTTP 400; wrong client"},
		{403, `{"error":"hunter2"}`, false, "HTTP 403; wrong client"},
		{200, `{"error":"access_denied"}`, false, "HTTP 200 access_denied; wrong client"},
		{404, secret, false, "HTTP 404; wrong URL"},
		{307, "", false, "HTTP 307; wrong URL"},
		{400, `{"error":"temporarily_unavailable"}`, true, "HTTP 400 temporarily_unavailable; wait"},
		{408, "", true, "HTTP 408; wait"},
		{429, secret, true, "HTTP 429; wait"},
		{503, secret, true, "HTTP 503; wait"},
		{200, "<html>hunter2", true, "no usable token; no token"},
		{200, `{"access_token":"a\nb"}`, true, "no usable token; no token"},
		{200, `{"access_token":"a\u0000b"}`, true, "no usable token; no token"},
		{0, "", true, "; wait"},
	} {
		tokenURL := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if row.status == 0 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", "/moved")
			w.WriteHeader(row.status)
			fmt.Fprint(w, row.body)
		})
		withSecrets := strings.Replace(tokenURL, "://", "://me:hunter2@", 1) + "?key=hunter2"
		_, err := NewClient(Config{TokenURL: withSecrets, Advice: advice}).Token(t.Context())
		text := fmt.Sprint(err)
		if failure.IsTemporary(err) != row.temporary || strings.Contains(text, secret) ||
			!strings.HasPrefix(text, "token server "+tokenURL+": ") || !strings.HasSuffix(text, row.text) {
			t.Errorf("%+v: got %#v", row, text)
		}
	}
}

func TestHangingServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := inProcessClient(hang)
		start := time.Now()
		if _, err := c.Token(t.Context()); !failure.IsTemporary(err) || time.Since(start) != 10*time.Second {
			t.Errorf("got %v after %v, want a temporary error after 10 s", err, time.Since(start))
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := c.Token(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the request to be cancelled", err)
		}
	})
}

func TestEarliestExpiry(t *testing.T) {
	withClaims := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".x"
	}
	var unknown time.Time
	early, claimed, late := time.Unix(1000, 0), time.Unix(2000, 0), time.Unix(3000, 0)
	expiring := withClaims(`{"exp":2000}`)
	for _, row := range []struct {
		value        string
		expiry, want time.Time
	}{
		{"opaque", unknown, unknown},
		{"opaque", early, early},
		{"a.!.c", early, early},
		{withClaims(`{}`), unknown, unknown},
		{withClaims(`{"exp":"soon"}`), early, early},
		{expiring, unknown, claimed},
		{expiring, early, early},
		{expiring, late, claimed},
	} {
		if got := (Token{Value: row.value, Expiry: row.expiry}).EarliestExpiry(); !got.Equal(row.want) {
			t.Errorf("%v: got %v", row, got)
		}
	}
}

func TestAssertionCannotBeReplayedOrUsedLate(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	if err != nil {
		t.Fatal(err)
	}
	server, err := tokenserver.New(tokenserver.Options{Clients: map[string]tokenserver.Client{
		"app": {Method: tokenserver.PrivateKeyJWT, Key: key.Public(), Algorithm: "ES256"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	tokenURL := serve(t, server.ServeHTTP)
	assertion := Assertion{Signer: signer, Lifetime: 5 * time.Minute, JWTID: true}
	for age, statuses := range map[time.Duration][]int{0: {200, 401}, time.Hour: {401}} {
		signed, err := assertion.sign("app", tokenURL, time.Now().Add(-age))
		if err != nil {
			t.Fatal(err)
		}
		form := url.Values{"grant_type": {"client_credentials"}, "client_assertion_type": {assertionType}, "client_assertion": {signed}}
		for _, want := range statuses {
			response, err := http.PostForm(tokenURL, form)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			if response.StatusCode != want {
				t.Errorf("signed %v ago: got status %d, want %d", age, response.StatusCode, want)
			}
		}
	}
}
