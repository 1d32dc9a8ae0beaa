package avrovalue

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/ferrule-connect/ferrule/abi"
)

// DecodePayloadFrom is [Schema.DecodePayload] for a payload that was written with another schema.
// It follows Avro's rules of schema resolution, but never reads a number in another unit or scale.
func (s *Schema) DecodePayloadFrom(writer *Schema, out *abi.Builder, p []byte, maxDepth int) error {
	if writer.root.form == formBytes {
		p = append(binary.AppendVarint(nil, int64(len(p))), p...)
	}
	// Decoding checks the data, its depth and its size. The resolver can then take all three for granted.
	scratch := *out
	if err := writer.Decode(&scratch, p, maxDepth); err != nil {
		return err
	}
	r := resolver{from: decoder{in: p}, to: encoder{schema: s}, limit: sizeLimit(p)}
	if err := r.value(writer.root, s.root); err != nil {
		return err
	}
	return s.Decode(out, r.to.out, maxDepth)
}

// A resolver rewrites a value from the writer's binary form to the reader's.
type resolver struct {
	from  decoder
	to    encoder
	limit int // on the output, which defaults can make larger than the input
}

func (r *resolver) value(writer, reader *node) error {
	if len(r.to.out) > r.limit {
		return fmt.Errorf("it grows to more than %d bytes, the limit for its size", r.limit)
	}
	if writer.branches != nil {
		writer = writer.branches[r.from.long()]
	}
	if reader.branches != nil {
		i := branchFor(writer, reader)
		if i < 0 {
			return fmt.Errorf("it was written as %s, which the reader's union lacks", writer.label())
		}
		r.to.long(int64(i))
		reader = reader.branches[i]
	}
	if !sameLayout(writer, reader) && !promotes(writer, reader) || !sameMeaning(writer, reader) {
		return fmt.Errorf("it was written as %s, which cannot be read as %s", writer.label(), reader.label())
	}
	if !namesMatch(writer, reader) {
		return fmt.Errorf("it was written as the %v %s, which cannot be read as %s unless that has it as an alias", writer.form, writer.name, reader.name)
	}
	switch writer.form {
	case formNull:
	case formBoolean:
		r.copy(1)
	case formInt, formLong:
		r.integer(reader)
	case formFloat:
		r.float(reader)
	case formDouble:
		r.copy(8)
	case formString, formBytes:
		r.to.bytes(r.from.take(r.from.long()))
	case formFixed:
		r.copy(writer.size)
	case formEnum:
		return r.enum(writer, reader)
	case formRecord, formAnything:
		return r.record(writer, reader)
	default:
		return r.blocks(writer, reader)
	}
	return nil
}

func sameLayout(writer, reader *node) bool {
	return writer.form.String() == reader.form.String() && writer.size == reader.size
}

func promotes(writer, reader *node) bool {
	switch writer.form {
	case formInt, formLong, formFloat:
		return reader.form > writer.form && reader.form <= formDouble
	case formString, formBytes:
		return reader.form == formString || reader.form == formBytes
	default:
		return false
	}
}

// sameMeaning reports whether a number keeps its unit and its scale.
func sameMeaning(writer, reader *node) bool {
	from, to := timeUnits[writer.logical], timeUnits[reader.logical]
	return writer.scale == reader.scale && (from == to || from == "" || to == "")
}

// branchFor returns the index of the union's branch that reads the writer's type, or -1.
func branchFor(writer, union *node) int {
	best := -1
	for i, branch := range union.branches {
		switch {
		case sameLayout(writer, branch) && branch.name == writer.name:
			return i
		case best >= 0:
		case promotes(writer, branch):
			best = i
		case sameLayout(writer, branch) && namesMatch(writer, branch):
			best = i
		}
	}
	return best
}

// namesMatch reports whether the reader's type has the writer's name, in any namespace, or has it as an alias.
// Two types that have no names match.
func namesMatch(writer, reader *node) bool {
	_, short := splitName(writer.name)
	_, readerShort := splitName(reader.name)
	return readerShort == short || hasAlias(reader.json, short) || hasAlias(reader.json, writer.name)
}

func hasAlias(definition abi.Value, name string) bool {
	for alias := range definition.Field("aliases").Items() {
		if string(alias.Bytes()) == name {
			return true
		}
	}
	return false
}

func (r *resolver) copy(size int) { r.to.out = append(r.to.out, r.from.take(int64(size))...) }

func (r *resolver) integer(reader *node) {
	n := r.from.long()
	switch reader.form {
	case formFloat:
		r.to.out = binary.LittleEndian.AppendUint32(r.to.out, math.Float32bits(float32(n)))
	case formDouble:
		r.to.out = binary.LittleEndian.AppendUint64(r.to.out, math.Float64bits(float64(n)))
	default:
		r.to.long(n)
	}
}

func (r *resolver) float(reader *node) {
	if reader.form == formFloat {
		r.copy(4)
		return
	}
	f := math.Float32frombits(binary.LittleEndian.Uint32(r.from.take(4)))
	r.to.out = binary.LittleEndian.AppendUint64(r.to.out, math.Float64bits(float64(f)))
}

func (r *resolver) enum(writer, reader *node) error {
	i, ok := reader.index[writer.symbols[r.from.long()]]
	if !ok {
		i, ok = reader.index[reader.json.Field("default").Text()]
	}
	if !ok {
		return fmt.Errorf("the reader's enum %s lacks its symbol, and has no default", reader.name)
	}
	r.to.long(int64(i))
	return nil
}

func (r *resolver) blocks(writer, reader *node) error {
	for count := r.from.long(); count != 0; count = r.from.long() {
		if count < 0 { // The block's size in bytes follows.
			count = -count
			r.from.long()
		}
		r.to.long(count)
		for range count {
			if writer.form == formMap {
				r.to.bytes(r.from.take(r.from.long()))
			}
			if err := r.value(writer.items, reader.items); err != nil {
				return err
			}
		}
	}
	r.to.long(0)
	return nil
}

// record rewrites the fields in the writer's order, appends them again in the reader's, and moves that copy into place.
func (r *resolver) record(writer, reader *node) error {
	type span struct {
		start, end int
		written    bool
	}
	start := len(r.to.out)
	spans := make([]span, len(reader.fields))
	for _, f := range writer.fields {
		i := fieldFor(f.name, writer, reader)
		target := f.node // A field that the reader lacks is passed over by reading it as itself.
		if i >= 0 {
			target = reader.fields[i].node
		}
		fieldStart := len(r.to.out)
		if err := r.value(f.node, target); err != nil {
			return inField(f.name, err)
		}
		if i >= 0 {
			spans[i] = span{start: fieldStart, end: len(r.to.out), written: true}
		}
	}
	ordered := len(r.to.out)
	for i, f := range reader.fields {
		if spans[i].written {
			r.to.out = append(r.to.out, r.to.out[spans[i].start:spans[i].end]...)
			continue
		}
		if f.fallback == nil {
			return fmt.Errorf("it has no field %s, for which the reader's schema has no default", f.name)
		}
		if err := r.to.value(f.node, nil, f.fallback); err != nil {
			return inField(f.name, err)
		}
	}
	r.to.out = append(r.to.out[:start], r.to.out[ordered:]...)
	return nil
}

// fieldFor returns the index of the reader's field that has the given name, or has it as an alias, or else -1.
func fieldFor(name string, writer, reader *node) int {
	if i, ok := reader.index[name]; ok {
		return i
	}
	for i, f := range reader.fields {
		if _, hasOwn := writer.index[f.name]; !hasOwn && hasAlias(f.json, name) {
			return i
		}
	}
	return -1
}
