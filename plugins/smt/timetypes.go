//go:build !core

package main

import (
	"errors"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/java/dateformat"
)

// These are units of time, in nanoseconds.
const (
	nanosPerMicro  = 1e3
	nanosPerMilli  = 1e6
	nanosPerSecond = 1e9
	nanosPerDay    = java.MillisPerDay * nanosPerMilli
)

// A timeType says how the values of a schema are read as points in time, whatever the transform's settings.
// The zero timeType is that of a schema which does not say.
type timeType struct {
	unit        int64  // of an integer
	layout      string // of a string
	isYear      bool
	isTimeOfDay bool // It is an integer that counts from midnight.
	isLength    bool // It is a duration, and not a point in time.
}

// debeziumTimeTypes are keyed by the schema's name.
var debeziumTimeTypes = map[string]timeType{
	"io.debezium.time.Date":           {unit: nanosPerDay},
	"io.debezium.time.Time":           {unit: nanosPerMilli, isTimeOfDay: true},
	"io.debezium.time.Timestamp":      {unit: nanosPerMilli},
	"io.debezium.time.MicroTime":      {unit: nanosPerMicro, isTimeOfDay: true},
	"io.debezium.time.MicroTimestamp": {unit: nanosPerMicro},
	"io.debezium.time.NanoTime":       {unit: 1, isTimeOfDay: true},
	"io.debezium.time.NanoTimestamp":  {unit: 1},
	"io.debezium.time.ZonedTimestamp": {layout: time.RFC3339},
	"io.debezium.time.IsoTimestamp":   {layout: time.RFC3339},
	"io.debezium.time.ZonedTime":      {layout: "15:04:05Z07:00"},
	"io.debezium.time.IsoTime":        {layout: "15:04:05Z07:00"},
	"io.debezium.time.IsoDate":        {layout: "2006-01-02Z07:00"},
	"io.debezium.time.Year":           {isYear: true},
	"io.debezium.time.MicroDuration":  {isLength: true},
	"io.debezium.time.NanoDuration":   {isLength: true},
	"io.debezium.time.Interval":       {isLength: true},
}

// avroTimeTypes are keyed by the schema's parameter logicalType, which AvroConverter sets for the types that Connect lacks.
var avroTimeTypes = map[string]timeType{
	"time-micros":            {unit: nanosPerMicro, isTimeOfDay: true},
	"timestamp-micros":       {unit: nanosPerMicro},
	"timestamp-nanos":        {unit: 1},
	"local-timestamp-millis": {unit: nanosPerMilli},
	"local-timestamp-micros": {unit: nanosPerMicro},
	"local-timestamp-nanos":  {unit: 1},
}

func timeTypeOf(s *abi.Schema) timeType {
	if s == nil {
		return timeType{}
	}
	t, ok := debeziumTimeTypes[s.Name]
	if !ok {
		logicalType, _ := s.Parameter("logicalType")
		t = avroTimeTypes[logicalType]
	}
	// A Cast of a whole value keeps the schema's name, though the type changes.
	if fits := t.isLength || t.layout == "" && s.Kind().IsInt() || t.layout != "" && s.Type == abi.KindString; !fits {
		return timeType{}
	}
	return t
}

var errDuration = errors.New("is a duration, not a point in time; leave it as it is")

// read must not be called on the zero timeType.
func (t timeType) read(v abi.Value) (dateformat.Instant, error) {
	switch {
	case t.isLength:
		return dateformat.Instant{}, errDuration
	case t.isYear:
		return instantOf(time.Date(int(v.Int()), time.January, 1, 0, 0, 0, 0, time.UTC)), nil
	case t.layout == "":
		return sinceEpoch(v.Int(), t.unit)
	}
	parsed, err := time.ParseInLocation(t.layout, v.Text(), time.UTC)
	if err != nil {
		return dateformat.Instant{}, errors.New("is not in the ISO 8601 form that its schema's name promises")
	}
	if isTimeOfDay := t.layout[:2] == "15"; isTimeOfDay {
		parsed = parsed.AddDate(1970, 0, 0)
	}
	return instantOf(parsed), nil
}

func instantOf(t time.Time) dateformat.Instant {
	return dateformat.Instant{Millis: t.UnixMilli(), Nanos: int64(t.Nanosecond() % nanosPerMilli)}
}

// sinceEpoch returns the time that is n units after the start of 1970.
func sinceEpoch(n, unit int64) (dateformat.Instant, error) {
	if unit <= nanosPerMilli {
		millis, rest := java.FloorDiv(n, nanosPerMilli/unit)
		return dateformat.Instant{Millis: millis, Nanos: rest * unit}, nil
	}
	millis := n * (unit / nanosPerMilli)
	if millis/(unit/nanosPerMilli) != n {
		return dateformat.Instant{}, errTimeRange
	}
	return dateformat.Instant{Millis: millis}, nil
}
