// Package file holds the connectors that read and write lines of a file. docs/file.md describes them.
package file

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
)

const allowedPaths = "file.allowed.paths"

var workerSettings = []abi.Setting{
	{Name: allowedPaths, Type: abi.TypeList, Doc: "The folders in which the file connectors may read and write. With none, they refuse every file."},
}

// SourceConnector returns FileStreamSource.
func SourceConnector() connector.Class { return sourceClass }

// SinkConnector returns FileStreamSink.
func SinkConnector() connector.Class { return sinkClass }

// A location is the path of a file inside an allowed folder.
type location struct {
	path string // as the config gives it
	root string // the allowed folder
	rel  string // the path relative to root
}

// locate finds the allowed folder that holds the configured file.
func locate(c connector.Config) (location, error) {
	loc := location{path: c.Settings.String("file")}
	target, err := filepath.Abs(loc.path)
	if err != nil || loc.path == "" {
		return loc, err
	}
	for _, dir := range c.Worker.List(allowedPaths) {
		loc.root, err = filepath.Abs(dir)
		if err != nil {
			return loc, err
		}
		loc.rel, err = filepath.Rel(loc.root, target)
		if err == nil && loc.rel != "." && filepath.IsLocal(loc.rel) {
			return loc, nil
		}
	}
	return loc, &abi.SettingError{
		Setting: "file",
		Message: fmt.Sprintf("%s is in no folder that the worker allows; add its folder to %s in the worker's file", loc.path, allowedPaths),
	}
}

// open opens a regular file. It does not follow a symbolic link out of the allowed folder.
func (loc location) open(flag int) (*os.File, os.FileInfo, error) {
	root, err := os.OpenRoot(loc.root)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	// Opening a named pipe would block until its other end is opened, and could not be cancelled.
	if info, err := root.Stat(loc.rel); err == nil && !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is not a regular file", loc.path)
	}
	f, err := root.OpenFile(loc.rel, flag, 0o666)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}
