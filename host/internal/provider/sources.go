package provider

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/internal/java/regex"
	"github.com/ferrule-connect/ferrule/internal/settings"
	"github.com/ferrule-connect/ferrule/internal/smallfile"
)

const (
	// A properties file may be as large as a config file. A file in a directory holds one value.
	maxPropertiesMiB = 4
	maxValueMiB      = 1
	// matchTimeout stops an allowlist.pattern that backtracks without end.
	matchTimeout = 2 * time.Second
)

// paths are the files and folders that a provider may read, or nil for all.
type paths []string

func allowedPaths(params map[string]string) (allowed paths) {
	for path := range strings.SplitSeq(params["allowed.paths"], ",") {
		if path := strings.TrimSpace(path); path != "" {
			allowed = append(allowed, path)
		}
	}
	return allowed
}

// read returns a file's content. It follows symbolic links first, so that a link cannot lead outside the allowed paths.
// Its error does not reveal whether a forbidden file exists.
func (allowed paths) read(path string, mebibytes int) (target string, content []byte, err error) {
	target, err = canonical(path)
	permits := func(root string) bool {
		if err != nil {
			return contains(root, path)
		}
		root, rootErr := canonical(root)
		return rootErr == nil && contains(root, target)
	}
	if allowed != nil && !slices.ContainsFunc(allowed, permits) {
		return "", nil, errors.New("the provider's allowed.paths leave that file out")
	}
	if err == nil {
		content, err = smallfile.Read(target, mebibytes)
	}
	return target, content, err
}

func canonical(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

func contains(root, path string) bool {
	rel, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(rel)
}

func (allowed paths) fromProperties(path, key string) (string, error) {
	if path == "" {
		return "", errors.New("it names no file; write ${ALIAS:FILE:KEY}")
	}
	path, content, err := allowed.read(path, maxPropertiesMiB)
	if err != nil {
		return "", err
	}
	file, err := configfile.Parse(path, bytes.NewReader(content))
	if err != nil {
		return "", err
	}
	value, ok := file.Config[key]
	if !ok {
		return "", errors.New("the file has no such key")
	}
	return value, nil
}

func (allowed paths) fromDirectory(dir, key string) (string, error) {
	if dir == "" || key != filepath.Base(key) {
		return "", errors.New("write ${ALIAS:FOLDER:FILE}, where FILE is a plain name")
	}
	_, content, err := allowed.read(filepath.Join(dir, key), maxValueMiB)
	if err != nil {
		return "", err
	}
	value, err := io.ReadAll(configfile.Text(bytes.NewReader(content)))
	// Editors and echo end a file with a line break, which is not part of the password.
	return strings.TrimRight(string(value), "\r\n"), err
}

func fromEnvironment(params map[string]string, problems *settings.Problems) lookup {
	text, limited := params["allowlist.pattern"]
	pattern, err := regex.CompileWithTimeout(strings.TrimSpace(text), matchTimeout)
	if err != nil {
		problems.Errorf("param.allowlist.pattern", "%v", err)
	}
	return func(path, name string) (string, error) {
		if path != "" {
			return "", errors.New("a variable has no path; write ${ALIAS:NAME}")
		}
		if limited && (pattern == nil || !pattern.Matches(name)) {
			return "", errors.New("the provider's allowlist.pattern leaves that variable out")
		}
		value, ok := os.LookupEnv(name)
		if !ok {
			return "", errors.New("the worker has no such environment variable")
		}
		return value, nil
	}
}
