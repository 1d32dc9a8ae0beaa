package rows

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

const (
	debeziumTime         = "io.debezium.time."
	variableScaleDecimal = "io.debezium.data.VariableScaleDecimal"
)

var plainTypes = map[abi.Kind]Type{
	abi.KindBoolean: {kind: kindBoolean}, abi.KindInt8: {kind: kindTinyInt}, abi.KindInt16: {kind: kindSmallInt},
	abi.KindInt32: {kind: kindInt}, abi.KindInt64: {kind: kindBigInt}, abi.KindFloat32: {kind: kindFloat}, abi.KindFloat64: {kind: kindDouble},
	abi.KindString: {kind: kindString}, abi.KindBytes: {kind: kindBytes}, abi.KindDecimal: {kind: kindDecimal},
	abi.KindDate: {kind: kindDate}, abi.KindTime: {kind: kindTime, precision: 3}, abi.KindTimestamp: {kind: kindTimestamp, precision: 3},
	abi.KindArray: {kind: kindArray}, abi.KindMap: {kind: kindMap}, abi.KindStruct: {kind: kindRow},
}

// timeTypes are the types of Debezium's times, by their schemas' names. A number's precision is also its unit.
var timeTypes = map[string]Type{
	debeziumTime + "Date":           {kind: kindDate},
	debeziumTime + "IsoDate":        {kind: kindDate},
	debeziumTime + "Time":           {kind: kindTime, precision: 3},
	debeziumTime + "MicroTime":      {kind: kindTime, precision: 6},
	debeziumTime + "NanoTime":       {kind: kindTime, precision: 9},
	debeziumTime + "IsoTime":        {kind: kindTime, precision: 6},
	debeziumTime + "Timestamp":      {kind: kindTimestamp, precision: 3},
	debeziumTime + "MicroTimestamp": {kind: kindTimestamp, precision: 6},
	debeziumTime + "NanoTimestamp":  {kind: kindTimestamp, precision: 9},
	debeziumTime + "IsoTimestamp":   {kind: kindTimestamp, precision: 6},
	debeziumTime + "ZonedTimestamp": {kind: kindInstant, precision: 6},
}

// avroTimeTypes are the types of the Avro times that Connect lacks, by their logical types. They are all 64-bit integers.
var avroTimeTypes = map[string]Type{
	"time-micros":            {kind: kindTime, precision: 6},
	"timestamp-micros":       {kind: kindInstant, precision: 6},
	"timestamp-nanos":        {kind: kindInstant, precision: 9},
	"local-timestamp-millis": {kind: kindTimestamp, precision: 3, logical: "local-timestamp-millis"},
	"local-timestamp-micros": {kind: kindTimestamp, precision: 6},
	"local-timestamp-nanos":  {kind: kindTimestamp, precision: 9},
}

// logicalTypeOf returns the Avro logical type that AvroConverter has noted in a schema, if any.
func logicalTypeOf(s *abi.Schema) string {
	logical, _ := s.Parameter("logicalType")
	return logical
}

// timeTypeOf returns the type of a schema that is one of Debezium's or Avro's times. The schema may be nil.
func timeTypeOf(s *abi.Schema) (Type, bool) {
	if s == nil {
		return Type{}, false
	}
	if t, ok := timeTypes[s.Name]; ok {
		return t, s.Type.IsInt() || s.Type == abi.KindString
	}
	t, ok := avroTimeTypes[logicalTypeOf(s)]
	return t, ok && s.Kind() == abi.KindInt64
}

// ColumnsOf returns the columns of a converter's struct.
func ColumnsOf(s *abi.Schema) ([]Column, error) {
	if s == nil || s.Type != abi.KindStruct {
		return nil, errors.New("its schema is not a struct, so it names no columns; declare the stream's schema")
	}
	t, err := typeOf(s, 0)
	if err != nil {
		return nil, err
	}
	return t.fields, nil
}

func typeOf(s *abi.Schema, depth int) (_ *Type, err error) {
	if depth > maxDepth {
		return nil, errTooDeep
	}
	t, isTime := timeTypeOf(s)
	if !isTime {
		t = plainTypes[s.Kind()]
	}
	t.NotNull = !s.Optional
	switch t.kind {
	case kindString:
		if logicalTypeOf(s) == "uuid" {
			t.logical = "uuid"
		}
	case kindDecimal:
		t.precision, t.scale, err = digitsOf(s)
	case kindArray:
		t.items, err = typeOf(s.Values, depth+1)
	case kindMap:
		t.keys, err = typeOf(s.Keys, depth+1)
		if err == nil {
			t.items, err = typeOf(s.Values, depth+1)
		}
	case kindRow:
		t.fields = make([]Column, len(s.Fields))
		for i, f := range s.Fields {
			t.fields[i].Name = f.Name
			t.fields[i].Type, err = typeOf(f.Schema, depth+1)
			if err != nil {
				return nil, inColumn(f.Name, err)
			}
		}
	default:
	}
	return &t, err
}

// digitsOf returns a decimal's precision and scale. If the schema gives no precision, it uses Flink's largest.
func digitsOf(s *abi.Schema) (precision, scale int, err error) {
	text, _ := s.Parameter("scale")
	scale, err = strconv.Atoi(text)
	precision = maxPrecision
	if text, ok := s.Parameter("connect.decimal.precision"); ok && err == nil {
		precision, err = strconv.Atoi(text)
	}
	if err != nil || precision < 1 || max(precision, scale) > java.MaxDigits || scale < -java.MaxDigits {
		return 0, 0, fmt.Errorf("a decimal's schema needs a scale, and a precision from 1 to %d", java.MaxDigits)
	}
	// Some databases have a negative scale, or a scale above the precision. Avro allows neither.
	return max(precision-min(scale, 0), scale), max(scale, 0), nil
}
