package kafka

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
)

// SharedAdmins gives one admin client to all whose settings differ only in the names of the client and its group.
// It is for short requests that change nothing. The zero value is ready for use, and it is safe for concurrent use.
//
// Consumers cannot be shared, because a client is one member of one group. Producers are not, because
// a partition that has no leader holds up all of a client's writes, and so would stop other connectors.
type SharedAdmins struct {
	mu      sync.Mutex
	clients map[fingerprint]*SharedAdmin
}

// A SharedAdmin is a client that several may be using. Release it, and do not close it.
type SharedAdmin struct {
	Client *kadm.Client

	key       fingerprint
	users     int
	lastError atomic.Pointer[ConnectError]
}

// A ConnectError is one failure to connect. Each has an address of its own, so a user can tell whether there has been another.
type ConnectError struct{ Err error }

// LastError returns the latest failure to connect, or nil.
func (a *SharedAdmin) LastError() *ConnectError { return a.lastError.Load() }

// A fingerprint is a digest of a client's settings, which hold secrets.
type fingerprint [sha256.Size]byte

func (vs values) fingerprint(role Role) fingerprint {
	digest := sha256.New()
	_, _ = fmt.Fprintf(digest, "%q", role) // A hash takes all that it is given.
	for _, name := range slices.Sorted(maps.Keys(vs)) {
		if name != "client.id" && name != "group.id" && name != "group.instance.id" {
			_, _ = fmt.Fprintf(digest, "%q%q", name, vs[name].text)
		}
	}
	return fingerprint(digest.Sum(nil))
}

// Acquire returns a client with these settings.
func (s *SharedAdmins) Acquire(c *Config) (_ *SharedAdmin, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	admin := s.clients[c.fingerprint]
	// A client that has been refused may have an old key or token. Settings that have been read since may have the new one.
	if admin == nil || admin.LastError() != nil && Refused(admin.LastError().Err) {
		admin = &SharedAdmin{key: c.fingerprint}
		unnamed := *c
		unnamed.id = "ferrule-shared"
		admin.Client, err = unnamed.NewAdmin(Owner{Retrying: func(err error) { admin.lastError.Store(&ConnectError{err}) }})
		if err != nil {
			return nil, err
		}
		if s.clients == nil {
			s.clients = map[fingerprint]*SharedAdmin{}
		}
		s.clients[admin.key] = admin
	}
	admin.users++
	return admin, nil
}

// Release closes the client when its last user has released it.
func (s *SharedAdmins) Release(admin *SharedAdmin) {
	s.mu.Lock()
	admin.users--
	isUnused := admin.users == 0
	if isUnused && s.clients[admin.key] == admin {
		delete(s.clients, admin.key)
	}
	s.mu.Unlock()
	if isUnused {
		admin.Client.Close()
	}
}
