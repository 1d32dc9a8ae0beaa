package lookup

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
)

// A Session is one task's use of some lookups. It is not safe for concurrent use.
type Session struct {
	log     hclog.Logger
	outages *outage.Board // nil outside a task, where an outage is an error
	names   []string
	users   []user
	key     []byte // never nil
	hashes  []uint64
}

// A user is a session's hold on one lookup.
type user interface {
	// beginBatch returns once the lookup can answer.
	beginBatch(ctx context.Context) error
	// answer is given nil for a key that is null.
	answer(key []byte) Answer
	prefetch(hashes []uint64)
	// fetch gets keys that answer has missed, in the order in which they were asked for. They stay until forget.
	fetch(ctx context.Context) error
	forget()
	close()
}

// Open returns a session for the named lookups, which must be in the set. outages may be nil. The caller must close the session.
func (set Set) Open(names []string, outages *outage.Board, log hclog.Logger) *Session {
	s := &Session{log: log, outages: outages, key: []byte{}, names: slices.Compact(slices.Sorted(slices.Values(names)))}
	for _, name := range s.names {
		s.users = append(s.users, set[name].open(s))
	}
	return s
}

// BeginBatch waits until each topic has been read to its end. It returns an error if a table has failed since.
func (s *Session) BeginBatch(ctx context.Context) error {
	return s.each(func(u user) error { return u.beginBatch(ctx) })
}

// Answer never waits. The key must be well formed.
func (s *Session) Answer(name []byte, key abi.Value) Answer {
	for i := range s.names {
		if s.names[i] != string(name) {
			continue
		}
		var isKey bool
		s.key, isKey = appendKey(s.key[:0], key)
		if len(s.key) > maxKeyBytes {
			s.key = []byte{}
			return failed(s.names[i], fmt.Sprintf("the key has more than %d bytes", maxKeyBytes))
		}
		if !isKey {
			return s.users[i].answer(nil)
		}
		return s.users[i].answer(s.key)
	}
	return failed(fmt.Sprintf("%.64q", name), "the stage did not name it when it was configured")
}

// maxPrefetch is about as many answers as stay in the processor's cache while a guest works through their records.
const maxPrefetch = 1024

// Prefetch brings the answers to some keys into the processor's cache. It asks no server, because a stage may yet drop a record or mask its key.
func (s *Session) Prefetch(name string, keys iter.Seq[abi.Value]) {
	i := slices.Index(s.names, name)
	if i < 0 {
		return
	}
	s.hashes = s.hashes[:0]
	for key := range keys {
		switch kind := key.Kind(); {
		case kind == abi.KindString:
			s.hashes = append(s.hashes, hashOf(key.Bytes()))
		case kind.IsInt():
			s.key, _ = appendKey(s.key[:0], key)
			s.hashes = append(s.hashes, hashOf(s.key))
		}
		if len(s.hashes) == maxPrefetch {
			break
		}
	}
	s.users[i].prefetch(s.hashes)
}

// Fetch gets the first of the keys that have been missed since the last call, and waits out outages.
func (s *Session) Fetch(ctx context.Context) error {
	return s.each(func(u user) error { return u.fetch(ctx) })
}

// Forget lets go of the answers that Fetch has got. Until then they are held, whatever the cache does.
func (s *Session) Forget() {
	for _, u := range s.users {
		u.forget()
	}
}

// Close ends the session. The last session of a lookup closes its connections, and frees its memory.
func (s *Session) Close() {
	for _, u := range s.users {
		u.close()
	}
	s.names, s.users = nil, nil
}

func (s *Session) each(f func(user) error) error {
	for i, u := range s.users {
		if err := f(u); err != nil {
			return fmt.Errorf("the lookup %s: %w", s.names[i], err)
		}
	}
	return nil
}

// retry waits out an outage of a lookup.
func (s *Session) retry(ctx context.Context, name string, try func() error) error {
	if s.outages == nil {
		return try()
	}
	return s.outages.For("lookup "+name).Retry(ctx, try)
}
