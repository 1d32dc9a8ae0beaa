package rows

import (
	"encoding/base64"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// sqlLayouts are Flink's default texts, with the shortest fraction.
var sqlLayouts = [...]string{
	kindDate: time.DateOnly, kindTime: "15:04:05.999999999",
	kindTimestamp: "2006-01-02 15:04:05.999999999", kindInstant: "2006-01-02 15:04:05.999999999Z07:00",
}

// appendJSON appends d. After an error, the returned bytes must not be used.
func (n *node) appendJSON(dst []byte, d abi.Data) ([]byte, error) {
	if d.IsNull() {
		if n.NotNull {
			return nil, errNull
		}
		return append(dst, "null"...), nil
	}
	switch n.kind {
	case kindBoolean:
		truth, err := n.boolean(d)
		return strconv.AppendBool(dst, truth), err
	case kindTinyInt, kindSmallInt, kindInt, kindBigInt, kindMonths, kindMillis:
		i, err := n.integer(d)
		return strconv.AppendInt(dst, i, 10), err
	case kindFloat, kindDouble:
		f, bits, err := n.float(d)
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return append(java.AppendFloat(append(dst, '"'), f, bits), '"'), err
		}
		return java.AppendFloat(dst, f, max(bits, 32)), err
	case kindDecimal:
		number, err := n.decimal(d)
		if err != nil {
			return nil, err
		}
		return append(dst, stripZeros(number).String()...), nil
	case kindChar, kindString:
		text, err := n.text(d)
		return jsonvalue.AppendString(dst, text), err
	case kindBinary, kindBytes:
		p, err := n.bytes(d)
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), p), '"'), err
	case kindDate, kindTime, kindTimestamp, kindInstant:
		m, err := n.moment(d)
		return append(m.AppendFormat(append(dst, '"'), sqlLayouts[n.kind]), '"'), err
	case kindArray:
		return n.appendJSONArray(dst, d)
	case kindMap, kindMultiset:
		return n.appendJSONMap(dst, d)
	default:
		return n.appendJSONRow(dst, d)
	}
}

// stripZeros is BigDecimal.stripTrailingZeros.
func stripZeros(d java.Decimal) java.Decimal {
	if d.Unscaled.Sign() == 0 {
		return java.Decimal{Unscaled: d.Unscaled}
	}
	digits := d.Unscaled.String()
	kept := strings.TrimRight(digits, "0")
	if len(kept) < len(digits) {
		d.Unscaled, _ = new(big.Int).SetString(kept, 10)
		d.Scale -= int32(len(digits) - len(kept))
	}
	return d
}

func (n *node) appendJSONArray(dst []byte, d abi.Data) (_ []byte, err error) {
	if d.Kind() != abi.KindArray {
		return nil, n.wrongKind(d)
	}
	dst = append(dst, '[')
	for item := range d.Items() {
		dst, err = n.item.appendJSON(dst, abi.Data{Value: item, Schema: itemSchema(d)})
		if err != nil {
			return nil, inItem(err)
		}
		dst = append(dst, ',')
	}
	return jsonvalue.Close(dst, ']'), nil
}

func (n *node) appendJSONMap(dst []byte, d abi.Data) ([]byte, error) {
	if !d.Kind().IsObject() {
		return nil, n.wrongKind(d)
	}
	dst = append(dst, '{')
	at := 0
	for key, value := range d.Entries() {
		text, err := n.key(key)
		if err != nil {
			return nil, err
		}
		dst = append(jsonvalue.AppendString(dst, text), ':')
		dst, err = n.item.appendJSON(dst, abi.Data{Value: value, Schema: entrySchema(d, at)})
		if err != nil {
			return nil, inItem(err)
		}
		dst = append(dst, ',')
		at++
	}
	return jsonvalue.Close(dst, '}'), nil
}

func (n *node) appendJSONRow(dst []byte, d abi.Data) ([]byte, error) {
	var spare [narrowRow]abi.Data
	values, err := n.gather(d, spare[:])
	if err != nil {
		return nil, err
	}
	dst = append(dst, '{')
	for i, value := range values {
		dst, err = n.members[i].appendJSON(append(dst, n.labels[i]...), value)
		if err != nil {
			return nil, inColumn(n.fields[i].Name, err)
		}
		dst = append(dst, ',')
	}
	return jsonvalue.Close(dst, '}'), nil
}
