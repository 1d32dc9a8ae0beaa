// Package configfile reads a worker's or connector's config from a .properties, JSON or YAML file.
package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

// maxSize is far more than any config, inline certificates included.
const maxSize = 4 << 20

var resourceKind = regexp.MustCompile(`(?m)^kind: +(connection|stream|secret) *$`)

// A Place is where something is written. Line is 0 for a whole file.
type Place struct {
	Path string
	Line int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.Path
	}
	return fmt.Sprintf("%s:%d", p.Path, p.Line)
}

// A File is a flat config, or a series of resource documents.
type File struct {
	Path   string
	Config map[string]string
	// Problems are warnings about how the file is written.
	Problems settings.Problems
	// Documents is set instead of Config when the file has the kind: and spec: of resources.
	Documents []*yaml.Node

	line   int
	places map[string]Place
}

// New returns an empty config that starts at the given place.
func New(at Place) *File {
	return &File{Path: at.Path, line: at.Line, Config: map[string]string{}, places: map[string]Place{}}
}

// Text reads r as UTF-8, or in the encoding that its byte order mark names.
func Text(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
}

// Read reads a flat config. The file's extension gives the format: .json, .yaml or .yml, and otherwise properties.
func Read(path string) (*File, error) {
	f, err := ReadAny(path)
	if err == nil && len(f.Documents) > 0 {
		return nil, fmt.Errorf("%s: it holds resource documents, where names with their values are needed", path)
	}
	return f, err
}

// ReadAny is Read for a file that may hold resource documents instead.
func ReadAny(path string) (*File, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return Parse(path, r)
}

// Parse is ReadAny for content that comes from a reader.
func Parse(path string, r io.Reader) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(Text(r), maxSize+1))
	if err != nil {
		return nil, err
	}
	f := New(Place{Path: path})
	if err := f.parse(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

func (f *File) parse(text []byte) error {
	if len(text) > maxSize {
		return fmt.Errorf("it is larger than %d bytes, which is too large for a config", maxSize)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	for i, line := range bytes.Split(text, []byte("\n")) {
		isComment := bytes.HasPrefix(bytes.TrimSpace(line), []byte("#"))
		if !isComment && (!utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0) {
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
		if resourceKind.Match(text) {
			return errors.New("it looks like resource documents; give it a name that ends in .yaml")
		}
		return f.parseProperties(string(text))
	}
}

func (f *File) set(name, value string, line int) {
	if old, ok := f.Config[name]; ok && old != value {
		f.Problems.Warnf(name, "is set on line %d too; the last one counts", f.places[name].Line)
	}
	f.Set(name, value, Place{f.Path, line})
}

// Set gives a setting its value, and notes where that was written.
func (f *File) Set(name, value string, at Place) {
	f.Config[name] = value
	f.places[name] = at
}

// Place returns where the setting is written, or where the config starts if it has no such setting.
func (f *File) Place(setting string) Place {
	if at, ok := f.places[setting]; ok {
		return at
	}
	return Place{f.Path, f.line}
}

// Where returns the setting's place as text.
func (f *File) Where(setting string) string { return f.Place(setting).String() }
