package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

func (f *File) parseYAML(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var roots []*yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return f.readDocuments(roots)
		case err != nil && strings.Contains(err.Error(), "anchor '"):
			// The library's error would quote a password that starts with a star.
			return errors.New("a value starts with *, but names no anchor; if it is text, put it in quotes")
		case err != nil:
			return fmt.Errorf("%w%s", err, pasteHint(text))
		case document.Content[0].Tag != "!!null":
			roots = append(roots, document.Content[0])
		}
	}
}

// pasteHint names characters that editors and web pages often add to YAML, because the parser's error does not.
func pasteHint(text []byte) string {
	for i, line := range strings.Split(string(text), "\n") {
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Sprintf("; line %d is indented with a tab, where YAML needs spaces", i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf("; remove the Markdown fence on line %d", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space, where YAML needs a plain one", i+1)
		}
	}
	return ""
}
