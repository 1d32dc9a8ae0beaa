// Witness is a plugin for the tests of plugin.fields. Its stages fail once their instance has been given the word
// "secret", in a value or in its schema. Otherwise its transform changes the field "name" from ann to bob.
package main

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const secret = "secret"

// seen is shared by the stages of an instance.
var seen error

func init() {
	guest.Register("witness", "1",
		guest.Provider{
			Types:    []string{"Witness"},
			Settings: []abi.Setting{{Name: "form", Default: "value"}, {Name: "keep", Type: abi.TypeBoolean}},
			New:      newWitness,
		},
		guest.Provider{
			Role:  abi.Predicate,
			Types: []string{"Blind"},
			New: func(abi.Settings) (guest.Stage, error) {
				return guest.Stage{Reads: abi.PartValue, Test: func(r *abi.Record) (bool, error) { return true, look(r.Value) }}, nil
			},
		})
}

func main() {}

func newWitness(s abi.Settings) (guest.Stage, error) {
	stage := guest.Stage{Writes: abi.PartKey | abi.PartValue}
	switch form := s.String("form"); form {
	case "fields":
		name, parent := stage.Fields.Add("name"), stage.Fields.Add("c")
		stage.Apply = func(r *abi.Record) error {
			if err := look(abi.Data{Value: parent.Get(r), Schema: r.Value.Schema}); err != nil {
				return err
			}
			return name.Set(r, abi.String("bob"))
		}
	case "json", "bytes":
		stage.Form, stage.Apply = abi.Form(form), renameInText
	case "document":
		stage.Form, stage.Apply = abi.FormDocument, rename
	default:
		stage.Apply = rename
	}
	if s.Bool("keep") {
		stage.Apply = func(r *abi.Record) error {
			_ = look(r.Value) // Another stage is to report it.
			return nil
		}
	}
	return stage, nil
}

func renameInText(r *abi.Record) error {
	err := look(r.Value)
	r.Value.Value = abi.Bytes(bytes.Replace(r.Value.Bytes(), []byte(`"name":"ann"`), []byte(`"name":"bob"`), 1))
	return err
}

// rename does something else for the names drop, emit and key.
func rename(r *abi.Record) error {
	if err := look(r.Value); err != nil || r.Value.IsNull() {
		return err
	}
	switch r.Value.Field("name").Text() {
	case "drop":
		return guest.ErrDrop
	case "key":
		r.Key = abi.Data{Value: abi.Bytes([]byte("key"))}
		return nil
	case "emit":
		extra := *r
		if err := guest.Set(&extra.Value, "copy", abi.Bool(true)); err != nil {
			return err
		}
		guest.Emit(extra)
	}
	return guest.Set(&r.Value, "name", abi.String("bob"))
}

func look(d abi.Data) error {
	if bytes.Contains(d.Value, []byte(secret)) || hasSecret(d.Schema) {
		seen = errors.New("it has seen a secret")
	}
	return seen
}

func hasSecret(s *abi.Schema) bool {
	if s == nil {
		return false
	}
	inField := func(f abi.Field) bool { return f.Name == secret || hasSecret(f.Schema) }
	return strings.Contains(s.Doc, secret) || bytes.Contains(s.Default, []byte(secret)) || slices.ContainsFunc(s.Fields, inField)
}
