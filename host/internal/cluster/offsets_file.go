package cluster

import (
	"bytes"
	"context"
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

// fileFormat is the version of the offsets file's layout. Every later release must read every earlier one.
const fileFormat = 1

// javaMagic is the start of the serialized Java map that Kafka Connect stores in its own offsets file.
var javaMagic = []byte{0xAC, 0xED}

type fileContent struct {
	Format     int                          `json:"format"`
	Connectors map[string]map[string]string `json:"connectors"` // offsets by connector name and partition
}

// fileOffsets keeps a standalone worker's offsets in a file, which it locks and reads when a source first needs it.
type fileOffsets struct {
	path string

	mu      sync.Mutex
	lock    *flock.Flock // nil until the file has been read
	content fileContent
}

// load locks the file against other workers and reads it, unless it has done so already. The file need not exist.
func (o *fileOffsets) load() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lock != nil {
		return nil
	}
	lock := flock.New(o.path + ".lock")
	locked, err := lock.TryLock()
	if locked {
		o.content, err = readOffsetsFile(o.path)
	} else if err == nil {
		err = fmt.Errorf("another worker is using %s; give each a file of its own", o.path)
	}
	if err != nil {
		return fmt.Errorf("offset.storage.file.filename: %w", errors.Join(err, lock.Close()))
	}
	o.lock = lock
	return nil
}

func readOffsetsFile(path string) (content fileContent, _ error) {
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0:
		return fileContent{Format: fileFormat}, nil
	case err != nil:
		return content, err
	case bytes.HasPrefix(text, javaMagic):
		return content, fmt.Errorf("%s is Kafka Connect's, which Ferrule cannot read and will not overwrite; name another file, and the sources start from their beginnings", path)
	}
	err = json.Unmarshal(text, &content)
	switch {
	case content.Format > fileFormat:
		return content, fmt.Errorf("%s has format %d, and this Ferrule reads up to %d; upgrade it", path, content.Format, fileFormat)
	case err != nil || content.Format < 1:
		return content, fmt.Errorf("%s is not an offsets file; restore it, or remove it to start every source from its beginning", path)
	}
	return content, nil
}

func writeOffsetsFile(path string, content fileContent) error {
	text, _ := json.MarshalIndent(content, "", "  ") // The content is plain data, so this cannot fail.
	return atomicfile.Write(path, append(text, '\n'))
}

// applyOffsets copies the changed offsets, and deletes the partitions whose offset is empty.
func applyOffsets(offsets, changed map[string]string) {
	maps.Copy(offsets, changed)
	maps.DeleteFunc(offsets, func(_, offset string) bool { return offset == "" })
}

func (o *fileOffsets) open(_ context.Context, connector string, _ int) (Cursor, error) {
	return fileCursor{o, connector}, o.load()
}

func (o *fileOffsets) get(_ context.Context, connector string) (map[string]string, error) {
	if err := o.load(); err != nil {
		return nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.content.Connectors[connector]), nil
}

func (o *fileOffsets) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lock != nil {
		_ = o.lock.Close() // The lock also ends with the process.
	}
}

type fileCursor struct {
	file      *fileOffsets
	connector string
}

func (c fileCursor) Put(_ context.Context, offsets map[string]string) error {
	c.file.mu.Lock()
	defer c.file.mu.Unlock()
	content := &c.file.content
	if content.Connectors == nil {
		content.Connectors = map[string]map[string]string{}
	}
	if content.Connectors[c.connector] == nil {
		content.Connectors[c.connector] = map[string]string{}
	}
	applyOffsets(content.Connectors[c.connector], offsets)
	return writeOffsetsFile(c.file.path, *content)
}

func (fileCursor) Close() {}
