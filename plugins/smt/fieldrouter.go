//go:build !core

package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const (
	maxTopicName = 249
	topicRule    = "a topic's name has 1 to 249 letters, digits, dots, hyphens and underscores, and is not . or .."
)

var fieldRouter = bothForms(routerBy)

func routerBy(suffix string, part abi.Parts) guest.Provider {
	return guest.Provider{
		Types: own("FieldRouter" + suffix),
		Doc:   "Renames the topic after a field, and changes nothing else. It also reads JSON in a string or bytes.",
		Settings: []abi.Setting{
			{Name: "field", Required: true, Doc: "The field, which holds a string, an integer or a boolean."},
			{Name: "topic.format", Default: "${field}", Doc: "The new name, in which ${topic} and ${field} are replaced."},
			{
				Name: "on.missing.field", Default: "fail", Choices: []string{"fail", "keep"},
				Doc: "Whether a record fails, or keeps its topic, when the field is missing or null, as it is in a tombstone.",
			},
			fieldSyntax,
		},
		New: func(s abi.Settings) (guest.Stage, error) {
			operand := newOperand(part, s)
			field := operand.pathToOne("field", s.String("field"))
			keeps := s.String("on.missing.field") == "keep"
			route, err := topicFormat(s.String("topic.format"))
			return guest.Stage{Reads: part, Writes: abi.PartMeta, Form: abi.FormDocument, Fields: operand.fields, Apply: func(r *abi.Record) error {
				v, err := field.get(operand.of(r).Value)
				switch {
				case err != nil:
					return err
				case v.IsNull() && keeps:
					return nil
				case v.IsNull():
					return fieldError(field.text, "is missing or null; to leave such records on their topic set on.missing.field=keep"+field.hint())
				}
				text, ok := topicPart(v)
				if !ok {
					return fieldError(field.text, "is "+v.Kind().String()+"; route by a string, an integer or a boolean")
				}
				r.Topic, ok = route(r.Topic, text)
				if !ok {
					return fieldError(field.text, "gives no legal topic: "+topicRule)
				}
				return nil
			}}, errors.Join(operand.err, err)
		},
	}
}

func topicPart(v abi.Value) (string, bool) {
	switch kind := v.Kind(); {
	case kind == abi.KindBoolean:
		return strconv.FormatBool(v.Bool()), true
	case kind.IsInt():
		return strconv.FormatInt(v.Int(), 10), true
	default:
		return v.Text(), kind == abi.KindString
	}
}

// topicFormat returns a function that fills in the format, and reports whether the result is legal.
func topicFormat(format string) (route func(topic, field string) (string, bool), _ error) {
	route = func(topic, field string) (string, bool) {
		if len(field) > maxTopicName {
			return "", false
		}
		// The field is substituted last, so that its text is never treated as a placeholder.
		name := strings.ReplaceAll(strings.ReplaceAll(format, "${topic}", topic), "${field}", field)
		return name, isTopicName(name)
	}
	if !strings.Contains(format, "${field}") {
		return nil, settingError("topic.format", "must have ${field} in it; for a fixed name use RegexRouter")
	}
	if _, ok := route("t", "f"); !ok {
		return nil, settingError("topic.format", "gives no legal topic: its placeholders are ${topic} and ${field}, and "+topicRule)
	}
	return route, nil
}

func isTopicName(name string) bool {
	for _, c := range []byte(name) {
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (c < '0' || c > '9') && c != '.' && c != '-' && c != '_' {
			return false
		}
	}
	return name != "" && name != "." && name != ".." && len(name) <= maxTopicName
}
