// Package offsetfile keeps the offsets of a standalone worker's sources in one file.
package offsetfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"

	"github.com/gofrs/flock"

	"github.com/ferrule-connect/ferrule/internal/atomicfile"
)

// format is the version of the file's layout. Every later release must read every earlier one.
const format = 1

// javaMagic is the start of the serialized Java map that Kafka Connect stores in its own offsets file.
var javaMagic = []byte{0xAC, 0xED}

type content struct {
	Format     int                          `json:"format"`
	Connectors map[string]map[string]string `json:"connectors"` // offsets by connector name and partition
}

// A Store is an open offsets file. It is safe for concurrent use.
type Store struct {
	path string
	lock *flock.Flock

	mu      sync.Mutex
	content content
}

// Open reads the file, which need not exist, and locks it against other workers until Close.
func Open(path string) (*Store, error) {
	s := &Store{path: path, lock: flock.New(path + ".lock"), content: content{Format: format}}
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another worker is using %s; give each a file of its own", path)
	}
	if err := s.load(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if s.content.Connectors == nil {
		s.content.Connectors = map[string]map[string]string{}
	}
	return s, nil
}

func (s *Store) load() error {
	text, err := os.ReadFile(s.path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0:
		return nil
	case err != nil:
		return err
	case bytes.HasPrefix(text, javaMagic):
		return fmt.Errorf("%s is Kafka Connect's, which Ferrule cannot read and will not overwrite; name another file, and the sources start from their beginnings", s.path)
	}
	s.content = content{}
	err = json.Unmarshal(text, &s.content)
	switch {
	case s.content.Format > format:
		return fmt.Errorf("%s has format %d, and this Ferrule reads up to %d; upgrade it", s.path, s.content.Format, format)
	case err != nil || s.content.Format < 1:
		return fmt.Errorf("%s is not an offsets file; restore it, or remove it to start every source from its beginning", s.path)
	}
	return nil
}

// Get returns a connector's offsets, by partition.
func (s *Store) Get(connector string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.content.Connectors[connector])
}

// Put stores some of a connector's offsets, and returns once they are on disk. An empty offset deletes its partition.
func (s *Store) Put(connector string, offsets map[string]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.content.Connectors[connector] == nil {
		s.content.Connectors[connector] = map[string]string{}
	}
	maps.Copy(s.content.Connectors[connector], offsets)
	maps.DeleteFunc(s.content.Connectors[connector], func(_, offset string) bool { return offset == "" })
	text, err := json.MarshalIndent(s.content, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(s.path, append(text, '\n'))
}

// Close releases the lock on the file.
func (s *Store) Close() error { return s.lock.Close() }
