package lookup

import (
	"sync"
	"time"
)

var started = time.Now()

// clock returns the time as a cache counts it.
func clock() time.Duration { return time.Since(started) }

// A cache holds answers up to a size. It has two generations. When the young one has half of that size, it takes the place of
// the old one, and an answer that is used moves to the young one. So a hit costs one search. It is safe for concurrent use.
type cache struct {
	maxBytes int64

	mu         sync.Mutex
	young, old index
}

func (c *cache) get(key []byte, now time.Duration) (Answer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.young.get(key); e != nil {
		return e.answer(), now < e.expires
	}
	e := c.old.get(key)
	if e == nil || now >= e.expires {
		return Answer{}, false
	}
	used := *e
	c.add(key, used)
	return used.answer(), true
}

func (c *cache) prefetch(hashes []uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.young.prefetch(hashes)
}

func (c *cache) put(key []byte, answer Answer, expires time.Duration) {
	e := newEntry(key, answer)
	e.expires = expires
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(key, e)
}

func (c *cache) add(key []byte, e entry) {
	c.old.delete(key)
	c.young.delete(key)
	if e.size() > c.maxBytes/2 {
		return
	}
	if c.young.bytes+e.size() > c.maxBytes/2 {
		c.old, c.young = c.young, index{}
	}
	c.young.put(e)
}
