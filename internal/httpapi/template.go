package httpapi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

// A template is a text with variables in it. It starts and ends with a piece of text, which may be empty.
type template []piece

// A piece is text, or else a variable.
type piece struct {
	text       string
	isVariable bool
	variable   int // its index in [Config.Variables]
}

var (
	// variablePattern lets a brace stand inside quotes.
	variablePattern = regexp.MustCompile(`\$\{((?:"[^"]*"|'[^']*'|[^{}"'])*)\}`)
	// directivePattern matches what FreeMarker would not take as text, apart from a variable.
	directivePattern = regexp.MustCompile(`</?[#@]|#\{|\[#[a-z]+[ \]]`)
)

// template parses a setting's text, and adds its variables to the config's. It returns nil for an empty text.
func (p *parser) template(setting, text string) (t template) {
	if text == "" {
		return nil
	}
	from := 0
	for _, match := range variablePattern.FindAllStringSubmatchIndex(text, -1) {
		t = append(t, piece{text: text[from:match[0]]}, piece{isVariable: true, variable: len(p.config.Variables)})
		p.config.Variables = append(p.config.Variables, abi.Variable{Setting: setting, Text: strings.TrimSpace(text[match[2]:match[3]])})
		from = match[1]
	}
	t = append(t, piece{text: text[from:]})
	for _, piece := range t {
		switch {
		case strings.Contains(piece.text, "${"):
			p.problems.Errorf(setting, "has a ${ that is not closed, or that has another inside it")
		case directivePattern.MatchString(piece.text):
			p.problems.Errorf(setting, "has a FreeMarker directive, such as <#if>; only variables of the form ${...} are supported")
		}
	}
	return t
}

// cut splits the template at the first separator that is outside its variables.
func (t template) cut(separator string) (before, after template, found bool) {
	for i, p := range t {
		if left, right, found := strings.Cut(p.text, separator); found {
			return append(slices.Clone(t[:i]), piece{text: left}), append(template{{text: right}}, t[i+1:]...), true
		}
	}
	return t, nil, false
}

func (t template) split(separator string) (parts []template) {
	for t != nil {
		var part template
		part, t, _ = t.cut(separator)
		parts = append(parts, part)
	}
	return parts
}

// trim removes the white space at both ends.
func (t template) trim() template {
	trimmed := slices.Clone(t)
	if last := len(t) - 1; last >= 0 {
		trimmed[0].text = strings.TrimLeft(trimmed[0].text, " \t\r\n")
		trimmed[last].text = strings.TrimRight(trimmed[last].text, " \t\r\n")
	}
	return trimmed
}

// text returns the template without its variables, and reports whether it has none.
func (t template) text() (text string, isText bool) {
	var b strings.Builder
	for _, p := range t {
		b.WriteString(p.text)
	}
	return b.String(), !t.hasVariables()
}

func (t template) hasVariables() bool {
	return slices.ContainsFunc(t, func(p piece) bool { return p.isVariable })
}

func (t template) mapText(change func(string) string) template {
	changed := slices.Clone(t)
	for i := range changed {
		changed[i].text = change(changed[i].text)
	}
	return changed
}

// fill returns the text with each variable's value in its place. It reports false if a value is null, which counts as empty.
func (t template) fill(values []abi.Value, escape func(string) string) (text string, isComplete bool) {
	if len(t) == 1 {
		return t[0].text, true
	}
	var b strings.Builder
	isComplete = true
	for _, p := range t {
		b.WriteString(p.text)
		if p.isVariable {
			b.WriteString(escape(values[p.variable].Text()))
			isComplete = isComplete && !values[p.variable].IsNull()
		}
	}
	return b.String(), isComplete
}

// mustBeEscaped matches an escape, or a byte that cannot stand in a URL's path or query.
var mustBeEscaped = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^A-Za-z0-9._~!$&'()*+,;=:@/?-]`)

// escapeWhatIsNot escapes text that a user has written into a URL. What the user has escaped stays as it is.
func escapeWhatIsNot(text string) string {
	return mustBeEscaped.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '%' && len(match) > 1 {
			return match
		}
		var escaped strings.Builder
		for _, c := range []byte(match) {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
		return escaped.String()
	})
}
