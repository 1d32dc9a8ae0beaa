package resources

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// StreamName stands for each stream's name in a topic's template.
const StreamName = "{stream-name}"

var (
	// credentialName matches the settings of Kafka's clients, TLS and registries that hold a credential.
	credentialName = regexp.MustCompile(`(?i)(password|secret|jaas\.config|user\.info|token|keystore\.key)$`)
	propertyName   = regexp.MustCompile(`^[\w.-]+$`)
)

// A Draft is a connection that has not been written yet.
type Draft struct {
	Name       string
	Streams    []string
	Template   string // for the topics' names
	Properties map[string]string
}

// Write returns the draft as a v2 document. It refuses to write a secret's value: a property for a credential must name
// one of the set's secrets, or be a reference.
func (s *Set) Write(d Draft) ([]byte, error) {
	for _, name := range slices.Sorted(maps.Keys(d.Properties)) {
		switch value := d.Properties[name]; {
		case !propertyName.MatchString(name):
			return nil, errors.New("a property's name can have only letters, digits, dots, dashes and underscores")
		case isSecretProperty(name):
			if _, err := s.findSecret(value); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		case credentialName.MatchString(name) && !wholeReference.MatchString(value):
			return nil, fmt.Errorf("%s: would print a credential; give a ${provider:...} reference", name)
		}
	}
	if len(d.Streams) > MaxStreams {
		return nil, fmt.Errorf("there are %d streams, and a connection may have %d; choose fewer", len(d.Streams), MaxStreams)
	}

	type streamMapping struct {
		Stream    string            `yaml:"stream_name"`
		Specifier map[string]string `yaml:"external_resource_specifier"`
	}
	var out struct {
		Kind        string
		Metadata    struct{ Name string }
		SpecVersion string `yaml:"spec_version"`
		Spec        struct {
			Connector, Type string
			Mappings        []streamMapping   `yaml:"stream_mappings"`
			Properties      map[string]string `yaml:",omitempty"`
		}
	}
	out.Kind = "connection"
	out.Metadata.Name = d.Name
	out.SpecVersion = "v2"
	out.Spec.Connector = connectorName
	out.Spec.Type = "sink"
	out.Spec.Properties = d.Properties
	for _, stream := range d.Streams {
		topic := strings.ReplaceAll(d.Template, StreamName, stream)
		if err := kafka.CheckTopic(topic); err != nil {
			return nil, fmt.Errorf("the template gives %q for the stream %q: %w; its one placeholder is %s", topic, stream, err, StreamName)
		}
		out.Spec.Mappings = append(out.Spec.Mappings, streamMapping{stream, map[string]string{"topic": topic}})
	}

	text := bytes.NewBufferString("---\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(out), encoder.Close())
	return text.Bytes(), err
}
