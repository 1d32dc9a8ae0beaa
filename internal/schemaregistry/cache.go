package schemaregistry

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

const (
	// failureTTL is short, since a missing schema may be registered at any moment.
	failureTTL = 10 * time.Second
	// Bad records can each name another id, so the requests that fail are also paced.
	failuresPerSecond = 20
	failureBurst      = 50
)

// A question is what an answer is remembered by. Each kind of request fills in its own fields.
type question struct {
	id            int
	subject, text string
	register      bool
}

type answer struct {
	Registered
	err     error
	expires time.Time // never when zero
}

type cache = lru.Cache[question, answer]

func (c *Client) recall(q question) (answer, bool) {
	for _, from := range [...]*cache{c.answers, c.failures} {
		if a, ok := from.Get(q); ok && (a.expires.IsZero() || time.Now().Before(a.expires)) {
			return a, true
		}
	}
	return answer{}, false
}

// remember keeps failures apart, so that bad records cannot push out the schemas of good ones.
func (c *Client) remember(q question, a answer, ttl time.Duration) {
	into := c.answers
	if a.err != nil {
		into, ttl = c.failures, failureTTL
	}
	if ttl > 0 {
		a.expires = time.Now().Add(ttl)
	}
	into.Add(q, a)
}

// ask answers from the cache, or else fetches. One fetch runs at a time, so tasks that want the same schema ask once.
func (c *Client) ask(ctx context.Context, q question, ttl time.Duration, fetch func() (Registered, error)) (Registered, error) {
	if a, ok := c.recall(q); ok {
		return a.Registered, a.err
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return Registered{}, ctx.Err()
	}
	if a, ok := c.recall(q); ok {
		return a.Registered, a.err
	}
	found, err := fetch()
	if _, passing := errors.AsType[*failure.TemporaryError](err); passing || ctx.Err() != nil || errors.Is(err, ErrRefused) {
		return found, err
	}
	if c.remember(q, answer{Registered: found, err: err}, ttl); err != nil {
		_ = c.pace.Wait(ctx) // being stopped does not change the answer
	}
	return found, err
}
