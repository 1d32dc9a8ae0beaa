package lookup

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/httpapi"
)

const (
	// maxMisses bounds the keys that are noted between two fetches. Records that need more wait for the next.
	maxMisses = 4096
	// maxFetchBytes is the size of the answers at which one fetch starts no more requests.
	maxFetchBytes = 8 << 20
)

// An API is a lookup that asks an HTTP server for each key. All of its config's variables stand for the key.
type API struct {
	Name   string
	Config *httpapi.Config
	// InFlight is the most requests that one task has open at once.
	InFlight   int
	CacheBytes int64
	CacheTime  time.Duration
	MaxDepth   int

	shared shared[*apiClient]
}

type apiClient struct {
	*httpapi.Client
	cache cache
}

func (c *apiClient) close() { c.Close() }

type apiUser struct {
	api     *API
	session *Session
	client  *apiClient
	release func()

	now      time.Duration // when the batch began
	missed   []string
	isMissed map[string]bool
	held     map[string]Answer
}

func (a *API) open(s *Session) user {
	u := &apiUser{api: a, session: s, isMissed: map[string]bool{}, held: map[string]Answer{}}
	u.client, u.release = a.shared.acquire(func() *apiClient {
		return &apiClient{Client: a.Config.NewClient(a.InFlight, s.log), cache: cache{maxBytes: a.CacheBytes}}
	}, nil)
	return u
}

func (u *apiUser) beginBatch(context.Context) error {
	u.now = clock()
	u.missed = nil
	clear(u.isMissed)
	return nil
}

func (u *apiUser) answer(key []byte) Answer {
	if key == nil {
		return notFound
	}
	if answer, isCached := u.client.cache.get(key, u.now); isCached {
		return answer
	}
	if answer, isHeld := u.held[string(key)]; isHeld {
		return answer
	}
	if !u.isMissed[string(key)] && len(u.missed) < maxMisses {
		u.missed = append(u.missed, string(key))
		u.isMissed[u.missed[len(u.missed)-1]] = true
	}
	return waiting
}

func (u *apiUser) prefetch(hashes []uint64) { u.client.cache.prefetch(hashes) }

func (u *apiUser) fetch(ctx context.Context) error {
	missed := u.missed
	u.missed = nil
	clear(u.isMissed)

	var mu sync.Mutex
	fetchedBytes := 0
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(u.api.InFlight)
	for _, key := range missed {
		mu.Lock()
		isEnough := fetchedBytes >= maxFetchBytes
		mu.Unlock()
		if isEnough {
			break
		}
		requests.Go(func() error {
			return u.session.retry(ctx, u.api.Name, func() error {
				answer, err := u.ask(ctx, key)
				if err == nil {
					mu.Lock()
					defer mu.Unlock()
					u.held[key] = answer
					fetchedBytes += len(answer.Head)
				}
				return err
			})
		})
	}
	return requests.Wait()
}

// ask makes one attempt at a key, and caches the answer. It does not cache a refusal.
func (u *apiUser) ask(ctx context.Context, key string) (Answer, error) {
	config := u.api.Config
	asked := abi.Request{
		Headers:   []abi.Pair{{Name: "Accept", Value: "application/json"}},
		Variables: slices.Repeat([]abi.Value{abi.Bytes([]byte(key))}, len(config.Variables)),
	}
	request, err := config.NewRequest(&asked, http.MethodGet)
	if err != nil {
		return failed(u.api.Name, err), nil
	}
	response, err := u.client.Do(ctx, &request)
	if err != nil {
		return Answer{}, err
	}
	answer := notFound
	switch outcome := abi.OutcomeOf(response.Status); {
	case response.Status == http.StatusNotFound || response.Status == http.StatusGone:
	case outcome == abi.Refused:
		return failed(u.api.Name, config.Describe(response)), nil
	case outcome != abi.Done:
		return Answer{}, config.Explain(response)
	default:
		if err := config.ReadJSON(response, u.api.MaxDepth); err != nil {
			return Answer{}, err
		}
		answer = answerWith(response.Document)
	}
	if u.api.CacheTime > 0 {
		u.client.cache.put([]byte(key), answer, clock()+u.api.CacheTime)
	}
	return answer, nil
}

func (u *apiUser) forget() { clear(u.held) }

func (u *apiUser) close() { u.release() }
