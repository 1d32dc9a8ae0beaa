package lookup

import "sync"

// A shared is something that sessions use together. The first to need it makes it, and the last closes it.
type shared[T interface{ close() }] struct {
	mu      sync.Mutex
	current *counted[T]
}

type counted[T any] struct {
	value T
	users int
}

// acquire returns the current value, or a new one if there is none, or if that is broken. The caller must call release once.
func (s *shared[T]) acquire(create func() T, isBroken func(T) bool) (value T, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil || isBroken != nil && isBroken(s.current.value) {
		s.current = &counted[T]{value: create()}
	}
	c := s.current
	c.users++
	return c.value, func() {
		if s.release(c) {
			c.value.close()
		}
	}
}

func (s *shared[T]) release(c *counted[T]) (wasLast bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.users--
	if c.users == 0 && s.current == c {
		s.current = nil
	}
	return c.users == 0
}
