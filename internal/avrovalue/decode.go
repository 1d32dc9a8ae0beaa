package avrovalue

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
)

// A few bytes of Avro can encode any number of nulls or empty records, so the size of a decoded value is limited.
const (
	growthAllowance = 1 << 20
	growthFactor    = 256
	maxDecoded      = 256 << 20
)

func sizeLimit(p []byte) int { return int(min(growthAllowance+growthFactor*int64(len(p)), maxDecoded)) }

// ErrTooDeep is wrapped by the error for a value that nests past the limit.
var ErrTooDeep = errors.New("it nests too deeply")

var (
	errTruncated = errors.New("the data ends too soon")
	errBranch    = errors.New("a union has no such branch")
)

// Decode adds the one value in p to out, as [Schema.Connect] describes it.
func (s *Schema) Decode(out *abi.Builder, p []byte, maxDepth int) error {
	if s.connect == nil {
		return s.root.decode(out, p, abi.KindMap, maxDepth)
	}
	return s.root.decode(out, p, abi.KindStruct, maxDepth)
}

// decode adds the one value in p to out. A record becomes the given kind of object.
func (n *node) decode(out *abi.Builder, p []byte, object abi.Kind, maxDepth int) error {
	limit := sizeLimit(p)
	d := decoder{in: p, out: *out, limit: limit, end: len(*out) + limit, object: object}
	if err := d.value(n, maxDepth); err != nil {
		return err
	}
	if len(d.in) > 0 {
		return fmt.Errorf("%d bytes follow the value", len(d.in))
	}
	*out = d.out
	return nil
}

// DecodePayload is Decode for what follows Schema Registry's framing, where a schema of plain bytes has no length before them.
func (s *Schema) DecodePayload(out *abi.Builder, p []byte, maxDepth int) error {
	if s.root.form == formBytes {
		return s.root.addBytes(out, p)
	}
	return s.Decode(out, p, maxDepth)
}

type decoder struct {
	in         []byte
	err        error // once set, each read gives zero
	out        abi.Builder
	limit, end int
	object     abi.Kind // what a record becomes
	keys       [][]byte
}

func (d *decoder) long() int64 {
	n, size := binary.Varint(d.in)
	if size <= 0 {
		d.in = nil
		d.err = errTruncated
		if size < 0 {
			d.err = errors.New("a number takes more than 64 bits")
		}
		return 0
	}
	d.in = d.in[size:]
	return n
}

func (d *decoder) take(n int64) (p []byte) {
	if n < 0 || n > int64(len(d.in)) {
		d.in = nil
		d.err = errTruncated
		return nil
	}
	p = d.in[:n]
	d.in = d.in[n:]
	return p
}

func (d *decoder) text() {
	p := d.take(d.long())
	if !utf8.Valid(p) {
		d.err = errors.New("a string is not UTF-8")
	}
	d.out.Bytes(abi.KindString, p)
}

// fits reports whether an integer, date, time or timestamp has room for n.
func fits(kind abi.Kind, n int64) bool {
	switch kind {
	case abi.KindInt8:
		return n == int64(int8(n))
	case abi.KindInt16:
		return n == int64(int16(n))
	case abi.KindInt64, abi.KindTimestamp:
		return true
	default:
		return n == int64(int32(n))
	}
}

// addBytes adds the content of bytes or a fixed. A decimal loses its padding, as in Java's BigInteger.
func (n *node) addBytes(out *abi.Builder, p []byte) error {
	switch {
	case n.kind != abi.KindDecimal:
		out.Bytes(abi.KindBytes, p)
	case len(p) == 0:
		return errors.New("a decimal has no digits")
	default:
		out.Decimal(trimSign(p), n.scale)
	}
	return nil
}

func (d *decoder) value(n *node, depth int) error {
	if len(d.out) > d.end {
		return fmt.Errorf("it grows to more than %d bytes, the limit for its size", d.limit)
	}
	switch n.form {
	case formNull:
		d.out.Null()
	case formBoolean:
		p := d.take(1)
		d.out.Bool(len(p) == 1 && p[0] == 1)
		if len(p) == 1 && p[0] > 1 {
			return errors.New("a boolean is neither 0 nor 1")
		}
	case formInt, formLong:
		i := d.long()
		d.out.Int(n.kind, i)
		if !fits(n.kind, i) {
			return fmt.Errorf("a number is too large for %v", n.kind)
		}
	case formFloat: // Avro and the ABI lay these out alike
		d.out = append(append(d.out, byte(n.kind)), d.take(4)...)
	case formDouble:
		d.out = append(append(d.out, byte(n.kind)), d.take(8)...)
	case formString:
		d.text()
	case formBytes, formFixed:
		size := int64(n.size)
		if n.form == formBytes {
			size = d.long()
		}
		if p := d.take(size); d.err == nil {
			return n.addBytes(&d.out, p)
		}
	case formEnum:
		i := d.long()
		if i < 0 || i >= int64(len(n.symbols)) {
			return errors.New("an enum has no such symbol")
		}
		d.out.String(n.symbols[i])
	case formNullable, formUnion:
		return d.union(n, depth)
	case formAnything:
		return d.anything(n, depth)
	case formRecord:
		return d.members(n, nil, depth)
	default:
		return d.blocks(n, depth)
	}
	return d.err
}

func (d *decoder) union(n *node, depth int) error {
	switch i := d.long(); {
	case d.err != nil:
		return d.err
	case i < 0 || i >= int64(len(n.branches)):
		return errBranch
	case n.form == formNullable || n.branches[i].form == formNull:
		return d.value(n.branches[i], depth)
	default:
		return d.members(n, n.branches[i], depth)
	}
}

// members reads a record's fields, or the chosen member of a union.
func (d *decoder) members(n, chosen *node, depth int) error {
	if depth <= 0 {
		return ErrTooDeep
	}
	start := d.out.Open(d.object)
	for i := range n.fields {
		f := &n.fields[i]
		d.out.Add(f.key)
		if chosen != nil && f.node != chosen {
			d.out.Null()
		} else if err := d.value(f.node, depth-1); err != nil {
			return inField(f.name, err)
		}
	}
	d.out.Close(start)
	return nil
}

func (d *decoder) blocks(n *node, depth int) error {
	if depth <= 0 {
		return ErrTooDeep
	}
	start := d.out.Open(n.kind)
	for count := d.long(); count != 0; count = d.long() {
		if count < 0 { // the block's size in bytes follows
			count = -count
			d.long()
		}
		for range uint64(count) {
			if err := d.item(n, depth-1); err != nil {
				return err
			}
		}
	}
	d.out.Close(start)
	if d.err == nil && n.kind == abi.KindMap && d.repeatsKey(abi.Value(d.out[start:])) {
		return errors.New("a map has the same key twice")
	}
	return d.err
}

func (d *decoder) item(n *node, depth int) error {
	switch n.form {
	case formEntries:
		if err := d.value(n.items.fields[0].node, depth); err != nil {
			return err
		}
		return d.value(n.items.fields[1].node, depth)
	case formMap:
		d.text()
	default:
	}
	if d.err != nil {
		return d.err
	}
	return d.value(n.items, depth)
}

// repeatsKey guards later stages, which would mask or drop only the first of two equal keys.
func (d *decoder) repeatsKey(v abi.Value) bool {
	d.keys = d.keys[:0]
	for key := range v.Entries() {
		d.keys = append(d.keys, key)
	}
	return hasRepeats(d.keys)
}
