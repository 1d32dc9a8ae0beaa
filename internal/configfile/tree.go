package configfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxEntries limits the size of a config after its YAML aliases are expanded.
const maxEntries = 100_000

func (f *File) readDocuments(roots []*yaml.Node) error {
	switch {
	case slices.ContainsFunc(roots, isResource):
		f.Documents = roots
		return nil
	case len(roots) > 1:
		return fmt.Errorf("line %d starts a second document; give each connector a file of its own", roots[1].Line)
	case len(roots) == 0 || roots[0].Kind != yaml.MappingNode:
		return errors.New(`it holds no settings; write names with their values, or "name" and "config" as for Kafka Connect's REST API`)
	}
	return f.readTree(roots[0])
}

func isResource(root *yaml.Node) bool {
	if root.Kind != yaml.MappingNode {
		return false
	}
	return member(root, "spec_version") != nil || member(root, "kind") != nil && (member(root, "spec") != nil || member(root, "metadata") != nil)
}

// Flatten adds the settings in a mapping, in the same way as a YAML config is read. The mapping must come from f's own
// file.
func (f *File) Flatten(mapping *yaml.Node) error {
	budget := maxEntries
	return f.flatten("", mapping, mapping.Line, &budget)
}

// readTree takes a flat config, or the body of Connect's REST call: {name, config}.
func (f *File) readTree(root *yaml.Node) error {
	budget := maxEntries
	config, name := member(root, "config"), member(root, "name")
	if config == nil || config.Kind != yaml.MappingNode {
		return f.flatten("", root, root.Line, &budget)
	}
	if err := f.flatten("", config, config.Line, &budget); err != nil {
		return err
	}
	if state := member(root, "initial_state"); state != nil && !strings.EqualFold(state.Value, "running") {
		return fmt.Errorf("line %d: initial_state: a connector from a file always starts; remove the setting, or leave the file out", state.Line)
	}
	if name == nil {
		return nil
	}
	if inner, ok := f.Config["name"]; ok && inner != name.Value {
		return fmt.Errorf("line %d: name: is %q here and %q in config; make them the same", name.Line, name.Value, inner)
	}
	return f.flatten("name", name, name.Line, &budget)
}

func member(mapping *yaml.Node, name string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i+1]
		}
	}
	return nil
}

// flatten joins nested names with dots, and lists with commas. Scalars keep their
// text, so that 007 and 1.10 stay as they were written. Null is the same as unset.
func (f *File) flatten(name string, node *yaml.Node, line int, budget *int) error {
	*budget -= 1 + len(name)/100
	if *budget < 0 {
		return fmt.Errorf("line %d: there are more than %d settings", line, maxEntries)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return f.flatten(name, node.Alias, line, budget)
	case yaml.MappingNode:
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i]
			nested := name
			if key.Tag != "!!merge" {
				nested = strings.TrimPrefix(name+"."+strings.TrimSpace(key.Value), ".")
			}
			if err := f.flatten(nested, node.Content[i+1], key.Line, budget); err != nil {
				return err
			}
		}
	case yaml.SequenceNode:
		var items []string
		for _, item := range node.Content {
			if item.Kind != yaml.ScalarNode {
				return fmt.Errorf("line %d: %s: a list can hold only plain values; if this is text, put it in quotes", line, name)
			}
			items = append(items, item.Value)
		}
		f.set(name, strings.Join(items, ","), line)
	default:
		if node.Tag != "!!null" {
			f.set(name, node.Value, line)
		}
	}
	return nil
}
