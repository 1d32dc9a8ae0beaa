package resources

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ferrule-connect/ferrule/internal/configfile"
)

const maxSecret = 64 << 10

// unresolved replaces a secret whose error has been reported, so that the connector does not also report it as missing.
const unresolved = "unresolved"

var (
	secretProperties = []string{"cluster.api.secret", "confluent-registry.api-secret"}
	secretSources    = []string{"value_literal", "value_file", "value_env_var"}
	wholeReference   = regexp.MustCompile(`^\$\{[^}:]+:[^}]+\}$`)

	errNoSecret = errors.New("must be the name or id of a kind: secret document in the given files, or a ${provider:...} reference, and never the secret itself")
)

// findSecret returns the document that a secret property names, or nil for a reference, which the worker fills in.
func (s *Set) findSecret(text string) (*document, error) {
	text = strings.TrimSpace(text)
	d := cmp.Or(s.secrets.byName[text], s.secretIDs.byName[text])
	if d == nil && !wholeReference.MatchString(text) {
		return nil, errNoSecret
	}
	return d, nil
}

func (d *document) secretValue() string {
	if !d.read {
		d.read = true
		d.value = cmp.Or(readSecret(d.spec), unresolved)
	}
	return d.value
}

// readSecret returns a secret's value. Its problems quote nothing from spec, not even a name, because one missing space
// after a colon makes the value part of the name.
func readSecret(spec part) string {
	var sources []part
	if spec.given() && spec.node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(spec.node.Content, 2) {
			source := spec.child(pair[0].Value, pair[1], pair[0].Line)
			if !slices.Contains(secretSources, pair[0].Value) {
				sources = nil
				break
			}
			if source.given() {
				sources = append(sources, source)
			}
		}
	}
	if len(sources) != 1 {
		spec.errorf("a secret needs exactly one of %s, and nothing else; put a literal in quotes", strings.Join(secretSources, ", "))
		return ""
	}

	source := sources[0]
	if source.required() == "" {
		return ""
	}
	var value string
	var err error
	switch source.path {
	case "spec.value_literal":
		value = source.raw()
	case "spec.value_file":
		value, err = readSecretFile(source.at.Path, source.text())
	default:
		value = os.Getenv(source.text())
		if value == "" {
			err = errors.New("that environment variable is not set, or is empty")
		}
	}
	// Editors, echo and YAML's blocks end text with a line break, which is not part of the password.
	value = strings.TrimRight(value, "\r\n")
	switch {
	case err != nil:
		source.errorf("%v", err)
	case strings.TrimSpace(value) == "":
		source.errorf("gives an empty secret")
	case len(value) > maxSecret:
		source.errorf("gives more than %d bytes, which is too long for a secret", maxSecret)
	default:
		return value
	}
	return ""
}

func readSecretFile(documentPath, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(documentPath), path)
	}
	var value []byte
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		value, err = io.ReadAll(io.LimitReader(configfile.Text(f), 2*maxSecret))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%w; a relative path starts at the folder of this file", failure.Err)
	}
	return string(value), err
}

func isSecretProperty(name string) bool { return slices.Contains(secretProperties, name) }
