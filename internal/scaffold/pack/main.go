// Pack writes the projects for `ferrule plugin new` into internal/assets, as one archive for each language.
// `make generate` runs it from the root of the checkout.
package main

import (
	"errors"
	"io/fs"
	"log"
	"os"
	"path"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/ferrule-connect/ferrule/internal/scaffold"
)

const templates = "internal/scaffold/templates/"

// A source names the files below dir that match pattern, and the folder of the project that they are copied to.
type source struct{ dir, pattern, to string }

var sdks = map[string][]source{
	"go":             {{"abi", "*.go", "sdk/abi"}},
	"rust":           {{"abi/rust", "*.toml", "sdk"}, {"abi/rust/src", "*.rs", "sdk/src"}},
	"assemblyscript": {{"abi/assemblyscript", "*.ts", "sdk"}},
	"c":              {{"abi/c", "*.[ch]", "sdk"}},
}

func main() {
	for language, sdk := range sdks {
		archive := &txtar.Archive{Comment: []byte("Written by `make generate`. DO NOT EDIT.\n")}
		var err error
		for _, s := range append(templatesOf(language), sdk...) {
			err = errors.Join(err, s.addTo(archive))
		}
		if err == nil {
			err = os.WriteFile("internal/assets/projects/"+language+".txtar", txtar.Format(archive), 0o644)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

// templatesOf returns a language's build files, and each kind of plugin that it has a template for, in a folder named after the kind.
func templatesOf(language string) []source {
	sources := []source{{templates + language, "*", ""}}
	for _, kind := range scaffold.Kinds() {
		code := path.Join(templates, kind, language)
		if _, err := os.Stat(code); !errors.Is(err, fs.ErrNotExist) {
			sources = append(sources, source{path.Join(templates, kind, "common"), "*", kind}, source{code, "*", kind})
		}
	}
	return sources
}

func (s source) addTo(archive *txtar.Archive) error {
	files := os.DirFS(s.dir)
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") {
			return err
		}
		if match, err := path.Match(s.pattern, entry.Name()); !match {
			return err
		}
		data, err := fs.ReadFile(files, name)
		// A go.mod under its own name would make its folder another module.
		archive.Files = append(archive.Files, txtar.File{Name: path.Join(s.to, strings.TrimSuffix(name, ".in")), Data: data})
		return err
	})
}
