// Package smallfile reads the files that settings name: certificates, keys and tokens.
package smallfile

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// ErrUnfit is wrapped by the error for what is too large, or no regular file.
var ErrUnfit = errors.New("is not a regular file")

// Read returns the content of a regular file of at most so many mebibytes.
func Read(path string, mebibytes int) ([]byte, error) {
	unfit := fmt.Errorf("%s %w of at most %d MiB", path, ErrUnfit, mebibytes)
	// Opening a pipe would wait for its other end, and could not be stopped.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, unfit
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	// The size that a file states is no bound: it may grow, and those under /proc state none.
	limit := mebibytes << 20
	content, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(content) > limit {
		return nil, unfit
	}
	return content, err
}
