package meter

import (
	"encoding/binary"
	"fmt"
	"math"
)

// reader reads wasm[pos:end], so pos is an offset in the whole module. It keeps its
// first error, and every read after that error returns zeros.
type reader struct {
	wasm     []byte
	pos, end int
	err      error
}

func (r *reader) more() bool { return r.pos < r.end }

func (r *reader) failAt(pos int, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("offset %#x: %s", pos, fmt.Sprintf(format, args...))
	}
	r.pos = r.end
}

func (r *reader) fail(format string, args ...any) { r.failAt(r.pos, format, args...) }

// finish returns the reader's error. Unread bytes count as an error.
func (r *reader) finish() error {
	if r.more() {
		r.fail("%d stray bytes", r.end-r.pos)
	}
	return r.err
}

func (r *reader) since(start int) []byte { return r.wasm[start:r.pos] }

func (r *reader) take(n uint32) []byte {
	if int64(n) > int64(r.end-r.pos) {
		r.fail("the module is cut short or corrupt")
		return nil
	}
	r.pos += int(n)
	return r.since(r.pos - int(n))
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

// leb reads a LEB128 number of at most size bytes, without extending its sign.
func (r *reader) leb(size int) (v uint64) {
	for i := range size {
		b := r.byte()
		v |= uint64(b&0x7f) << (7 * i)
		if b < 0x80 {
			return v
		}
	}
	r.fail("a number is too long")
	return 0
}

func (r *reader) u32() uint32 {
	v := r.leb(5)
	if v > math.MaxUint32 {
		r.fail("a number is too large")
		return 0
	}
	return uint32(v)
}

// count reads a vector's length. An item takes at least a byte, so the input's
// size bounds any loop or allocation that the result drives.
func (r *reader) count() uint32 {
	n := r.u32()
	if int64(n) > int64(r.end-r.pos) {
		r.fail("a count of %d exceeds the bytes left", n)
		return 0
	}
	return n
}

func (r *reader) bytes() []byte { return r.take(r.u32()) }

// sub returns a reader of the length-prefixed bytes that come next.
func (r *reader) sub() reader {
	n := len(r.bytes())
	return reader{wasm: r.wasm, pos: r.pos - n, end: r.pos, err: r.err}
}

func (r *reader) valueType() byte {
	t := r.byte()
	if !isValueType(t) {
		r.fail("type %#x is not in WebAssembly 2.0", t)
	}
	return t
}

func (r *reader) refType() byte {
	t := r.byte()
	if t != typeFuncref && t != typeExternref {
		r.fail("reference type %#x is not in WebAssembly 2.0", t)
	}
	return t
}

func isValueType(t byte) bool {
	return t >= typeV128 && t <= typeI32 || t == typeFuncref || t == typeExternref
}

func appendU32(b []byte, v uint32) []byte { return binary.AppendUvarint(b, uint64(v)) }

func appendBytes(b, data []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(data))), data...)
}

// appendI64Const appends the instruction that pushes v, which is not negative.
func appendI64Const(b []byte, v int64) []byte { return appendSigned(append(b, opI64Const), v) }

// appendI32Const is like appendI64Const.
func appendI32Const(b []byte, v int) []byte { return appendSigned(append(b, opI32Const), int64(v)) }

func appendSigned(b []byte, v int64) []byte {
	for ; v >= 0x40; v >>= 7 {
		b = append(b, byte(v)|0x80)
	}
	return append(b, byte(v))
}
