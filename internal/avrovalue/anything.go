package avrovalue

import (
	"fmt"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// anythingSchema is the record in which Confluent's converter writes a value that has no schema. At most one field is set.
const anythingSchema = `{"type":"record","name":"Anything","namespace":"io.confluent.connect.avro","fields":[` +
	`{"name":"boolean","type":["null","boolean"],"default":null},` +
	`{"name":"bytes","type":["null","bytes"],"default":null},` +
	`{"name":"double","type":["null","double"],"default":null},` +
	`{"name":"float","type":["null","float"],"default":null},` +
	`{"name":"int","type":["null","int"],"default":null},` +
	`{"name":"long","type":["null","long"],"default":null},` +
	`{"name":"string","type":["null","string"],"default":null},` +
	`{"name":"array","type":["null",{"type":"array","items":"Anything"}],"default":null},` +
	`{"name":"map","type":["null",{"type":"array","items":{"type":"record","name":"MapEntry","fields":[` +
	`{"name":"key","type":"Anything"},{"name":"value","type":"Anything"}]}}],"default":null}]}`

var anythingForms = []form{formBoolean, formBytes, formDouble, formFloat, formInt, formLong, formString, formArray, formEntries}

func isAnything(n *node) bool {
	return slices.EqualFunc(n.fields, anythingForms, func(f field, want form) bool {
		return f.node.form == formNullable && f.node.nullBranch() == 0 && f.node.items.form == want
	})
}

func (d *decoder) anything(n *node, depth int) error {
	set := false
	for _, f := range n.fields {
		switch branch := d.long(); {
		case branch == 0:
		case branch != 1 || set:
			return errBranch
		default:
			if err := d.value(f.node.items, depth); err != nil {
				return err
			}
			set = true
		}
	}
	if !set {
		d.out.Null()
	}
	return d.err
}

func (e *encoder) anything(n *node, v abi.Value) error {
	want, ok := plainForms[v.Kind()]
	if v.Kind().IsObject() {
		want = formEntries
	} else if !ok && !v.IsNull() {
		return fmt.Errorf("a %v needs a schema to be written as Avro; make it a string or a number first", v.Kind())
	}
	for _, f := range n.fields {
		if f.node.items.form != want {
			e.long(0)
			continue
		}
		e.long(1)
		if err := e.value(f.node.items, nil, v); err != nil {
			return err
		}
	}
	return nil
}
