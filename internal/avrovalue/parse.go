package avrovalue

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// maxSchemaDepth bounds the nesting of a schema's JSON, in which a nullable record takes four levels.
const maxSchemaDepth = 1024

// Parse reads a schema. The references define the named types that it uses, each after those that it needs.
//
// It walks the JSON itself, because twmb/avro forgets the order of connect.parameters, and refuses
// a default that does not fit its field. Registries hold many such schemas, and their data is valid.
func Parse(text string, references []string, o Options) (*Schema, error) {
	s := &Schema{text: text, references: references, options: o}
	p := parser{options: o, named: map[string]*node{}}
	reader := jsonvalue.Reader{MaxDepth: maxSchemaDepth}
	size := 0
	for _, text := range append(slices.Clip(references), text) {
		size += len(text)
		if size > MaxSchemaBytes {
			return nil, errTooLong
		}
		var json abi.Builder
		err := reader.Read(&json, []byte(text))
		if err == nil {
			s.root, err = p.node(abi.Value(json), "")
		}
		if err != nil {
			return nil, fmt.Errorf("not an Avro schema: %w", err)
		}
	}
	// A default may hold a record that was still being defined, so defaults come last.
	defaults := defaultReader{budget: MaxSchemaBytes}
	for _, n := range p.nodes {
		defaults.fill(n)
	}
	if defaults.budget < 0 {
		return nil, errTooLong
	}
	s.connect = (&expander{options: o, budget: MaxSchemaBytes}).schema(s.root, maxConnectDepth)
	return s, nil
}

var errTooLong = fmt.Errorf("the Avro schema takes more than %d bytes", MaxSchemaBytes)

type parser struct {
	options Options
	named   map[string]*node
	nodes   []*node
}

func (p *parser) node(json abi.Value, space string) (_ *node, err error) {
	typeName := json.Text()
	if json.Kind() == abi.KindMap {
		typeName = json.Field("type").Text()
	}
	if typeName == "error" {
		typeName = "record"
	}
	n := &node{json: json, form: formUnion, index: map[string]int{}, logical: json.Field("logicalType").Text()}
	if json.Kind() != abi.KindArray {
		i := slices.Index(formNames[:formUnion], typeName)
		if i < 0 || form(i) > formBytes && json.Kind() != abi.KindMap {
			return p.lookUp(typeName, space)
		}
		n.form = form(i)
	}
	p.nodes = append(p.nodes, n)
	if n.form == formRecord || n.form == formEnum || n.form == formFixed {
		if err := p.define(n, space); err != nil {
			return nil, err
		}
	}
	switch n.form {
	case formFixed:
		size := json.Field("size")
		n.size = int(size.Int())
		if !size.Kind().IsInt() || size.Int() < 0 || size.Int() > math.MaxInt32 {
			err = fmt.Errorf("the fixed %s has no size", n.name)
		}
	case formEnum:
		for symbol := range json.Field("symbols").Items() {
			n.index[symbol.Text()] = len(n.symbols)
			n.symbols = append(n.symbols, symbol.Text())
		}
	case formArray:
		n.items, err = p.node(json.Field("items"), space)
		if err == nil && isMapEntry(n.items) {
			n.form = formEntries
		}
	case formMap:
		n.items, err = p.node(json.Field("values"), space)
	case formRecord:
		err = p.record(n)
	case formUnion:
		err = p.union(n, space)
	default:
	}
	if err != nil {
		return nil, err
	}
	return n, n.describe(p.options)
}

func (p *parser) lookUp(name, space string) (*node, error) {
	for _, full := range [...]string{qualify(name, space), name} {
		if n := p.named[full]; n != nil {
			return n, nil
		}
	}
	return nil, fmt.Errorf("the type %q is not defined", name)
}

// define registers a named type. A later definition replaces an earlier one, because two references may each define a
// type that they share.
func (p *parser) define(n *node, space string) error {
	if own := n.json.Field("namespace"); !own.IsNull() {
		space = own.Text()
	}
	name := n.json.Field("name").Text()
	if name == "" {
		return fmt.Errorf("a %v has no name", n.form)
	}
	n.name = qualify(name, space)
	p.named[n.name] = n
	return nil
}

func qualify(name, space string) string {
	if space == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return space + "." + name
}

func splitName(full string) (space, name string) {
	dot := strings.LastIndexByte(full, '.')
	return full[:max(dot, 0)], full[dot+1:]
}

func (n *node) addField(name string, of *node, json abi.Value) error {
	if _, taken := n.index[name]; taken {
		return fmt.Errorf("a %v has two members called %q", n.form, name)
	}
	n.index[name] = len(n.fields)
	n.fields = append(n.fields, field{name: name, key: abi.String(name), node: of, json: json})
	return nil
}

func (p *parser) record(n *node) error {
	fields := n.json.Field("fields")
	if fields.Kind() != abi.KindArray {
		return fmt.Errorf("the record %s has no fields", n.name)
	}
	space, _ := splitName(n.name)
	for json := range fields.Items() {
		name := json.Field("name").Text()
		of, err := p.node(json.Field("type"), space)
		if err == nil {
			err = n.addField(name, of, json)
		}
		if err != nil {
			return inField(name, err)
		}
	}
	if n.name == anythingName && isAnything(n) {
		n.form = formAnything
	}
	return nil
}

func (p *parser) union(n *node, space string) error {
	shortNames := map[string]int{}
	for json := range n.json.Items() {
		if json.Kind() == abi.KindArray {
			return errors.New("a union holds a union")
		}
		branch, err := p.node(json, space)
		if err != nil {
			return err
		}
		_, short := splitName(branch.name)
		shortNames[short]++
		n.branches = append(n.branches, branch)
	}
	if null := n.nullBranch(); null >= 0 && len(n.branches) == 2 {
		n.form = formNullable
		n.items = n.branches[1-null]
		return nil
	}
	for _, branch := range n.branches {
		if branch.form == formNull {
			continue
		}
		_, name := splitName(branch.name)
		if name == "" {
			name = branch.form.String()
		} else if p.options.Enhanced || shortNames[name] > 1 {
			name = branch.name
		}
		if err := n.addField(name, branch, nil); err != nil {
			return err
		}
	}
	return nil
}

// isMapEntry inspects the JSON, since n may be a record that is still being defined.
func isMapEntry(n *node) bool {
	if n.form != formRecord || n.name != mapEntryName && n.json.Field("connect.internal.type").Text() != "MapEntry" {
		return false
	}
	var names []string
	for f := range n.json.Field("fields").Items() {
		names = append(names, f.Field("name").Text())
	}
	return slices.Equal(names, []string{"key", "value"})
}
