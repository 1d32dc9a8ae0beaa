// Package atomicfile writes files that a crash leaves whole: either as they were, or as they were to be.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write replaces the file at path, and returns once that would outlive a power cut. Only its owner can read the file.
func Write(path string, content []byte) error { return write(path, content, false) }

// Publish is Write for a file that everyone may read.
func Publish(path string, content []byte) error { return write(path, content, true) }

func write(path string, content []byte, public bool) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	if _, err = f.Write(content); err == nil && public {
		err = f.Chmod(0o644)
	}
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return SyncName(path)
}

// SyncName makes a new file's entry in its folder outlive a power cut.
func SyncName(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
