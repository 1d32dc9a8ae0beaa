package main

import (
	"errors"
	"math"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/java/dateformat"
)

var timestampConverter = keyAndValue(transform{
	name: "TimestampConverter",
	doc:  "Converts a point in time between a string, a Unix time and the types Date, Time and Timestamp, in UTC. Strings and Unix times keep nanoseconds.",
	settings: []abi.Setting{
		{Name: "target.type", Required: true, Choices: []string{"string", "unix", "Date", "Time", "Timestamp"}, Doc: "The type to convert to."},
		{Name: "field", Doc: "The field to convert; without it, the whole key or value."},
		{Name: "format", Doc: "A pattern of Java's SimpleDateFormat, by which strings are read and written."},
		{Name: "unix.precision", Default: "milliseconds", Choices: []string{"seconds", "milliseconds", "microseconds", "nanoseconds"}, Doc: "The unit in which Unix times are read and written."},
		fieldSyntax, replaceNullWithDefault,
	},
	table: java.CopiedTable,
	configure: func(s abi.Settings, operand *operand) (_ apply, err error) {
		c := &clock{target: timeTypes[s.String("target.type")], unit: unitNanos[s.String("unix.precision")]}
		if pattern := s.String("format"); pattern != "" {
			c.format, err = dateformat.Compile(pattern)
			if err != nil {
				return nil, settingError("format", err.Error())
			}
		} else if c.target == abi.KindString {
			return nil, settingError("format", "is required when target.type is string")
		}
		if s.String("field") == "" {
			convert := convertWhole(conversion{value: c.convert, schema: c.checkedSchema})
			return func(r *abi.Record) error { return convert(operand.of(r)) }, nil
		}
		field := operand.path("field", s.String("field"))
		convert := operand.convertFields(conversion{field, c.convert, c.checkedSchema})
		// A tombstone passes whatever type its schema gives the field.
		convertNull := operand.convertFields(conversion{field, c.convert, c.schema})
		return func(r *abi.Record) error {
			d := operand.of(r)
			if d.IsNull() {
				return convertNull(d)
			}
			return convert(d)
		}, nil
	},
})

const nanosPerMilli = 1e6

var (
	timeTypes = map[string]abi.Kind{"string": abi.KindString, "unix": abi.KindInt64, "Date": abi.KindDate, "Time": abi.KindTime, "Timestamp": abi.KindTimestamp}
	unitNanos = map[string]int64{"seconds": 1e9, "milliseconds": 1e6, "microseconds": 1e3, "nanoseconds": 1}

	errTimeRange = errors.New("is too far from 1970 for target.type; check unix.precision")
)

// A clock reads and writes points in time as one TimestampConverter's settings say.
type clock struct {
	target abi.Kind
	unit   int64              // of a Unix time, in nanoseconds
	format *dateformat.Format // nil when there is none
}

func checkTimeType(kind abi.Kind) error {
	if kind == abi.KindString || kind == abi.KindInt64 || kind >= abi.KindDate && kind <= abi.KindTimestamp {
		return nil
	}
	if kind.IsObject() {
		return errors.New("is " + kind.String() + ", not a point in time; set field to one of its fields")
	}
	return errors.New("is " + kind.String() + ", not a point in time; Cast it to int64 or string first")
}

func (c *clock) schema(from *abi.Schema) (*abi.Schema, error) {
	return abi.SchemaOf(abi.Value{byte(c.target)}, from.Optional), nil
}

func (c *clock) checkedSchema(from *abi.Schema) (*abi.Schema, error) {
	if err := checkTimeType(from.Kind()); err != nil {
		return nil, err
	}
	return c.schema(from)
}

func (c *clock) convert(v abi.Value) (abi.Value, error) {
	t, err := c.read(v)
	if err != nil {
		return nil, err
	}
	n, fits := t.Millis, true
	switch c.target {
	case abi.KindString:
		b := guest.Scratch(0)
		start := b.Open(abi.KindString)
		b = c.format.Append(b, t)
		b.Close(start)
		return abi.Value(b), nil
	case abi.KindDate:
		n, _ = java.FloorDiv(n, java.MillisPerDay)
		fits = n >= math.MinInt32 && n <= math.MaxInt32
	case abi.KindTime:
		_, n = java.FloorDiv(n, java.MillisPerDay)
	case abi.KindInt64:
		if c.unit > nanosPerMilli {
			n /= c.unit / nanosPerMilli
		} else {
			// The calculation may overflow midway and still give the right result, so check by converting back.
			n = n*(nanosPerMilli/c.unit) + t.Nanos/c.unit
			millis, _ := java.FloorDiv(n, nanosPerMilli/c.unit)
			fits = millis == t.Millis
		}
	}
	if !fits {
		return nil, errTimeRange
	}
	return number(c.target, n), nil
}

func (c *clock) read(v abi.Value) (t dateformat.Instant, err error) {
	switch kind := v.Kind(); {
	case kind == abi.KindString && c.format == nil:
		return t, errors.New("is a string; set format to its pattern")
	case kind == abi.KindString:
		t, ok := c.format.Parse(v.Text())
		if !ok {
			return t, errors.New("is a string that does not match format; correct the data or the pattern")
		}
		return t, nil
	case kind != abi.KindInt64:
		return dateformat.Instant{Millis: java.Millis(v)}, checkTimeType(kind)
	case c.unit > nanosPerMilli:
		t.Millis = v.Int() * (c.unit / nanosPerMilli)
		if t.Millis/(c.unit/nanosPerMilli) != v.Int() {
			return t, errTimeRange
		}
		return t, nil
	default:
		millis, rest := java.FloorDiv(v.Int(), nanosPerMilli/c.unit)
		return dateformat.Instant{Millis: millis, Nanos: rest * c.unit}, nil
	}
}
