// Package smallfile reads the files that settings name: certificates, keys and tokens.
package smallfile

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// ErrUnfit is wrapped by the error for a file that is too large or is not a regular file.
var ErrUnfit = errors.New("is not a regular file")

// Read returns the content of a regular file of at most the given size in MiB.
func Read(path string, mebibytes int) ([]byte, error) {
	unfit := fmt.Errorf("%s %w of at most %d MiB", path, ErrUnfit, mebibytes)
	// Opening a named pipe would block until its other end is opened, and could not be cancelled.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, unfit
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	// The size from Stat cannot be trusted: a file may grow, and files under /proc report a size of 0.
	limit := mebibytes << 20
	content, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(content) > limit {
		return nil, unfit
	}
	return content, err
}
