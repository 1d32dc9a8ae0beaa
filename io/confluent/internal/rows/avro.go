package rows

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
)

// appendAvro appends d. After an error, the returned bytes must not be used. Avro's integers are Go's signed varints.
func (n *node) appendAvro(dst []byte, d abi.Data) ([]byte, error) {
	switch {
	case d.IsNull() && n.NotNull:
		return nil, errNull
	case d.IsNull():
		return append(dst, 0), nil
	case !n.NotNull:
		dst = binary.AppendVarint(dst, 1)
	}
	switch n.kind {
	case kindBoolean:
		truth, err := n.boolean(d)
		if truth {
			return append(dst, 1), err
		}
		return append(dst, 0), err
	case kindTinyInt, kindSmallInt, kindInt, kindBigInt, kindMonths, kindMillis:
		i, err := n.integer(d)
		return binary.AppendVarint(dst, i), err
	case kindFloat:
		f, _, err := n.float(d)
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f))), err
	case kindDouble:
		f, _, err := n.float(d)
		if math.IsNaN(f) {
			return binary.LittleEndian.AppendUint64(dst, javaNaN), err
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), err
	case kindDecimal:
		number, err := n.decimal(d)
		if err != nil {
			return nil, err
		}
		digits, _ := number.Value().Decimal()
		return appendSized(dst, digits), nil
	case kindChar, kindString:
		text, err := n.text(d)
		return appendSized(dst, text), err
	case kindBinary, kindBytes:
		p, err := n.bytes(d)
		return appendSized(dst, p), err
	case kindDate, kindTime, kindTimestamp, kindInstant:
		count, err := n.count(d)
		return binary.AppendVarint(dst, count), err
	case kindArray:
		return n.appendAvroArray(dst, d)
	case kindMap, kindMultiset:
		return n.appendAvroMap(dst, d)
	default:
		return n.appendAvroRow(dst, d)
	}
}

// javaNaN differs from Go's in its last bit.
const javaNaN = 0x7FF8 << 48

func appendSized(dst, p []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(p))), p...)
}

// count returns a date in days, or a time or timestamp in the type's unit.
func (t *Type) count(d abi.Data) (int64, error) {
	m, err := t.moment(d)
	switch {
	case err != nil:
		return 0, err
	case t.kind == kindDate:
		return m.Unix() / secondsPerDay, nil
	case t.unit() == 3:
		return m.UnixMilli(), nil
	case t.unit() == 6:
		return m.UnixMicro(), nil
	case !time.Unix(0, m.UnixNano()).Equal(m):
		return 0, t.misfit("is outside the years 1678 to 2261, which is Avro's range for")
	}
	return m.UnixNano(), nil
}

// appendBlock starts the only block of an array or map. An empty one has no block. In both cases the caller ends it with
// a zero.
func appendBlock(dst []byte, d abi.Data) []byte {
	if size := d.Len(); size > 0 {
		return binary.AppendVarint(dst, int64(size))
	}
	return dst
}

func (n *node) appendAvroArray(dst []byte, d abi.Data) (_ []byte, err error) {
	if d.Kind() != abi.KindArray {
		return nil, n.wrongKind(d)
	}
	dst = appendBlock(dst, d)
	for item := range d.Items() {
		dst, err = n.item.appendAvro(dst, abi.Data{Value: item, Schema: itemSchema(d)})
		if err != nil {
			return nil, inItem(err)
		}
	}
	return append(dst, 0), nil
}

func (n *node) appendAvroMap(dst []byte, d abi.Data) ([]byte, error) {
	if !d.Kind().IsObject() {
		return nil, n.wrongKind(d)
	}
	dst = appendBlock(dst, d)
	at := 0
	for key, value := range d.Entries() {
		text, err := n.key(key)
		if err != nil {
			return nil, err
		}
		dst, err = n.item.appendAvro(appendSized(dst, text), abi.Data{Value: value, Schema: entrySchema(d, at)})
		if err != nil {
			return nil, inItem(err)
		}
		at++
	}
	return append(dst, 0), nil
}

func (n *node) appendAvroRow(dst []byte, d abi.Data) ([]byte, error) {
	var spare [narrowRow]abi.Data
	values, err := n.gather(d, spare[:])
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		dst, err = n.members[i].appendAvro(dst, value)
		if err != nil {
			return nil, inColumn(n.fields[i].Name, err)
		}
	}
	return dst, nil
}
