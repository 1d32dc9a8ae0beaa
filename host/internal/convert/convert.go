// Package convert holds the converters, which turn a topic's bytes into values and back.
package convert

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// The classes that serve where a config names none.
const (
	DefaultClass       = "org.apache.kafka.connect.converters.ByteArrayConverter"
	DefaultHeaderClass = "org.apache.kafka.connect.storage.SimpleHeaderConverter"
)

// unsupportedFormats are the formats of well-known converters that Ferrule lacks, by the converters' short names.
var unsupportedFormats = map[string]string{"JsonSchema": "JSON Schema", "Protobuf": "Protobuf"}

// copyAdvice is for data that no converter can read. It names both directions, because another converter would write
// the bytes as base64.
const copyAdvice = "to copy the bytes from topic to topic unchanged, use ByteArrayConverter both to read and to write them"

// A Converter belongs to one task. Its errors never quote the data, and are the
// record's fault unless they are a connector.TemporaryError or a [FatalError].
type Converter interface {
	// Read adds the value in p, which is not nil, to out, and returns its schema.
	Read(ctx context.Context, out *abi.Builder, topic string, p []byte) (*abi.Schema, error)
	// Null returns the schema that null bytes have.
	Null() *abi.Schema
	// Write appends d to dst, which is not nil. It returns nil for null bytes.
	Write(ctx context.Context, dst []byte, topic string, d abi.Data) ([]byte, error)
}

// A FatalError is permanent and not the record's fault, so it fails the task. Refused credentials are an example.
type FatalError struct{ Err error }

func (e *FatalError) Error() string { return e.Err.Error() }
func (e *FatalError) Unwrap() error { return e.Err }

// A Class is one kind of converter.
type Class struct {
	Name     string
	Doc      string
	Settings []abi.Setting

	headersOnly bool
	notHeaders  bool
	inert       []string // settings that the Java class has, and that do nothing here
	configure   func(abi.Settings, Use) (func() Converter, settings.Problems)
}

// Use describes what a converter is used for.
type Use struct {
	Part     abi.Parts
	MaxDepth int
	DryRun   bool // nothing outside is changed: a schema that is not registered yet gets the id 0
}

// Classes returns every converter.
func Classes() []Class {
	return append([]Class{byteArrayClass, stringClass, jsonClass, avroClass, simpleHeaderClass}, numberClasses()...)
}

// Serves reports whether the class can convert a part.
func (c Class) Serves(part abi.Parts) bool {
	if part == abi.PartHeaders {
		return !c.notHeaders
	}
	return !c.headersOnly
}

// Names returns the class's name and, as in Connect, its simple name with and without the suffix.
func (c Class) Names() []string {
	simple := c.Name[strings.LastIndexByte(c.Name, '.')+1:]
	return []string{c.Name, simple, strings.TrimSuffix(strings.TrimSuffix(simple, "Converter"), "Header")}
}

// A Config is a class with checked settings.
type Config struct {
	Class string
	New   func() Converter

	settings string
}

// Keeps reports whether unchanged bytes that c has read can be written as they are, without encoding them with out.
// A JSON key cannot, because its bytes choose the partition and Connect always re-encodes it.
// Avro cannot, because its schema must be registered under the new topic's subject.
func (c Config) Keeps(out Config, part abi.Parts) bool {
	reencode := c.Class == avroClass.Name || c.Class == JSONClass && part == abi.PartKey
	return c.Class == out.Class && c.settings == out.settings && !reencode
}

// Configure checks a class's name and its settings. If the name is wrong, the problem's Setting is empty.
func Configure(name string, raw map[string]string, use Use) (Config, settings.Problems) {
	var problems settings.Problems
	var known []string
	for _, c := range Classes() {
		if !c.Serves(use.Part) {
			continue
		}
		known = append(known, c.Name)
		if !slices.Contains(c.Names(), strings.TrimSpace(name)) {
			continue
		}
		parsed, problems := settings.Parse(c.Settings, raw)
		names := settings.Names("", c.Settings)
		for _, given := range slices.Sorted(maps.Keys(raw)) {
			switch {
			case slices.Contains(names, given), given == "schemas.enable": // Many configs set this for every converter.
			case slices.Contains(c.inert, given):
				problems.Warnf(given, "has no effect in Ferrule")
			default:
				problems.Unknown(given, names)
			}
		}
		newConverter, found := c.configure(parsed, use)
		problems.Add(found...)
		return Config{c.Name, newConverter, string(parsed)}, problems
	}
	simple := strings.TrimSpace(name[strings.LastIndexByte(name, '.')+1:])
	if format, ok := unsupportedFormats[strings.TrimSuffix(simple, "Converter")]; ok {
		problems.Errorf("", "Ferrule cannot read or write %s, and none of its converters can stand in for %s; %s", format, simple, copyAdvice)
		return Config{}, problems
	}
	problems.Errorf("", "there is no converter %q here; use one of %s", name, strings.Join(known, ", "))
	return Config{}, problems
}

func stateless(c Converter) func(abi.Settings, Use) (func() Converter, settings.Problems) {
	return func(abi.Settings, Use) (func() Converter, settings.Problems) {
		return func() Converter { return c }, nil
	}
}
