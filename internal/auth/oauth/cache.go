package oauth

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
)

const (
	// These are percentages of a token's lifetime. The last one leaves time for the token to reach its recipient.
	loginRenewalPercent      = 80
	backgroundRenewalPercent = 75
	usablePercent            = 95

	// After a background request fails, the next one waits for a time that doubles between these limits.
	minBackoff = 250 * time.Millisecond
	maxBackoff = 5 * time.Second

	// discardInterval is the least time between two discarded tokens.
	discardInterval = 10 * time.Second
)

// A Cache reuses a token and renews it before it expires. If the server is down, the old token is used while
// it is valid. A Cache is safe for concurrent use, and has at most one request in flight.
type Cache struct {
	client       *Client
	renewPercent time.Duration
	// defaultLifetime is the lifetime of a token whose response does not state one.
	defaultLifetime time.Duration

	// These are set only in a cache that renews in the background.
	background context.Context
	stop       context.CancelFunc
	running    sync.WaitGroup
	log        hclog.Logger

	mu          sync.Mutex
	current     cachedToken
	latest      *request
	inFlight    bool // latest has not finished
	backoff     time.Duration
	retryAt     time.Time // until this time, callers get the error of latest
	discardedAt time.Time
}

type cachedToken struct {
	value                string
	renewAt, usableUntil time.Time
}

// A request is one call to the server. All callers that need a token meanwhile share its result.
type request struct {
	done  chan struct{} // closed when the other fields are set
	token string
	err   error
}

// NewLoginCache returns a cache for tokens that are sent once for each connection. The caller that finds
// the token due for renewal makes the request, so the cache starts no goroutine and needs no closing.
// A token without an expiry is not reused, because a refused login is not retried.
func NewLoginCache(client *Client) *Cache {
	return &Cache{client: client, renewPercent: loginRenewalPercent}
}

// NewBackgroundCache returns a cache for tokens that are sent with every message. It renews in the
// background, so that no message waits for a renewal, and backs off while the server fails.
// A token without an expiry is reused until [Cache.Discard]. The caller must call [Cache.Close].
func NewBackgroundCache(client *Client, log hclog.Logger) *Cache {
	c := &Cache{client: client, renewPercent: backgroundRenewalPercent, defaultLifetime: math.MaxInt64, log: log}
	c.background, c.stop = context.WithCancel(context.Background())
	return c
}

// Token returns a valid token.
func (c *Cache) Token(ctx context.Context) (string, error) {
	current, latest, mustSend := c.lookUp()
	switch {
	case mustSend && c.background == nil:
		c.send(ctx, latest)
		if !failure.IsTemporary(latest.err) {
			return latest.token, latest.err
		}
	case mustSend:
		c.running.Go(func() { c.send(c.background, latest) })
	}
	if time.Now().Before(current.usableUntil) {
		return current.value, nil
	}
	select {
	case <-latest.done:
		return latest.token, latest.err
	case <-ctx.Done():
		return "", &failure.TemporaryError{Err: fmt.Errorf("waiting for a token: %w", ctx.Err())}
	}
}

// lookUp returns the cached token and the latest request. If a renewal is due, that request is new, and the caller must send it.
func (c *Cache) lookUp() (current cachedToken, latest *request, mustSend bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	mustSend = !c.inFlight && !now.Before(c.current.renewAt) && !now.Before(c.retryAt)
	if mustSend {
		c.latest = &request{done: make(chan struct{})}
		c.inFlight = true
	}
	return c.current, c.latest, mustSend
}

func (c *Cache) send(ctx context.Context, r *request) {
	defer close(r.done)
	// Round drops the monotonic reading, because tokens also age while the machine sleeps.
	sentAt := time.Now().Round(0)
	token, err := c.client.Token(ctx)
	r.token, r.err = token.Value, err

	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight = false
	switch {
	case err == nil:
		c.store(token, sentAt)
	case c.background != nil:
		c.backOff(err)
	}
}

func (c *Cache) store(token Token, sentAt time.Time) {
	lifetime := c.defaultLifetime
	if !token.Expiry.IsZero() {
		lifetime = token.Expiry.Sub(sentAt)
	}
	c.current = cachedToken{
		value:       token.Value,
		renewAt:     sentAt.Add(lifetime / 100 * c.renewPercent),
		usableUntil: sentAt.Add(lifetime / 100 * usablePercent),
	}
	c.backoff = 0
}

func (c *Cache) backOff(err error) {
	now := time.Now()
	// While the old token is usable no caller sees the error, so the first one is logged here.
	if c.backoff == 0 && now.Before(c.current.usableUntil) && c.background.Err() == nil {
		c.log.Warn("cannot renew the OAuth token; using the old one until it expires", "error", err)
	}
	c.backoff = min(max(2*c.backoff, minBackoff), maxBackoff)
	c.retryAt = now.Add(httpclient.WithJitter(c.backoff))
}

// Discard forgets a token that its recipient refused. It does nothing if the token has already been replaced,
// or if another was discarded just now. A recipient that refuses every token must not cause a request for each refusal.
func (c *Cache) Discard(token string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current.value == token && time.Since(c.discardedAt) >= discardInterval {
		c.current = cachedToken{}
		c.discardedAt = time.Now()
	}
}

// Close cancels a background request and waits for it to end.
func (c *Cache) Close() {
	if c.background != nil {
		c.stop()
		c.running.Wait()
	}
}
