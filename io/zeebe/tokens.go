package zeebe

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/oauth2"
	"google.golang.org/grpc/metadata"

	"github.com/ferrule-connect/ferrule/host/connector"
)

const (
	tokenTimeout = 10 * time.Second
	// After a failed request for a token, the next waits for a pause that doubles between these.
	minTokenPause = 250 * time.Millisecond
	maxTokenPause = 5 * time.Second
)

type token struct {
	text   string
	header metadata.MD
	// From renewAt a new token is fetched, while this one serves until endAt.
	renewAt, endAt time.Time
}

func newToken(t *oauth2.Token, askedAt time.Time) *token {
	life := time.Duration(math.MaxInt64) // with no stated end, it serves until the gateway refuses it
	if !t.Expiry.IsZero() {
		life = t.Expiry.Sub(askedAt)
	}
	askedAt = askedAt.Round(0) // tokens age by the wall clock, also while the machine sleeps
	return &token{
		text:    t.AccessToken,
		header:  metadata.Pairs("authorization", "Bearer "+t.AccessToken),
		renewAt: askedAt.Add(life / 100 * 75),
		endAt:   askedAt.Add(life / 100 * 95),
	}
}

// A fetch is one request for a token, shared by all who need one meanwhile.
type fetch struct {
	done  chan struct{} // closed once the rest is set
	token *token
	err   error
}

// tokens keeps one writer's token. Requests for it run apart from the callers,
// so that a renewal holds up no message, and a caller that gives up fails no other.
type tokens struct {
	request func(context.Context) (*oauth2.Token, error)
	log     hclog.Logger
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	current *token
	last    *fetch
	busy    bool // last is under way
	pause   time.Duration
	nextAt  time.Time // before this, last's failure stands
}

func newTokens(request func(context.Context) (*oauth2.Token, error), log hclog.Logger) *tokens {
	life, stop := context.WithCancel(context.Background())
	return &tokens{request: request, log: log, life: life, stop: stop}
}

// get returns a token. Its error is a [connector.TemporaryError] unless the client was refused.
func (ts *tokens) get(ctx context.Context) (*token, error) {
	ts.mu.Lock()
	now, t := time.Now(), ts.current
	if due := t == nil || !now.Before(t.renewAt); due && !ts.busy && !now.Before(ts.nextAt) {
		f := &fetch{done: make(chan struct{})}
		ts.last, ts.busy = f, true
		ts.running.Go(func() { ts.run(f) })
	}
	f := ts.last
	ts.mu.Unlock()

	if t != nil && now.Before(t.endAt) {
		return t, nil
	}
	select {
	case <-f.done:
		return f.token, f.err
	case <-ctx.Done():
		return nil, &connector.TemporaryError{Err: fmt.Errorf("waiting for a token: %w", ctx.Err())}
	}
}

func (ts *tokens) run(f *fetch) {
	defer close(f.done)
	ctx, cancel := context.WithTimeout(ts.life, tokenTimeout)
	defer cancel()
	askedAt := time.Now()
	answer, err := ts.request(ctx)

	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.busy = false
	if err == nil {
		f.token = newToken(answer, askedAt)
		ts.current, ts.pause = f.token, 0
		return
	}
	f.err = err
	now := time.Now()
	if ts.pause == 0 && ts.current != nil && now.Before(ts.current.endAt) && ts.life.Err() == nil {
		// No caller sees this failure, so the host cannot log it.
		ts.log.Warn("cannot renew the token for Zeebe; using the old one while it lasts", "error", err)
	}
	ts.pause = min(max(2*ts.pause, minTokenPause), maxTokenPause)
	ts.nextAt = now.Add(ts.pause)
}

// discard forgets a token that the gateway refused, unless it is already replaced.
func (ts *tokens) discard(t *token) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.current == t {
		ts.current = nil
	}
}

func (ts *tokens) close() {
	ts.stop()
	ts.running.Wait()
}
