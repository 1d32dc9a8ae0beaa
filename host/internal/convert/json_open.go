package convert

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// A jsonOpener makes one pass over a document. It converts the fields that stages name, and checks that the rest
// can be copied as it is. Its methods take the offset of a value, and return its end or [jsonvalue.Unusual].
type jsonOpener struct {
	converter *jsonConverter
	table     *slots.Table
	scanner   *jsonvalue.Scanner
	// scanners has one for each table, because a scanner remembers which members are named.
	scanners map[*slots.Table]*jsonvalue.Scanner
	text     []byte
	out      *slots.Opener
	node     *slots.Node // of the object whose members are being visited
	// These are scratch space for the types that are rare.
	value   abi.Builder
	written []byte
}

// HasSchemas implements [Splicer].
func (c *jsonConverter) HasSchemas() bool { return c.envelopes }

// Open implements [Splicer].
func (c *jsonConverter) Open(out *slots.Opener, table *slots.Table, _ Origin, p []byte) (*abi.Schema, bool) {
	o := &c.opener
	o.text, o.out = p, out
	if table != o.table {
		o.use(table)
	}
	o.scanner.Reset(p)
	schema, ok := o.document(table.Root())
	o.text = nil
	o.scanner.Forget()
	return schema, ok
}

// maxTables bounds the scanners that are kept. A chain has a table for each call, and makes new ones during a trial.
const maxTables = 32

func (o *jsonOpener) use(table *slots.Table) {
	if o.scanners == nil {
		o.scanners = map[*slots.Table]*jsonvalue.Scanner{}
	}
	if o.scanners[table] == nil {
		remember(o.scanners, maxTables, table, &jsonvalue.Scanner{})
	}
	o.table, o.scanner = table, o.scanners[table]
}

func (o *jsonOpener) document(root *slots.Node) (_ *abi.Schema, ok bool) {
	c := o.converter
	if !c.envelopes {
		at, first := jsonvalue.Next(o.text, 0)
		if first != '{' {
			return nil, false
		}
		end, _ := jsonvalue.Next(o.text, o.openMap(root, at, at, c.use.MaxDepth))
		return nil, end == len(o.text)
	}
	schema, payload := c.cutSchema(o.text)
	if schema == nil || schema.Type != abi.KindStruct {
		return nil, false
	}
	at := len(o.text) - len(payload)
	end := o.openStruct(root, schema, at, at, c.use.MaxDepth-1)
	return schema, end != jsonvalue.Unusual && endsEnvelope(o.text[end:])
}

// openMap opens an object that has no schema. Its name starts at key.
func (o *jsonOpener) openMap(node *slots.Node, key, at, depth int) int {
	mark := o.out.BeginObject(node, key, at, abi.KindMap)
	outer := o.node
	o.node = node
	end := o.scanner.Object(at, depth, o)
	o.node = outer
	o.out.EndObject(mark, end)
	return end
}

// Tag implements [jsonvalue.Visitor]. A member's tag is its slot.
func (o *jsonOpener) Tag(name []byte) int {
	if node := o.node.Child(name); node != nil {
		return node.Number
	}
	return 0
}

// Member implements [jsonvalue.Visitor].
func (o *jsonOpener) Member(slot, key, at, depth int) int {
	node := o.table.Node(slot)
	if node.MayOpen() && o.holds(at, '{') {
		return o.openMap(node, key, at, depth)
	}
	return o.convert(node, nil, key, at, o.scanner.Value(at, depth))
}

func (o *jsonOpener) holds(at int, c byte) bool { return at < len(o.text) && o.text[at] == c }

// convert puts the value that has been scanned from at to end into its slot.
func (o *jsonOpener) convert(node *slots.Node, schema *abi.Schema, key, at, end int) int {
	if end == jsonvalue.Unusual {
		return end
	}
	if node.IsUnread() {
		o.out.AddUnread(node, key, at, end)
		return end
	}
	mark := o.out.Begin(node, key, at)
	if o.converter.readPart(&o.out.Out, schema, o.text[at:]) != nil {
		return jsonvalue.Unusual
	}
	o.out.End(mark, end)
	return end
}

// readPart adds the value that p starts with to out, as Read does for a field of that schema, which may be nil.
func (c *jsonConverter) readPart(out *abi.Builder, schema *abi.Schema, p []byte) error {
	c.reader.KeepScale = schema != nil
	if schema == nil {
		_, err := c.reader.ReadFirst(out, p, c.use.MaxDepth)
		return err
	}
	c.parsed = c.parsed[:0]
	if _, err := c.reader.ReadFirst(&c.parsed, p, c.use.MaxDepth); err != nil {
		return err
	}
	return c.options.readValue(out, schema, abi.Value(c.parsed))
}
