package avrovalue

import (
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
)

// logicalTypeParameter holds a logical type that Connect lacks. It is set on the schema of the underlying type.
const logicalTypeParameter = "logicalType"

// logicalTypes are the logical types that both data models have, besides decimal.
var logicalTypes = map[abi.Kind]string{abi.KindDate: "date", abi.KindTime: "time-millis", abi.KindTimestamp: "timestamp-millis"}

// canCarry reports whether a logical type is one that Connect lacks, and one that Avro defines for the given form.
// The size is that of a fixed.
func canCarry(logical string, f form, size int) bool {
	switch logical {
	case "time-micros", "timestamp-micros", "timestamp-nanos", "local-timestamp-millis", "local-timestamp-micros", "local-timestamp-nanos":
		return f == formLong
	case "uuid":
		return f == formString || f == formFixed && size == 16
	case "duration":
		return f == formFixed && size == 12
	case "big-decimal":
		return f == formBytes
	default:
		return false
	}
}

// logicalTypeOf returns the logical type to write for s in the given form, or an empty string.
// A Cast keeps a schema's parameters, so the parameter counts only while the form still fits it.
func logicalTypeOf(s *abi.Schema, f form) string {
	if s.Kind() == abi.KindDecimal {
		return "decimal"
	}
	if shared, ok := logicalTypes[s.Kind()]; ok {
		return shared
	}
	logical, _ := s.Parameter(logicalTypeParameter)
	if !canCarry(logical, f, intParameter(s, sizeParameter, 0)) {
		return ""
	}
	return logical
}

// timeUnits gives the unit of each of Avro's logical types, and of each of Debezium's schema names, that counts time.
var timeUnits = map[string]string{
	"date":                            "days",
	"time-millis":                     "milliseconds",
	"time-micros":                     "microseconds",
	"timestamp-millis":                "milliseconds",
	"timestamp-micros":                "microseconds",
	"timestamp-nanos":                 "nanoseconds",
	"local-timestamp-millis":          "milliseconds",
	"local-timestamp-micros":          "microseconds",
	"local-timestamp-nanos":           "nanoseconds",
	"io.debezium.time.Date":           "days",
	"io.debezium.time.Time":           "milliseconds",
	"io.debezium.time.MicroTime":      "microseconds",
	"io.debezium.time.NanoTime":       "nanoseconds",
	"io.debezium.time.Timestamp":      "milliseconds",
	"io.debezium.time.MicroTimestamp": "microseconds",
	"io.debezium.time.NanoTimestamp":  "nanoseconds",
}

// checkUnit returns an error if n counts time in one unit, and s says that its integers are in another.
func (n *node) checkUnit(s *abi.Schema) error {
	if n.logical == "" {
		return nil
	}
	have, ok := timeUnits[s.Name]
	if !ok {
		logical, _ := s.Parameter(logicalTypeParameter)
		have = timeUnits[logical]
	}
	want := timeUnits[n.logical]
	if have == "" || want == "" || have == want {
		return nil
	}
	return fmt.Errorf("the value counts %s, but the Avro schema has %s", have, n.logical)
}
