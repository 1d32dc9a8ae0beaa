//go:build !core

package main

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/plugins/internal/jsontext"
)

var decodeBase64Field = bothForms(base64Form)

func base64Form(suffix string, part abi.Parts) guest.Provider {
	provider := transform{
		doc: "Decodes one Base64 field of a map, a struct or JSON text, and leaves the rest as it is. A record passes unchanged when the field is missing or null.",
		settings: []abi.Setting{
			{Name: "field.path", Required: true, Doc: "The names that lead to the field, with dots between them, such as body.payload.data."},
			{
				Name: "decoded.format", Default: "text", Choices: []string{"text", "json", "bytes"},
				Doc: "What the field becomes: a string; the JSON document that it held, within JSON text; or bytes, within a map or a struct.",
			},
			{
				Name: fieldSyntax.Name, Default: fieldSyntax.Default, Choices: fieldSyntax.Choices,
				Doc: "With V2, field.path may also have [N] or [*] after an array's name, and backticks round a name that has dots or brackets.",
			},
		},
		configure: newBase64Field,
	}.form(suffix, part)
	provider.Types = own("DecodeBase64Field" + suffix)
	return provider
}

type base64Field struct {
	path   path
	format string
	kind   abi.Kind // of the decoded field
	schema func(*abi.Schema) (*abi.Schema, error)
}

func newBase64Field(s abi.Settings, operand *operand) (apply, error) {
	text := s.String("field.path")
	f := &base64Field{path: plainPath(text, strings.Split(text, ".")...), format: s.String("decoded.format"), kind: abi.KindString}
	if operand.nested {
		f.path = operand.path("field.path", text)
	} else {
		f.path = operand.use(f.path)
	}
	if slices.ContainsFunc(f.path.steps, func(s step) bool { return s.name == "" && !s.quoted && !s.isSubscript }) {
		return nil, settingError("field.path", "needs a name before and after each dot")
	}
	if f.format == "bytes" {
		f.kind = abi.KindBytes
	}
	f.schema = guest.Derive(func(s *abi.Schema) (*abi.Schema, error) { return f.retype(s, f.path.steps) })
	return func(r *abi.Record) (err error) {
		switch d := operand.of(r); d.Kind().Whole() {
		case abi.KindNull:
		case abi.KindString, abi.KindBytes:
			err = f.inText(d)
		case abi.KindMap, abi.KindStruct:
			err = f.inObject(d)
		default:
			err = errors.New("cannot be in " + d.Kind().String() + "; the transform needs a map, a struct or JSON text")
		}
		if err != nil {
			return fieldError(text, err.Error())
		}
		return nil
	}, nil
}

func (f *base64Field) inText(d *abi.Data) error {
	doc := d.Bytes()
	if f.kind == abi.KindBytes {
		return errors.New("is in JSON text, which cannot hold bytes; change decoded.format")
	} else if err := jsontext.Check(doc); err != nil {
		return errors.New("cannot be found in text that " + err.Error())
	}
	b := guest.Scratch(len(doc))
	b.Open(d.Kind())
	copied := 0
	for _, field := range findInText(nil, doc, jsontext.Root(doc), f.path.steps) {
		if doc[field.Start] == 'n' {
			continue
		} else if doc[field.Start] != '"' {
			return errors.New("is not a string, so it holds no Base64")
		}
		decoded, err := f.decode(jsontext.Unquote(doc[field.Start:field.End]))
		if err != nil {
			return err
		}
		b = append(b, doc[copied:field.Start]...)
		copied = field.End
		if f.format == "text" {
			b = jsontext.AppendQuoted(b, decoded.Bytes())
		} else if err := jsontext.Check(decoded.Bytes()); err == nil {
			b = append(b, decoded.Bytes()...)
		} else {
			return errors.New("decodes to text that " + err.Error())
		}
	}
	b = append(b, doc[copied:]...)
	b.Close(0)
	d.Value = abi.Value(b)
	return nil
}

// findInText appends, in order, the values that the steps lead to from one value of doc.
func findInText(found []jsontext.Span, doc []byte, from jsontext.Span, steps []step) []jsontext.Span {
	if len(steps) == 0 {
		return append(found, from)
	}
	if !steps[0].isSubscript {
		if field, ok := jsontext.Member(doc, from, steps[0].name); ok {
			found = findInText(found, doc, field, steps[1:])
		}
		return found
	}
	for index, element := range jsontext.Elements(doc, from) {
		if steps[0].selects(index) {
			found = findInText(found, doc, element, steps[1:])
		}
	}
	return found
}

func (f *base64Field) inObject(d *abi.Data) (err error) {
	if f.format == "json" {
		return errors.New("is in a " + d.Kind().String() + ", and decoded.format=json needs JSON text; read the record with StringConverter")
	}
	if d.Schema != nil { // Retype even when the field is null, so that one input schema always gives one output schema.
		d.Schema, err = f.schema(d.Schema)
		if err != nil {
			return err
		}
	}
	u := update{path: f.path, skipsBlocked: true, to: f.decodeValue}
	d.Value, err = u.from(0, d.Value)
	return err
}

func (f *base64Field) decodeValue(v abi.Value) (abi.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	if v.Kind() != abi.KindString && v.Kind() != abi.KindBytes {
		return nil, errors.New("is " + v.Kind().String() + ", so it holds no Base64")
	}
	return f.decode(v.Bytes())
}

// decode accepts Base64 with or without padding and line breaks.
func (f *base64Field) decode(encoded []byte) (_ abi.Value, err error) {
	b := guest.Scratch(len(encoded))
	b.Open(f.kind)
	b, err = base64.RawStdEncoding.AppendDecode(b, bytes.TrimRight(encoded, "=\r\n"))
	if err != nil {
		return nil, errors.New("is not Base64")
	}
	b.Close(0)
	if f.kind == abi.KindString && !utf8.Valid(abi.Value(b).Bytes()) {
		return nil, errors.New("decodes to bytes that are not UTF-8; in a map or a struct, decoded.format=bytes keeps them")
	}
	return abi.Value(b), nil
}

// retype returns s with the decoded field's type at the end of the steps, or s itself where that changes nothing.
func (f *base64Field) retype(s *abi.Schema, steps []step) (*abi.Schema, error) {
	var to *abi.Schema
	if len(steps) == 0 {
		if s.Kind() == f.kind || s.Kind() != abi.KindString && s.Kind() != abi.KindBytes {
			return s, nil
		}
		to = &abi.Schema{Type: f.kind, Doc: s.Doc}
	} else {
		from := steps[0].inSchema(s)
		if s.Type == abi.KindMap {
			from = s.Values
		}
		if from == nil || !steps[0].enters(s.Type) {
			return s, nil
		}
		field, err := f.retype(from, steps[1:])
		switch {
		case err != nil || field == from:
			return s, err
		case s.Type == abi.KindMap:
			return s, errors.New("cannot become " + f.kind.String() + " in a map whose values share one schema; change decoded.format")
		case steps[0].isSubscript && steps[0].index != every:
			return s, errors.New("cannot become " + f.kind.String() + " in one element of an array, whose elements share one schema; write [*]")
		}
		to = s.Clone()
		to.Default = nil
		if steps[0].isSubscript {
			to.Values = field
		} else {
			to.Fields[slices.IndexFunc(s.Fields, func(field abi.Field) bool { return field.Name == steps[0].name })].Schema = field
		}
	}
	// The default no longer has the right type and is dropped, so a field that had one becomes optional.
	to.Optional = s.Optional || !s.Default.IsNull()
	return to, nil
}
