// Package scaffold starts a plugin's project, and builds one with its language's toolchain.
package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// Languages returns the languages that have an SDK.
func Languages() []string {
	var names []string
	for _, t := range toolchains {
		names = append(names, t.language)
	}
	return names
}

// Names derives the names of a plugin and of its type from its folder. The folder "Add region" gives add-region and AddRegion.
func Names(dir string) (module, typeName string, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return "", "", err
	}
	words := strings.FieldsFunc(filepath.Base(dir), func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) })
	if len(words) == 0 {
		return "", "", fmt.Errorf("%s: the plugin is named after its folder, so give that a name with a letter or a digit", dir)
	}
	for _, word := range words {
		letters := []rune(word)
		letters[0] = unicode.ToUpper(letters[0])
		typeName += string(letters)
	}
	return strings.ToLower(strings.Join(words, "-")), typeName, nil
}

// New writes a working plugin of one of the [Kinds] into dir, which may hold nothing but hidden files. It overwrites no file.
func New(kind, language, dir string) error {
	module, typeName, err := Names(dir)
	if err != nil {
		return err
	}
	files, hasKind := projectFiles(kind, language)
	if !hasKind {
		return fmt.Errorf("the SDK for %s cannot make a %s; use --lang %s", language, kind, strings.Join(LanguagesFor(kind), " or --lang "))
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !hidden(e.Name()) }) {
		return fmt.Errorf("%s is not empty; name a new folder, or an empty one", dir)
	}

	rename := strings.NewReplacer("my-plugin", module, "MyPlugin", typeName)
	for _, file := range files {
		path := filepath.Join(dir, filepath.FromSlash(file.Name))
		if _, err := os.Lstat(path); err == nil {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(rename.Replace(string(file.Data))), 0o666); err != nil {
			return err
		}
	}
	return nil
}

func hidden(name string) bool { return strings.HasPrefix(name, ".") }
