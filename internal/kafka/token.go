package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"github.com/ferrule-connect/ferrule/internal/smallfile"
	"github.com/ferrule-connect/ferrule/internal/tokenhttp"
)

const maxTokenMiB = 1

// tokenFile reads the file at each login, since whatever writes it also renews it.
func tokenFile(path string) tokenSource {
	return func(context.Context) (string, error) {
		data, err := smallfile.Read(path, maxTokenMiB)
		if errors.Is(err, smallfile.ErrUnfit) {
			return "", refusalError{err}
		}
		token := strings.TrimSpace(string(data))
		if err == nil && token == "" {
			err = fmt.Errorf("%s is empty", path)
		}
		return token, err
	}
}

// A tokenEndpoint gets tokens by the client credentials grant, and keeps the last one.
type tokenEndpoint struct {
	config clientcredentials.Config
	client *http.Client

	turn *semaphore.Weighted // guards the rest; unlike with a mutex, a client that closes stops waiting
	last string
	// After renewAt a new token is fetched. The last one bridges an outage until giveUpAt.
	renewAt, giveUpAt time.Time
}

func newTokenEndpoint(config clientcredentials.Config, login basicAuth, client *http.Client) *tokenEndpoint {
	config.AuthStyle = oauth2.AuthStyleInHeader
	login.next = client.Transport
	client.Transport = login
	return &tokenEndpoint{config: config, client: client, turn: semaphore.NewWeighted(1)}
}

func (e *tokenEndpoint) token(ctx context.Context) (string, error) {
	if err := e.turn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer e.turn.Release(1)
	now := time.Now().Round(0) // tokens age by the wall clock, also while the machine sleeps
	if now.Before(e.renewAt) {
		return e.last, nil
	}
	token, err := e.config.Token(context.WithValue(ctx, oauth2.HTTPClient, e.client))
	if err != nil {
		if err = endpointError(err); !Refused(err) && time.Now().Before(e.giveUpAt) {
			return e.last, nil
		}
		return "", err
	}
	// A token of unknown life is used once: a broker would refuse a stale one, and that fails the task.
	var life time.Duration
	if token.Expiry.After(now) {
		life = token.Expiry.Sub(now)
	}
	e.last, e.renewAt, e.giveUpAt = token.AccessToken, now.Add(life/100*80), now.Add(life/100*95)
	return e.last, nil
}

// endpointError marks a refusal. [Refused] finds a certificate that was turned down in what the others wrap.
func endpointError(err error) error {
	cause, summary := tokenhttp.Judge(err)
	if cause == tokenhttp.Refused {
		return refusalError{fmt.Errorf("the token endpoint refused the client (%w); check the client id, secret and scope", summary)}
	}
	return fmt.Errorf("token endpoint: %w", summary)
}

// basicAuth sends the client's id and secret as they are. x/oauth2 would
// URL-encode them, which Kafka does only when asked to.
type basicAuth struct {
	id, secret string
	next       http.RoundTripper
}

func (a basicAuth) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.SetBasicAuth(a.id, a.secret)
	return a.next.RoundTrip(req)
}
