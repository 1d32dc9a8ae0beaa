package schemaregistry

import (
	"cmp"
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

const (
	// failureTTL is short, since a missing schema may be registered at any moment.
	failureTTL = 10 * time.Second
	// Bad records can each name another id, so the requests that fail are also rate-limited.
	failuresPerSecond = 20
	failureBurst      = 50
	// maxRecheckInterval is the longest time for which a subject's rules, or a topic's association, are remembered.
	maxRecheckInterval = time.Minute
)

type requestKind uint8

const (
	byID requestKind = iota
	latest
	registration
	lookUp
	rulesCheck
	upgradeCheck
	association
)

// A cacheKey identifies a request. Each kind of request sets its own fields.
type cacheKey struct {
	kind          requestKind
	id            ID
	subject, text string
	from, to      int
}

type cacheEntry struct {
	schema  Registered
	err     error
	expires time.Time // never when zero
}

type cache = lru.Cache[cacheKey, cacheEntry]

// recheckInterval is bounded even when latest versions are remembered permanently, so that a new rule always takes effect.
func (c *Client) recheckInterval() time.Duration {
	return min(cmp.Or(c.config.LatestTTL, maxRecheckInterval), maxRecheckInterval)
}

func (c *Client) lookUp(key cacheKey) (cacheEntry, bool) {
	for _, from := range [...]*cache{c.schemas, c.failures} {
		if entry, ok := from.Get(key); ok && (entry.expires.IsZero() || time.Now().Before(entry.expires)) {
			return entry, true
		}
	}
	return cacheEntry{}, false
}

// store puts failures in a separate cache, so that bad records cannot evict the schemas of good ones.
func (c *Client) store(key cacheKey, entry cacheEntry, ttl time.Duration) {
	into := c.schemas
	if entry.err != nil {
		into = c.failures
		ttl = failureTTL
	}
	if ttl > 0 {
		entry.expires = time.Now().Add(ttl)
	}
	into.Add(key, entry)
}

// cached returns the cached result, or else calls fetch. Only one fetch runs at a time, so tasks that want the same
// schema cause one request.
func (c *Client) cached(ctx context.Context, key cacheKey, ttl time.Duration, fetch func() (Registered, error)) (Registered, error) {
	if entry, ok := c.lookUp(key); ok {
		return entry.schema, entry.err
	}
	select {
	case c.fetching <- struct{}{}:
		defer func() { <-c.fetching }()
	case <-ctx.Done():
		return Registered{}, ctx.Err()
	}
	if entry, ok := c.lookUp(key); ok {
		return entry.schema, entry.err
	}
	found, err := fetch()
	if failure.IsTemporary(err) || ctx.Err() != nil || errors.Is(err, ErrRefused) {
		return found, err
	}
	c.store(key, cacheEntry{schema: found, err: err}, ttl)
	if err != nil {
		_ = c.failureLimiter.Wait(ctx) // A cancellation does not change the result.
	}
	return found, err
}
