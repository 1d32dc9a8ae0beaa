// Package configfile reads a worker's or connector's config from a .properties, JSON or YAML file.
package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

// maxSize is far more than any config, inline certificates included.
const maxSize = 4 << 20

// A File is a flat config.
type File struct {
	Path   string
	Config map[string]string
	// Problems are warnings about how the file is written.
	Problems settings.Problems
	lines    map[string]int
}

// Text reads r as UTF-8, or as what its byte order mark says.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
}

// Read reads a file in the format that its name ends in. Any other ending means properties.
func Read(path string) (*File, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(Text(r), maxSize+1))
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, Config: map[string]string{}, lines: map[string]int{}}
	if err := f.parse(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

func (f *File) parse(text []byte) error {
	if len(text) > maxSize {
		return fmt.Errorf("it is larger than %d bytes, which no config is", maxSize)
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if isComment := bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")); !isComment && (!utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0) {
			return fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", i+1)
		}
	}
	text = bytes.ToValidUTF8(text, nil)

	switch strings.ToLower(filepath.Ext(f.Path)) {
	case ".json":
		return f.parseJSON(text)
	case ".yaml", ".yml":
		return f.parseYAML(text)
	default:
		if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
			return errors.New("it looks like JSON; give it a name that ends in .json")
		}
		return f.parseProperties(string(text))
	}
}

func (f *File) set(name, value string, line int) {
	if old, ok := f.Config[name]; ok && old != value {
		f.Problems.Warnf(name, "is set on line %d too; the last one counts", f.lines[name])
	}
	f.Config[name], f.lines[name] = value, line
}

// Where returns the file's path, with the line of the setting if the file has it.
func (f *File) Where(setting string) string {
	if line := f.lines[setting]; line > 0 {
		return fmt.Sprintf("%s:%d", f.Path, line)
	}
	return f.Path
}
