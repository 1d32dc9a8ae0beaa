package configfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// parseJSON builds the same tree as the YAML parser does. That parser cannot be used, because it refuses some of JSON's
// tabs and escapes.
func (f *File) parseJSON(text []byte) error {
	lineAt := func(offset int64) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return fmt.Errorf("line %d is not JSON: %w", lineAt(syntax.Offset), syntax)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	line := 1
	var counted int64 // the offset up to which line breaks have been counted
	for {
		token, err := decoder.Token()
		if err != nil { // The text is one valid document, so this is its end.
			return f.readDocuments(open[0].Content)
		}
		line += bytes.Count(text[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: line, Value: fmt.Sprint(token)}
		parent := open[len(open)-1]
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind = yaml.MappingNode
			open = append(open, node)
		case json.Delim('['):
			node.Kind = yaml.SequenceNode
			open = append(open, node)
		case nil:
			node.Tag = "!!null"
		}
		parent.Content = append(parent.Content, node)
	}
}
