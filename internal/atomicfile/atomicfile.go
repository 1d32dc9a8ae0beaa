// Package atomicfile replaces files atomically. After a crash, a file has either its old content or its new content.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
)

// Write replaces the file at path, and returns when the change is durable. Only the file's owner can read it.
func Write(path string, content []byte) error { return write(path, content, false) }

// Publish is Write for a file that everyone may read.
func Publish(path string, content []byte) error { return write(path, content, true) }

func write(path string, content []byte, public bool) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err == nil && public {
		err = f.Chmod(0o644)
	}
	err = errors.Join(err, f.Sync(), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return SyncName(path)
}

// SyncName makes a new file's entry in its folder durable.
func SyncName(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
