package java

import (
	"encoding/base64"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
)

// MillisPerDay turns a date into the instant at which it starts.
const MillisPerDay = 24 * 60 * 60 * 1000

// Millis returns a date, time or timestamp as java.util.Date holds it.
func Millis(v abi.Value) int64 {
	if v.Kind() == abi.KindDate {
		return v.Int() * MillisPerDay
	}
	return v.Int()
}

// AppendText appends what toString gives for the object that stands for v in Kafka
// Connect, on a JVM whose zone is UTC. Bytes, for which Java prints an address, are base64.
func AppendText(dst []byte, v abi.Value) []byte {
	switch v.Kind() {
	case abi.KindNull:
		return append(dst, "null"...)
	case abi.KindBoolean:
		return strconv.AppendBool(dst, v.Bool())
	case abi.KindFloat32:
		return AppendFloat(dst, v.Float(), 32)
	case abi.KindFloat64:
		return AppendFloat(dst, v.Float(), 64)
	case abi.KindDate, abi.KindTime, abi.KindTimestamp:
		return appendDate(dst, Millis(v))
	case abi.KindString:
		return append(dst, v.Bytes()...)
	case abi.KindBytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes())
	case abi.KindDecimal:
		return append(dst, NewDecimal(v.Decimal()).String()...)
	case abi.KindArray:
		dst = append(dst, '[')
		separator := ""
		for item := range v.Items() {
			dst = AppendText(append(dst, separator...), item)
			separator = ", "
		}
		return append(dst, ']')
	case abi.KindMap, abi.KindStruct:
		return appendEntries(dst, v)
	default:
		return strconv.AppendInt(dst, v.Int(), 10)
	}
}

func appendEntries(dst []byte, v abi.Value) []byte {
	isStruct := v.Kind() == abi.KindStruct
	open, comma := "{", ", "
	if isStruct {
		open, comma = "Struct{", ","
	}
	dst = append(dst, open...)
	separator := ""
	for key, value := range v.Entries() {
		if isStruct && value.IsNull() {
			continue
		}
		dst = AppendText(append(dst, separator...), key)
		dst = AppendText(append(dst, '='), value)
		separator = comma
	}
	return append(dst, '}')
}
