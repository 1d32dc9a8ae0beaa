package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

// These tests run on synctest's clock, where sleeping takes no real time.

// An issuer takes a second to respond. Each token is the number of its request.
type issuer struct {
	expiresIn int
	status    atomic.Int64
	requests  atomic.Int64
}

func (i *issuer) serve(w http.ResponseWriter, _ *http.Request) {
	n := i.requests.Add(1)
	time.Sleep(time.Second)
	w.WriteHeader(int(i.status.Load()))
	fmt.Fprintf(w, `{"access_token":"%d","expires_in":%d}`, n, i.expiresIn)
}

func TestRenewal(t *testing.T) {
	type step struct {
		second   time.Duration
		status   int64
		token    string // empty for an error
		requests int64
	}
	for _, row := range []struct {
		name       string
		background bool
		expiresIn  int
		warnings   int
		steps      []step
	}{
		{"background", true, 100, 1, []step{
			{0, 200, "1", 1},
			{74, 200, "1", 1},
			{76, 200, "1", 2}, // The caller does not wait for the renewal.
			{78, 200, "2", 2},
			{160, 502, "2", 3}, // The old token is used during an outage.
			{165, 502, "2", 4},
			{172, 502, "", 5},
			{180, 200, "6", 6},
		}},
		{"login", false, 1000, 0, []step{
			{0, 200, "1", 1},
			{790, 200, "1", 1},
			{810, 200, "2", 2},
			{1700, 401, "", 3}, // A refusal is reported at once.
			{1710, 502, "2", 4},
			{1770, 502, "", 5},
			{1771, 200, "6", 6},
		}},
		{"background without expiry", true, 0, 0, []step{{0, 200, "1", 1}, {1e7, 200, "1", 1}}},
		{"login without expiry", false, 0, 0, []step{{0, 200, "1", 1}, {1, 200, "2", 2}, {2, 502, "", 3}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := issuer{expiresIn: row.expiresIn}
			var log strings.Builder
			cache := NewLoginCache(inProcessClient(server.serve))
			if row.background {
				cache = NewBackgroundCache(inProcessClient(server.serve), hclog.New(&hclog.LoggerOptions{Output: &log}))
			}
			start := time.Now()
			for _, step := range row.steps {
				time.Sleep(time.Until(start.Add(step.second * time.Second)))
				server.status.Store(step.status)
				token, err := cache.Token(t.Context())
				synctest.Wait()
				if token != step.token || (err != nil) != (token == "") || server.requests.Load() != step.requests {
					t.Errorf("%s, %+v: got token %q, %v, after %d requests", row.name, step, token, err, server.requests.Load())
				}
			}
			cache.Close()
			if strings.Count(log.String(), "cannot renew") != row.warnings {
				t.Errorf("%s: got the log %q, want %d warnings", row.name, &log, row.warnings)
			}
		})
	}
}

func TestBackgroundCacheBacksOffDuringAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := issuer{expiresIn: 100}
		server.status.Store(http.StatusBadGateway)
		cache := NewBackgroundCache(inProcessClient(server.serve), hclog.NewNullLogger())
		defer cache.Close()
		time.AfterFunc(time.Minute, func() { server.status.Store(http.StatusOK) })
		var callers sync.WaitGroup
		for range 64 {
			callers.Go(func() {
				for {
					if _, err := cache.Token(t.Context()); err == nil {
						return
					}
					time.Sleep(50 * time.Millisecond)
				}
			})
		}
		callers.Wait()
		if n := server.requests.Load(); n < 10 || n > 15 {
			t.Errorf("64 callers made %d requests in a minute, want 10 to 15", n)
		}
	})
}

func TestCloseCancelsTheBackgroundRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := NewBackgroundCache(inProcessClient(hang), hclog.NewNullLogger())
		time.AfterFunc(time.Second, cache.Close)
		if _, err := cache.Token(t.Context()); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the request to be cancelled", err)
		}
	})
}

func TestRetryAfterIsObeyed(t *testing.T) {
	for _, row := range []struct {
		status int
		header string
		wait   time.Duration
	}{
		{429, "30", 30 * time.Second},
		{503, "Sat, 01 Jan 2000 00:01:00 GMT", time.Minute}, // synctest's clock starts at that day's midnight.
		{429, "", time.Second},
		{429, "86400", 5 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			var asked []time.Time
			cache := NewLoginCache(inProcessClient(func(w http.ResponseWriter, _ *http.Request) {
				asked = append(asked, time.Now())
				w.Header().Set("Retry-After", row.header)
				w.WriteHeader(row.status)
			}))
			const step = 100 * time.Millisecond
			for len(asked) < 2 {
				if _, err := cache.Token(t.Context()); !failure.IsTemporary(err) {
					t.Fatalf("%+v: got %v", row, err)
				}
				time.Sleep(step)
			}
			if waited := asked[1].Sub(asked[0]); waited < row.wait || waited > row.wait*5/4+step {
				t.Errorf("%+v: asked again after %v", row, waited)
			}
		})
	}
}

func TestARecipientThatRefusesEveryTokenCausesFewRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := issuer{expiresIn: 3600}
		server.status.Store(http.StatusOK)
		cache := NewBackgroundCache(inProcessClient(server.serve), hclog.NewNullLogger())
		defer cache.Close()
		for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
			token, err := cache.Token(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			cache.Discard(token)
		}
		if n := server.requests.Load(); n < 5 || n > 8 {
			t.Errorf("made %d requests in a minute, want 5 to 8", n)
		}
	})
}
