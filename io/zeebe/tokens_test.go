package zeebe

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/oauth2"
)

// These tests run on synctest's clock, where sleeping takes no time.

// An issuer takes a second to hand out a token that lives 100 s, or to fail.
type issuer struct {
	requests atomic.Int64
	down     atomic.Bool
}

func (i *issuer) request(context.Context) (*oauth2.Token, error) {
	n, expiry := i.requests.Add(1), time.Now().Add(100*time.Second)
	time.Sleep(time.Second)
	if i.down.Load() {
		return nil, errors.New("down")
	}
	return &oauth2.Token{AccessToken: strconv.FormatInt(n, 10), Expiry: expiry}, nil
}

func TestTokenIsRenewedBeforeItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server issuer
		var log strings.Builder
		ts, start := newTokens(server.request, hclog.New(&hclog.LoggerOptions{Output: &log})), time.Now()
		for _, step := range []struct {
			second   time.Duration
			down     bool
			token    string // none when empty
			requests int64
		}{
			{0, false, "1", 1},
			{74, false, "1", 1},
			{76, false, "1", 2}, // the renewal holds nobody up
			{78, false, "2", 2},
			{160, true, "2", 3}, // the old token bridges an outage
			{165, true, "2", 4},
			{172, true, "", 5},
			{180, false, "6", 6},
		} {
			time.Sleep(time.Until(start.Add(step.second * time.Second)))
			server.down.Store(step.down)
			var text string
			got, err := ts.get(t.Context())
			if err == nil {
				text = got.text
			}
			synctest.Wait()
			if text != step.token || server.requests.Load() != step.requests {
				t.Errorf("%+v: got token %q, %v, after %d requests", step, text, err, server.requests.Load())
			}
		}
		ts.close()
		if strings.Count(log.String(), "cannot renew") != 1 {
			t.Errorf("want one warning, got %q", &log)
		}
	})
}

func TestOutageDoesNotHammerTheTokenServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server issuer
		server.down.Store(true)
		ts := newTokens(server.request, hclog.NewNullLogger())
		defer ts.close()
		time.AfterFunc(time.Minute, func() { server.down.Store(false) })
		var callers sync.WaitGroup
		for range 64 {
			callers.Go(func() {
				for _, err := ts.get(t.Context()); err != nil; _, err = ts.get(t.Context()) {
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

func TestTokenRequestIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(ctx context.Context) (*oauth2.Token, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		ts := newTokens(hang, hclog.NewNullLogger())
		if _, err := ts.get(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want a timeout", err)
		}
		ts.close()

		ts = newTokens(hang, hclog.NewNullLogger())
		time.AfterFunc(time.Second, ts.close)
		if _, err := ts.get(t.Context()); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the request cancelled by close", err)
		}
	})
}
