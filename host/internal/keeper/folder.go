package keeper

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/atomicfile"
)

// format is the version of a folder's layout. Every later release must read every earlier one.
const format = 1

const stateFile = "plugins.json"

// maxFileName is the limit of common file systems. Escaping can turn one character of a connector's name into nine bytes.
const maxFileName = 255

// A state is the content of stateFile. It identifies a module by its SHA-256, or by the constant bundled.
type state struct {
	Format     int             `json:"format"`
	Slots      map[string]slot `json:"slots"` // by role, type and pinned version
	RolledBack []rollback      `json:"rolledBack,omitempty"`
}

// A slot is one plugin type that the connector uses.
type slot struct {
	Serving string `json:"serving"`
	Good    string `json:"good"` // the same as Serving, unless Serving is on trial
	// Outranked lists the other files that provide the type. They do not take over when the serving file is removed.
	Outranked []string `json:"outranked,omitempty"`
	// Types holds the type's canonical name in the Serving and Good modules, because a config may use an alias that
	// only a bundled module has. For an Extism plugin it holds the stem of the file name.
	Types map[string]string `json:"types"`
}

type rollback struct {
	Hash   string `json:"hash"`
	Reason string `json:"reason"`
}

func (s *state) uses(id string) bool {
	for _, slot := range s.Slots {
		if slot.Serving == id || slot.Good == id {
			return true
		}
	}
	return false
}

// A folder is the path that holds one connector's state and a copy of each module in it. The empty folder stores nothing.
type folder string

func folderOf(dir, connector string) folder {
	if dir == "" {
		return ""
	}
	name := "connector-" + url.PathEscape(connector)
	if len(name) > maxFileName {
		name = fmt.Sprintf("%.128s-%x", name, sha256.Sum256([]byte(connector)))
	}
	return folder(filepath.Join(dir, name))
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) read() (state, error) {
	fresh := state{Format: format}
	text, err := os.ReadFile(f.path(stateFile))
	if f == "" || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return fresh, nil
	}
	var stored state
	if err == nil && (json.Unmarshal(text, &stored) != nil || stored.Format != format) {
		err = fmt.Errorf("%s is damaged, or from a later Ferrule", f.path(stateFile))
	}
	if err != nil {
		return fresh, fmt.Errorf("which plugins the connector last ran is not known: %w; to take those in the folders, run `ferrule plugin forget`", err)
	}
	return stored, nil
}

func (f folder) readModule(hash string) (path string, wasm []byte, err error) {
	path = f.path(filepath.Base(hash) + ".wasm")
	wasm, err = os.ReadFile(path)
	if err == nil && fmt.Sprintf("%x", sha256.Sum256(wasm)) != hash {
		err = fmt.Errorf("%s is damaged", path)
	}
	return path, wasm, err
}

// write stores the modules first, then the state that refers to them, and finally removes the modules that are no longer used.
func (f folder) write(s state, modules map[string]*sandbox.Module) error {
	text, _ := json.MarshalIndent(s, "", "  ") // The state is plain data.
	old, err := os.ReadFile(f.path(stateFile))
	onlyBundled := err != nil && len(modules) == 0 // A connector that has only ever run bundled plugins stores nothing.
	if f == "" || onlyBundled || bytes.Equal(old, text) {
		return nil
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	for hash, module := range modules {
		if _, err := os.Stat(f.path(hash + ".wasm")); err != nil {
			if err := atomicfile.Write(f.path(hash+".wasm"), module.Wasm); err != nil {
				return err
			}
		}
	}
	if err := atomicfile.Write(f.path(stateFile), text); err != nil {
		return err
	}
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		if hash, ok := strings.CutSuffix(entry.Name(), ".wasm"); ok && !s.uses(hash) {
			err = errors.Join(err, os.Remove(f.path(entry.Name())))
		}
	}
	return err
}

// Forget removes what is stored under dir for a connector, and reports whether there was anything.
func Forget(dir, connector string) (bool, error) {
	f := folderOf(dir, connector)
	if _, err := os.Stat(string(f)); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return false, nil
	}
	return true, os.RemoveAll(string(f))
}
