package oauth

import (
	"crypto/tls"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"
)

// A Pool lets everyone who needs the same token share one background cache, because token servers limit how often one
// address may ask. The zero value is ready for use, and it is safe for concurrent use.
type Pool struct {
	mu     sync.Mutex
	caches []*sharedCache
}

type sharedCache struct {
	cache *Cache
	users int
}

// Acquire returns the cache for config. The caller must call release once, and must not close the cache.
// The cache logs to the log of its first user.
func (p *Pool) Acquire(config Config, log hclog.Logger) (cache *Cache, release func()) {
	client := NewClient(config)
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.caches, func(s *sharedCache) bool { return s.cache.client.config.sameLogin(client.config) })
	if i < 0 {
		i = len(p.caches)
		p.caches = append(p.caches, &sharedCache{cache: NewBackgroundCache(client, log)})
	}
	shared := p.caches[i]
	shared.users++
	return shared.cache, func() { p.release(shared) }
}

func (p *Pool) release(shared *sharedCache) {
	p.mu.Lock()
	defer p.mu.Unlock()
	shared.users--
	if shared.users == 0 {
		p.caches = slices.DeleteFunc(p.caches, func(s *sharedCache) bool { return s == shared })
		shared.cache.Close()
	}
}

// sameLogin reports whether a token for c may serve other too. The secret counts, so that nobody gets a token without knowing it.
func (c Config) sameLogin(other Config) bool {
	return c.TokenURL == other.TokenURL && c.ClientID == other.ClientID && c.Audience == other.Audience && c.Scope == other.Scope &&
		c.Secret == other.Secret && c.Assertion == other.Assertion && sameTrust(c.TLS, other.TLS)
}

// sameTrust compares two TLS configs by the authorities that they trust. One that has a client certificate equals only itself.
func sameTrust(a, b *tls.Config) bool {
	if a == nil || b == nil || len(a.Certificates)+len(b.Certificates) > 0 {
		return a == b
	}
	return a.RootCAs.Equal(b.RootCAs) && a.InsecureSkipVerify == b.InsecureSkipVerify
}
