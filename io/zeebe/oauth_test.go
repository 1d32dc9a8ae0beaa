package zeebe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
)

func login(url string) props {
	return props{clientID: "a", clientSecret: private, tokenAudience: "zeebe-api", tokenURL: url}
}

func tokenServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// issue hands out tokens that are made of the client's id and a count.
func issue(count *atomic.Int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s-%d","token_type":"Bearer","expires_in":3600}`, r.PostFormValue("client_id"), count.Add(1))
	}
}

func TestEachClientHasItsOwnToken(t *testing.T) {
	var count atomic.Int64
	forms, seen := make(chan string, 4), make(chan string, 1)
	url := tokenServer(t, func(w http.ResponseWriter, r *http.Request) {
		issue(&count)(w, r)
		forms <- r.PostForm.Encode()
	})
	addr := standIn(t, gateway.Options{Authorize: func(token string) error { seen <- token; return nil }})
	a, b := connect(t, addr, login(url), props{tokenScope: "x y"}), connect(t, addr, login(url), props{clientID: "b"})
	for i, c := range []*publisher{a, b, a, b} {
		if err := c.write(); err != nil {
			t.Fatal(err)
		}
		if got, want := <-seen, []string{"a-1", "b-2"}[i%2]; got != want {
			t.Errorf("write %d: got token %q, want %q", i, got, want)
		}
	}
	const want = "audience=zeebe-api&client_id=a&client_secret=s3cr3t&grant_type=client_credentials&scope=x+y"
	if got := <-forms; got != want {
		t.Errorf("got form %s, want %s", got, want)
	}
}

func TestRevokedTokenIsReplacedOnce(t *testing.T) {
	var count atomic.Int64
	addr := standIn(t, gateway.Options{Authorize: func(token string) error {
		if token == "a-1" {
			return errors.New("revoked")
		}
		return nil
	}})
	c := connect(t, addr, login(tokenServer(t, issue(&count))))
	var writers sync.WaitGroup
	for range 64 {
		writers.Go(func() { expect(t, c.write(), "ok", "") })
	}
	writers.Wait()
	if count.Load() != 2 {
		t.Errorf("fetched %d tokens, want 2", count.Load())
	}
}

func TestRefusedFreshTokenIsFatal(t *testing.T) {
	var count atomic.Int64
	addr := standIn(t, gateway.Options{Authorize: func(token string) error { return errors.New("wrong audience in " + token) }})
	c := connect(t, addr, login(tokenServer(t, issue(&count))), props{clientID: private})
	expect(t, c.write(), "fatal", "UNAUTHENTICATED: wrong audience in [token]; a fresh token was refused too")
	if count.Load() != 2 {
		t.Errorf("fetched %d tokens, want 2", count.Load())
	}
}

func TestTokenErrorsNameTheSettings(t *testing.T) {
	addr := standIn(t, gateway.Options{})
	for _, row := range []struct {
		status            int
		body, class, text string
	}{
		{401, `{"error":"invalid_client","error_description":"` + private + `"}`, "fatal", "HTTP 401 invalid_client; check " + clientID},
		{404, private, "fatal", "HTTP 404; " + tokenURL},
		{503, private, "temporary", "HTTP 503"},
		{200, "<html>" + private, "temporary", "no usable token; if this continues, check " + tokenURL},
	} {
		url := tokenServer(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(row.status)
			fmt.Fprint(w, row.body)
		})
		expect(t, connect(t, addr, login(url+"?key="+private)).write(), row.class, row.text)
	}
}

func TestHangingTokenServerLeavesTheTaskStoppable(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	hungUp := make(chan struct{})
	c := connect(t, standIn(t, gateway.Options{}), login(tokenServer(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		stop()
		<-r.Context().Done()
		close(hungUp)
	})))
	expect(t, c.Write(ctx, c.batch), "temporary", "waiting for a token")
	c.Close()
	<-hungUp
}

func TestTokenServerWithAPrivateCA(t *testing.T) {
	id := newIdentity(t, "127.0.0.1")
	server := httptest.NewUnstartedServer(issue(new(atomic.Int64)))
	server.TLS = &tls.Config{Certificates: id.certificates}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	addr := standIn(t, gateway.Options{})
	expect(t, connect(t, addr, login(server.URL)).write(), "temporary", "check "+caPath)
	expect(t, connect(t, addr, login(server.URL), props{caPath: id.certFile}).write(), "ok", "")
}

func TestConnectorsWithOneLoginShareItsToken(t *testing.T) {
	var count atomic.Int64
	url, addr := tokenServer(t, issue(&count)), standIn(t, gateway.Options{})
	first := connect(t, addr, login(url))
	expect(t, first.write(), "ok", "")
	var others []*publisher
	for range 11 {
		others = append(others, connect(t, addr, login(url)))
	}
	first.Close()
	for _, c := range others {
		expect(t, c.write(), "ok", "")
	}
	if count.Load() != 1 {
		t.Errorf("12 tasks fetched %d tokens, want 1", count.Load())
	}

	for _, setting := range []string{clientSecret, tokenAudience, tokenScope} {
		before := count.Load()
		expect(t, connect(t, addr, login(url), props{setting: "other"}).write(), "ok", "")
		if count.Load() != before+1 {
			t.Errorf("a connector with another %s was given the same token", setting)
		}
	}
}

func TestASourceSharesTheSinksTokenAndReplacesARevokedOne(t *testing.T) {
	var count atomic.Int64
	var isRevoked atomic.Bool
	url := tokenServer(t, issue(&count))
	c := newCluster(t, gateway.Options{Authorize: func(token string) error {
		if token == "" || token == "a-1" && isRevoked.Load() {
			return errors.New("refused")
		}
		return nil
	}})
	expect(t, connect(t, c.Addr(), login(url)).write(), "ok", "")
	c.create("kafka", 1, "")
	w := c.open(login(url))
	inputs := w.take(1)
	if count.Load() != 1 {
		t.Errorf("a sink and a source fetched %d tokens, want 1", count.Load())
	}
	isRevoked.Store(true)
	w.settleAll(inputs)
	c.awaitOpen(0)
}

func TestTasksWaitTogetherForAThrottledTokenServer(t *testing.T) {
	var count atomic.Int64
	url := tokenServer(t, func(w http.ResponseWriter, _ *http.Request) {
		count.Add(1)
		w.Header().Set("Retry-After", "120")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	addr := standIn(t, gateway.Options{})
	for range 12 {
		expect(t, connect(t, addr, login(url)).write(), "temporary", "HTTP 429")
	}
	if count.Load() != 1 {
		t.Errorf("12 tasks made %d requests, want 1", count.Load())
	}
}
