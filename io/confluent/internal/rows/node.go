package rows

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// A node is a type, with the data that is precomputed for writing its values.
type node struct {
	*Type
	item    *node
	members []*node
	labels  [][]byte       // of the members, as JSON with the colon
	index   map[string]int // of the members, by name
}

func compile(t *Type, input Input) (n *node, err error) {
	n = &node{Type: new(*t), index: map[string]int{}}
	n.input = input
	if t.keys != nil && t.keys.kind != kindString && t.keys.kind != kindChar {
		return nil, fmt.Errorf("JSON and Avro have only text keys, so neither holds %v; declare the keys as STRING", t)
	}
	if t.items != nil {
		n.item, err = compile(t.items, input)
	}
	for i, f := range t.fields {
		member, err := compile(f.Type, input)
		if err != nil {
			return nil, inColumn(f.Name, err)
		}
		n.index[f.Name] = i
		n.members = append(n.members, member)
		n.labels = append(n.labels, append(jsonvalue.AppendString(nil, []byte(f.Name)), ':'))
	}
	return n, err
}

// narrowRow is how many columns are gathered without an allocation.
const narrowRow = 32

// gather returns the value of each member, in one pass over the row. It uses spare, which is zeroed, if that is large enough.
func (n *node) gather(row abi.Data, spare []abi.Data) ([]abi.Data, error) {
	if !row.Kind().IsObject() {
		return nil, n.wrongKind(row)
	}
	if len(n.members) > len(spare) {
		spare = make([]abi.Data, len(n.members))
	}
	at := -1
	for key, value := range row.Entries() {
		at++
		name := key.Bytes()
		i, known := at, true // The fields usually come in the order of the columns.
		if at >= len(n.fields) || n.fields[at].Name != string(name) {
			i, known = n.index[string(name)]
		}
		if known {
			spare[i] = abi.Data{Value: value, Schema: entrySchema(row, at)}
		}
	}
	return spare[:len(n.members)], nil
}

// entrySchema returns the schema of the value at a position in a map or struct.
func entrySchema(object abi.Data, at int) *abi.Schema {
	if s := object.Schema; s != nil && at < len(s.Fields) {
		return s.Fields[at].Schema
	}
	return itemSchema(object)
}

func itemSchema(container abi.Data) *abi.Schema {
	if container.Schema == nil {
		return nil
	}
	return container.Schema.Values
}

// key reads one key of a map. An integer becomes its digits.
func (n *node) key(v abi.Value) ([]byte, error) {
	if v.Kind().IsInt() {
		v = abi.String(strconv.FormatInt(v.Int(), 10))
	}
	text, err := n.keys.text(abi.Data{Value: v})
	if err != nil {
		return nil, fmt.Errorf("one of its keys: %w", err)
	}
	return text, nil
}

var errNull = errors.New("it is null or missing, but is NOT NULL")

// inItem says that an error is in an element of a column. It does not say which element, because a map's key is record
// content.
func inItem(err error) error {
	if _, named := err.(*columnError); named { //nolint:errorlint // Nothing wraps it on the way up.
		return err
	}
	return fmt.Errorf("one of its elements: %w", err)
}
