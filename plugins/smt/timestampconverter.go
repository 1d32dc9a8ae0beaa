//go:build !core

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
		{Name: "unix.precision", Default: "milliseconds", Choices: []string{"days", "seconds", "milliseconds", "microseconds", "nanoseconds"}, Doc: "The unit in which Unix times are read and written. A value whose schema gives its unit, as Debezium's and Avro's time types do, is read in that unit."},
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
		var field path // It has no steps when the whole operand is converted.
		convert := convertWhole(conversion{value: c.convert, schema: c.checkedSchema})
		convertNull := convert
		if s.String("field") != "" {
			field = operand.path("field", s.String("field"))
			convert = operand.convertFields(conversion{field, c.convert, c.checkedSchema})
			// A tombstone passes whatever type its schema gives the field.
			convertNull = operand.convertFields(conversion{field, c.convert, c.schema})
		}
		typeOfField := guest.Derive(func(s *abi.Schema) (timeType, error) {
			s, _ = field.schema(s) // The conversion reports a path that cannot be followed.
			return timeTypeOf(s), nil
		})
		return func(r *abi.Record) error {
			d := operand.of(r)
			c.source, _ = typeOfField(d.Schema)
			if d.IsNull() {
				return convertNull(d)
			}
			return convert(d)
		}, nil
	},
})

var (
	timeTypes = map[string]abi.Kind{"string": abi.KindString, "unix": abi.KindInt64, "Date": abi.KindDate, "Time": abi.KindTime, "Timestamp": abi.KindTimestamp}
	unitNanos = map[string]int64{"days": nanosPerDay, "seconds": nanosPerSecond, "milliseconds": nanosPerMilli, "microseconds": nanosPerMicro, "nanoseconds": 1}

	errTimeRange = errors.New("is too far from 1970 for target.type; check unix.precision")
	// MySQL's TIME reaches from -838 to 838 hours.
	errNoTimeOfDay = errors.New("is not a time of day, as it is negative or past 24 hours; only target.type=unix can hold it")
)

// A clock reads and writes points in time as one TimestampConverter's settings say.
type clock struct {
	target abi.Kind
	unit   int64              // of a Unix time, in nanoseconds
	format *dateformat.Format // nil when there is none
	source timeType           // of the current record
}

func checkTimeType(kind abi.Kind) error {
	if kind == abi.KindString || kind == abi.KindInt64 || kind >= abi.KindDate && kind <= abi.KindTimestamp {
		return nil
	}
	if kind.IsObject() {
		return errors.New("is " + kind.String() + ", not a point in time; set field to one of its fields")
	}
	if kind.IsInt() {
		return errors.New("is " + kind.String() + ", and nothing says what it counts; Cast it to int64, and set unix.precision to its unit, such as days or seconds")
	}
	if kind == abi.KindArray {
		return errors.New("is array, not a point in time; for its elements put [*] after its name, with field.syntax.version=V2")
	}
	return errors.New("is " + kind.String() + ", not a point in time; only an int64, a string, a Date, a Time and a Timestamp can be converted")
}

func (c *clock) schema(from *abi.Schema) (*abi.Schema, error) {
	return abi.SchemaOf(abi.Value{byte(c.target)}, from.Optional), nil
}

func (c *clock) checkedSchema(from *abi.Schema) (*abi.Schema, error) {
	if err := checkTimeType(from.Kind()); err != nil && timeTypeOf(from) == (timeType{}) {
		return nil, err
	}
	return c.schema(from)
}

func (c *clock) convert(v abi.Value) (abi.Value, error) {
	t, err := c.read(v)
	if err != nil {
		return nil, err
	}
	if c.source.isTimeOfDay && c.target != abi.KindInt64 && (t.Millis < 0 || t.Millis > java.MillisPerDay) {
		return nil, errNoTimeOfDay
	}
	n, fits := t.Millis, true
	switch c.target {
	case abi.KindString:
		b := guest.Scratch(0)
		start := b.Open(abi.KindString)
		if c.source == (timeType{}) {
			b = c.format.Append(b, t)
		} else {
			b = c.format.AppendGregorian(b, t) // Debezium and Avro count days as java.time does.
		}
		b.Close(start)
		return abi.Value(b), nil
	case abi.KindDate:
		n, _ = java.FloorDiv(n, java.MillisPerDay)
		fits = n >= math.MinInt32 && n <= math.MaxInt32
	case abi.KindTime:
		_, n = java.FloorDiv(n, java.MillisPerDay)
	case abi.KindInt64:
		switch c.unit {
		case nanosPerDay:
			n, _ = java.FloorDiv(n, java.MillisPerDay)
		case nanosPerSecond:
			n /= 1000
		default:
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
	case c.source != timeType{}:
		return c.source.read(v)
	case kind == abi.KindString && c.format == nil:
		return t, errors.New("is a string; set format to its pattern")
	case kind == abi.KindString:
		return c.parse(v.Text())
	case kind != abi.KindInt64:
		return dateformat.Instant{Millis: java.Millis(v)}, checkTimeType(kind)
	default:
		return sinceEpoch(v.Int(), c.unit)
	}
}

func (c *clock) parse(text string) (dateformat.Instant, error) {
	t, err := c.format.Parse(text)
	switch {
	case err == nil:
		return t, nil
	case errors.Is(err, dateformat.ErrOutOfRange):
		return t, errors.New("is, by format, a date or time that does not exist; correct the data, or the order of the pattern's fields")
	case errors.Is(err, dateformat.ErrContradiction):
		return t, errors.New("has, by format, fields that disagree; in the pattern write yyyy for the year, dd for the day of the month, and hh for an hour with AM or PM")
	case errors.Is(err, dateformat.ErrTextLeft):
		return t, errors.New("has text after what format reads, which may change the time; add it to the pattern, such as XXX for +02:00, or a for PM")
	default:
		return t, errors.New("is a string that does not match format; correct the data or the pattern")
	}
}
