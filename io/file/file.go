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

// A place is a file inside an allowed folder.
type place struct {
	path      string // as the config gives it
	root, rel string
}

func locate(c connector.Config) (place, error) {
	p := place{path: c.Settings.String("file")}
	target, err := filepath.Abs(p.path)
	if err != nil || p.path == "" {
		return p, err
	}
	for _, dir := range c.Worker.List(allowedPaths) {
		if p.root, err = filepath.Abs(dir); err != nil {
			return p, err
		}
		if p.rel, err = filepath.Rel(p.root, target); err == nil && p.rel != "." && filepath.IsLocal(p.rel) {
			return p, nil
		}
	}
	return p, &abi.SettingError{Setting: "file", Message: fmt.Sprintf("%s is in no folder that the worker allows; add its folder to %s in the worker's file", p.path, allowedPaths)}
}

// open opens a regular file. No link can lead it out of the allowed folder.
func (p place) open(flag int) (*os.File, os.FileInfo, error) {
	root, err := os.OpenRoot(p.root)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	// Opening a pipe would wait for its other end, and could not be stopped.
	if info, err := root.Stat(p.rel); err == nil && !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is not a regular file", p.path)
	}
	f, err := root.OpenFile(p.rel, flag, 0o666)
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
