package oauth

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/oauth2"
)

const (
	// defaultRetryAfter is the wait after a 429 that asks for none, or for less.
	defaultRetryAfter = time.Second
	// maxRetryAfter is the longest wait that a server can ask for.
	maxRetryAfter = 5 * time.Minute
)

// A throttle keeps a client from asking again before the time that the server has given.
type throttle struct {
	mu    sync.Mutex
	until time.Time
	err   error
}

// check returns the server's last refusal while it applies, and otherwise nil.
func (t *throttle) check() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.until) {
		return t.err
	}
	return nil
}

func (t *throttle) hold(wait time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.until = time.Now().Add(withJitter(wait))
	t.err = err
}

// retryAfter returns how long the response behind an x/oauth2 error tells the client to wait, or 0.
func retryAfter(err error) time.Duration {
	rejection, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return 0
	}
	var wait time.Duration
	header := rejection.Response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		wait = max(time.Until(date), 0)
	}
	if rejection.Response.StatusCode == http.StatusTooManyRequests {
		wait = max(wait, defaultRetryAfter)
	}
	return min(wait, maxRetryAfter)
}

// withJitter lengthens a wait by up to a quarter, so that workers which failed together do not ask again together.
func withJitter(wait time.Duration) time.Duration { return wait + rand.N(wait/4+1) }
