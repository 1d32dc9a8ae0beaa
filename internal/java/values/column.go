package values

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
)

// A column finds the schema that the elements of an array, or a map's keys or values, have in common.
type column struct {
	schema  *abi.Schema
	mixed   bool // the elements have no schema in common
	widens  bool // some numbers are narrower than schema
	hasNull bool
}

func (c *column) add(d abi.Data) {
	switch {
	case d.IsNull():
		c.hasNull = true
	case c.mixed:
	case d.Schema == nil:
		c.mixed = true
	case c.schema == nil:
		c.schema = d.Schema
	case same(c.schema, d.Schema):
	case isNumber(c.schema.Kind()) && isNumber(d.Kind()):
		c.schema = scalarSchemas[max(c.schema.Kind(), d.Kind())]
		c.widens = true
	default:
		c.mixed, c.widens = true, false
	}
}

func (c *column) common() *abi.Schema {
	if c.mixed || c.schema == nil {
		return nil
	}
	if !c.hasNull {
		return c.schema
	}
	optional := c.schema.Clone()
	optional.Optional = true
	return optional
}

func isNumber(k abi.Kind) bool { return k.IsInt() || k.IsFloat() }

// same compares the parts of a schema that [Parse] sets.
func same(a, b *abi.Schema) bool {
	return a == b || a != nil && b != nil && a.Kind() == b.Kind() && a.Optional == b.Optional &&
		slices.Equal(a.Parameters, b.Parameters) && same(a.Keys, b.Keys) && same(a.Values, b.Values)
}

// align returns the container with each number as its column's kind, or nil when that would lose a digit.
func align(container abi.Value, keys, values *column) abi.Value {
	var b abi.Builder
	exact := true
	add := func(c *column, v abi.Value) {
		if c.widens && !c.mixed {
			v = widen(v, c.schema.Kind())
		}
		exact = exact && v != nil
		b.Add(v)
	}
	start := b.Open(container.Kind())
	for item := range container.Items() {
		add(values, item)
	}
	for key, value := range container.Entries() {
		add(keys, key)
		add(values, value)
	}
	b.Close(start)
	if !exact {
		return nil
	}
	return abi.Value(b)
}
