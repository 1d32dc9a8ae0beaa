// Package convert holds the converters, which turn a topic's bytes into values and back.
package convert

import (
	"context"
	"errors"
	"fmt"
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

// A FatalError is no record's fault and will not pass, so it fails the task: refused credentials, say.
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
	configure   func(abi.Settings, Use) (func() Converter, error)
}

// Use is what a converter is for.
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

// Keeps reports whether bytes that c has read, and no stage has changed, may stand for what out would write.
// A JSON key may not: its bytes choose the partition, and Connect writes them afresh in its own way.
// Nor may Avro: its readers expect the schema under the new topic's subject, which writing sees to.
func (c Config) Keeps(out Config, part abi.Parts) bool {
	afresh := c.Class == avroClass.Name || c.Class == JSONClass && part == abi.PartKey
	return c.Class == out.Class && c.settings == out.settings && !afresh
}

// Configure checks a class's name and its settings. A problem with the name has no setting.
func Configure(name string, raw map[string]string, use Use) (Config, settings.Problems) {
	var problems settings.Problems
	var known []string
	for _, c := range Classes() {
		if !c.Serves(use.Part) {
			continue
		}
		if known = append(known, c.Name); !slices.Contains(c.Names(), strings.TrimSpace(name)) {
			continue
		}
		parsed, problems := settings.Parse(c.Settings, raw)
		names := settings.Names("", c.Settings)
		for _, given := range slices.Sorted(maps.Keys(raw)) {
			switch {
			case slices.Contains(names, given), given == "schemas.enable": // people leave that on whatever the class is
			case slices.Contains(c.inert, given):
				problems.Warnf(given, "has no effect in Ferrule")
			default:
				problems.Unknown(given, names)
			}
		}
		newConverter, err := c.configure(parsed, use)
		found, ok := errors.AsType[report](err)
		if !ok {
			found = report(settings.FromError(err))
		}
		problems.Add(found...)
		return Config{c.Name, newConverter, string(parsed)}, problems
	}
	problems.Errorf("", "there is no converter %q here; use one of %s", name, strings.Join(known, ", "))
	return Config{}, problems
}

// A report lets a class hand back warnings, beside a converter that works.
type report settings.Problems

func (r report) Error() string { return fmt.Sprint(settings.Problems(r)) }

func stateless(c Converter) func(abi.Settings, Use) (func() Converter, error) {
	return func(abi.Settings, Use) (func() Converter, error) { return func() Converter { return c }, nil }
}
