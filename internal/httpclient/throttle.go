package httpclient

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// DefaultRetryAfter is the wait after a 429 that asks for none, or for less.
	DefaultRetryAfter = time.Second
	// MaxRetryAfter is the longest wait that a server can ask for.
	MaxRetryAfter = 5 * time.Minute
)

// A Throttle keeps a client from asking again before the time that the server has given. It is safe for concurrent use.
type Throttle struct {
	mu    sync.Mutex
	until time.Time
	err   error
}

// Check returns the server's last refusal while it applies, and otherwise nil.
func (t *Throttle) Check() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.until) {
		return t.err
	}
	return nil
}

// Hold makes Check return err for at least that long. It never shortens a wait.
func (t *Throttle) Hold(wait time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until := time.Now().Add(WithJitter(wait)); until.After(t.until) {
		t.until, t.err = until, err
	}
}

// RetryAfter returns how long a response tells the client to wait, or 0.
func RetryAfter(response *http.Response) time.Duration {
	var wait time.Duration
	header := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		wait = max(time.Until(date), 0)
	}
	if response.StatusCode == http.StatusTooManyRequests {
		wait = max(wait, DefaultRetryAfter)
	}
	return min(wait, MaxRetryAfter)
}

// WithJitter lengthens a wait by up to a quarter, so that workers which failed together do not ask again together.
func WithJitter(wait time.Duration) time.Duration { return wait + rand.N(wait/4+1) }
