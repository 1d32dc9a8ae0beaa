package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const variableAdvice = "use key, key.FIELD, value, value.FIELD, header.NAME, topic, partition, offset, timestamp or id, with ? after one that may be missing"

// A variable is one ${...} of the config.
type variable struct {
	// subject names the variable in errors.
	subject    string
	isOptional bool
	part       abi.Parts
	// root returns the part of the record that path leads into.
	root func(*abi.Record) abi.Value
	path []string
}

func parseVariables(settings abi.Settings) ([]variable, error) {
	var all []variable
	var problems []error
	for _, given := range settings.Variables() {
		v, isValid := parseVariable(given)
		refuse := func(problem string) {
			problems = append(problems, &abi.SettingError{Setting: given.Setting, Message: "has ${" + given.Text + "}, " + problem})
		}
		switch {
		case !isValid:
			refuse("which is no variable; " + variableAdvice)
		case given.Setting == bodySetting && settings.Bool(sendValueSetting):
			refuse("but the record's value is the body; set " + sendValueSetting + "=false")
		case strings.HasPrefix(given.Text, "header.") && settings.Surroundings().GuessesHeaderTypes:
			refuse("but " + guessedHeaders)
		}
		all = append(all, v)
	}
	return all, errors.Join(problems...)
}

func parseVariable(given abi.Variable) (v variable, isValid bool) {
	v.subject = "${" + given.Text + "} in " + given.Setting
	text, isOptional := strings.CutSuffix(given.Text, "?")
	v.isOptional = isOptional
	name, rest, hasRest := strings.Cut(text, ".")
	switch name {
	case "key":
		v.part = abi.PartKey
		v.root = func(r *abi.Record) abi.Value { return r.Key.Value }
	case "value":
		v.part = abi.PartValue
		v.root = func(r *abi.Record) abi.Value { return r.Value.Value }
	case "header":
		v.part = abi.PartHeaders
		v.root = func(r *abi.Record) abi.Value { return lastHeader(r, rest) }
		return v, rest != ""
	case "id":
		v.part = abi.PartHeaders // The origin comes with the headers.
		v.root = func(*abi.Record) abi.Value { return abi.String(guest.Origin().ID()) }
		return v, !hasRest
	default:
		v.part = abi.PartMeta
		v.root = metadata[name]
		return v, v.root != nil && !hasRest
	}
	if !hasRest {
		return v, true
	}
	v.path, isValid = parsePath(rest)
	return v, isValid
}

var metadata = map[string]func(*abi.Record) abi.Value{
	"topic":     func(r *abi.Record) abi.Value { return abi.String(r.Topic) },
	"partition": func(r *abi.Record) abi.Value { return numberUnlessNone(int64(r.Partition)) },
	"offset":    func(r *abi.Record) abi.Value { return numberUnlessNone(r.Offset) },
	"timestamp": func(r *abi.Record) abi.Value { return numberUnlessNone(r.Timestamp) },
}

func numberUnlessNone(n int64) abi.Value {
	if n == abi.None {
		return nil
	}
	return abi.Int(abi.KindInt64, n)
}

func lastHeader(r *abi.Record, name string) abi.Value {
	for _, h := range slices.Backward(r.Headers) {
		if h.Name == name {
			return h.Value
		}
	}
	return nil
}

// parsePath splits a path at its dots. A name between backticks may have dots in it.
func parsePath(text string) (path []string, isValid bool) {
	for hasMore := true; hasMore; {
		var name string
		if quoted, isQuoted := strings.CutPrefix(text, "`"); isQuoted {
			var isClosed bool
			name, text, isClosed = strings.Cut(quoted, "`")
			text, hasMore = strings.CutPrefix(text, ".")
			if !isClosed || !hasMore && text != "" {
				return nil, false
			}
		} else {
			name, text, hasMore = strings.Cut(text, ".")
		}
		if name == "" {
			return nil, false
		}
		path = append(path, name)
	}
	return path, true
}

// valueIn returns the variable's text for a record, or null if it is optional and missing.
func (v *variable) valueIn(r *abi.Record) (abi.Value, error) {
	value := v.root(r)
	if len(v.path) > 0 && isText(value) {
		return nil, errors.New(v.subject + " names a field of plain text or bytes; use a converter that reads fields, such as JsonConverter")
	}
	for _, name := range v.path {
		value = child(value, name)
	}
	if value.IsNull() && v.isOptional {
		return abi.Null(), nil
	}
	if value.IsNull() {
		return nil, errors.New(v.subject + " is missing or null; if a query parameter or a header may be left out, put ? at the variable's end")
	}
	text, err := textOf(value)
	if err != nil {
		return nil, errors.New(v.subject + " " + err.Error())
	}
	return abi.String(text), nil
}

// child returns a field by its name or an element by its index, or nil if there is none.
func child(parent abi.Value, name string) abi.Value {
	if parent.Kind().IsObject() {
		return parent.Field(name)
	}
	index, err := strconv.Atoi(name)
	if err != nil || parent.Kind() != abi.KindArray {
		return nil
	}
	for item := range parent.Items() {
		if index == 0 {
			return item
		}
		index--
	}
	return nil
}
