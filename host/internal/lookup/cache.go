package lookup

import (
	"sync"
	"time"
)

// A cache holds answers up to a size. It has two generations. When the young one has half of that size, it takes the place of
// the old one, and an answer that is used moves to the young one. So a hit costs one look into a map. It is safe for concurrent use.
type cache struct {
	maxBytes int64

	mu         sync.Mutex
	young, old map[string]cached
	youngBytes int64
}

type cached struct {
	key     string
	answer  Answer
	expires time.Time
}

func (c *cache) get(key []byte, now time.Time) (Answer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry, isYoung := c.young[string(key)]
	if !isYoung {
		entry = c.old[string(key)]
	}
	if !now.Before(entry.expires) {
		return Answer{}, false
	}
	if !isYoung {
		c.add(entry)
	}
	return entry.answer, true
}

func (c *cache) put(key string, answer Answer, expires time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, answer = besideKey(key, answer)
	c.add(cached{key, answer, expires})
}

func (c *cache) add(entry cached) {
	key := entry.key
	delete(c.old, key)
	if earlier, isYoung := c.young[key]; isYoung {
		c.youngBytes -= sizeOf(key, earlier.answer)
		delete(c.young, key)
	}
	size := sizeOf(key, entry.answer)
	if size > c.maxBytes/2 {
		return
	}
	if c.young == nil || c.youngBytes+size > c.maxBytes/2 {
		c.old, c.young, c.youngBytes = c.young, map[string]cached{}, 0
	}
	c.young[key] = entry
	c.youngBytes += size
}
