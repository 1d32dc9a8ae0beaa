package host

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// MaxPluginBytes is the size of the largest plugin file that a worker loads.
const MaxPluginBytes = sandbox.MaxModuleSize

// A PluginFile is one .wasm file in the plugin folders.
type PluginFile struct {
	Path string
	// Hash, its SHA-256, and Manifest are those of its last good content. They are empty if it has had none.
	Hash     string
	Manifest abi.Manifest
	// Err says why its present content was refused.
	Err error
}

// PluginFiles lists the files as they were when the folders were last read.
func (w *Worker) PluginFiles() []PluginFile {
	var files []PluginFile
	for _, f := range w.plugins.Files() {
		file := PluginFile{Path: f.Path, Err: f.Err}
		if f.Module != nil {
			file.Hash, file.Manifest = f.Module.Hash, f.Module.Manifest
		}
		files = append(files, file)
	}
	return files
}

// ForgetPlugins removes the record of which plugins a connector ran, and which were rolled back, so that its next
// start takes those in the folders. It reports whether there was any. The connector must not be running.
func (w *Worker) ForgetPlugins(connector string) (bool, error) {
	return w.builds.Reset(connector)
}
