package convert

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/avrovalue"
	"github.com/ferrule-connect/ferrule/internal/schemaregistry"
)

// A schemaSource is where the schema to write with comes from.
type schemaSource uint8

const (
	fromRegistering schemaSource = iota
	fromLookUp
	fromID
	fromLatest
)

// derives reports whether data is written with a schema that is derived from its own.
func (s schemaSource) derives() bool { return s == fromRegistering || s == fromLookUp }

type destination struct {
	topic  string
	schema *abi.Schema
}

// A target is the registered schema for a destination.
type target struct {
	registered   schemaregistry.Registered
	id           schemaregistry.ID // as it is written
	subject      string
	validUntil   time.Time // when the subject and its rules must be looked up again; never when zero
	incompatible error     // why the data's own schema does not fit the registered one
}

func (c *avroConverter) Write(ctx context.Context, dst []byte, topic string, d abi.Data) ([]byte, error) {
	if d.IsNull() {
		if d.Schema != nil && !d.Schema.Optional {
			return nil, errors.New("it is null, but its schema is not optional")
		}
		return nil, nil
	}
	t, err := c.targetForWriting(ctx, destination{topic, d.Schema})
	if err != nil {
		return nil, err
	}
	dst, err = t.registered.Schema.EncodePayload(t.id.Append(dst), d)
	if err != nil {
		return nil, fmt.Errorf("it does not fit schema %d: %w", t.registered.ID, err)
	}
	return dst, nil
}

// WriteForStage gives a derived schema the id 0, which ReadFrom takes to mean the schema in its [Origin].
func (c *avroConverter) WriteForStage(ctx context.Context, dst []byte, topic string, d abi.Data) ([]byte, error) {
	if d.IsNull() || !c.source.derives() {
		return c.Write(ctx, dst, topic, d)
	}
	own, err := c.derive(d.Schema)
	if err != nil {
		return nil, err
	}
	return own.EncodePayload(schemaregistry.ID{}.Append(dst), d)
}

func (c *avroConverter) SplitID(p []byte) (id, rest []byte) {
	if !c.writesHeader || p == nil {
		return nil, p
	}
	_, rest, _ = schemaregistry.Unframe(p)
	size := len(p) - len(rest)
	return p[:size:size], rest
}

func (c *avroConverter) CheckSchemaLost() error {
	if !c.source.derives() {
		return nil
	}
	return errors.New("it was read with a schema that is recursive or very large, from which Ferrule cannot derive another; " +
		"register one under the target's subject, and write with auto.register.schemas=false and use.latest.version=true")
}

// targetForWriting is target, with the errors that are no record's fault marked as fatal.
func (c *avroConverter) targetForWriting(ctx context.Context, to destination) (target, error) {
	t, err := c.target(ctx, to)
	if errors.Is(err, schemaregistry.ErrRule) {
		// The rule holds for every record. As a record's error, it would send them all to the DLQ, and in clear.
		return t, &FatalError{err}
	}
	return t, registryError(err)
}

func (c *avroConverter) target(ctx context.Context, to destination) (_ target, err error) {
	t, known := c.targets[to]
	known = known && (t.validUntil.IsZero() || time.Now().Before(t.validUntil))
	if known && c.source != fromLatest {
		return t, t.incompatible
	}
	if !known {
		t, err = c.newTarget(ctx, to)
		if err != nil {
			return t, err
		}
	}
	found, err := c.find(ctx, t.subject, to.schema)
	if err != nil {
		return t, err
	}
	if found.Schema != t.registered.Schema {
		t.id, err = c.idToWrite(ctx, found, t.subject)
		if err != nil {
			return t, err
		}
		t.registered = found
		t.incompatible = c.check(found, to.schema)
		remember(c.targets, c.cacheSize, to, t)
	}
	return t, t.incompatible
}

// newTarget returns a target that has a subject but no schema yet. It fails if the subject has rules for writing.
func (c *avroConverter) newTarget(ctx context.Context, to destination) (target, error) {
	subject, err := c.subject(ctx, to.topic, func() (*avrovalue.Schema, error) { return c.derive(to.schema) })
	if c.source == fromID && errors.Is(err, errNoRecord) {
		return target{}, nil // An id names its schema without a subject.
	}
	if err != nil {
		return target{}, err
	}
	validUntil, err := c.registry.CheckSubjectRules(ctx, subject)
	if err != nil {
		return target{}, fmt.Errorf("subject %s: %w", subject, err)
	}
	return target{subject: subject, validUntil: validUntil}, nil
}

func (c *avroConverter) find(ctx context.Context, subject string, s *abi.Schema) (found schemaregistry.Registered, err error) {
	switch c.source {
	case fromID:
		found, err = c.registry.ByID(ctx, schemaregistry.ID{Number: c.id}, subject)
	case fromLatest:
		found, err = c.registry.Latest(ctx, subject)
	default:
		found, err = c.identify(ctx, subject, s)
	}
	if err == nil {
		err = found.CannotWrite
	}
	switch {
	case err == nil:
		return found, nil
	case c.source == fromID:
		return found, fmt.Errorf("use.schema.id: schema %d: %w", c.id, err)
	case errors.Is(err, schemaregistry.ErrNotFound):
		return found, fmt.Errorf("subject %s: %w; register the schema there, or set auto.register.schemas=true", subject, err)
	default:
		return found, fmt.Errorf("subject %s: %w", subject, err)
	}
}

func (c *avroConverter) identify(ctx context.Context, subject string, s *abi.Schema) (schemaregistry.Registered, error) {
	own, err := c.derive(s)
	if err != nil {
		return schemaregistry.Registered{}, err
	}
	if c.source == fromRegistering && !c.use.DryRun {
		return c.registry.Register(ctx, subject, own)
	}
	found, err := c.registry.LookUp(ctx, subject, own)
	if c.source == fromRegistering && errors.Is(err, schemaregistry.ErrNotFound) {
		return schemaregistry.Registered{Schema: own}, nil
	}
	return found, err
}

// idToWrite returns the schema's number, or its GUID if the id goes in a header. A dry run's schema may have neither.
func (c *avroConverter) idToWrite(ctx context.Context, found schemaregistry.Registered, subject string) (_ schemaregistry.ID, err error) {
	number := schemaregistry.ID{Number: found.ID}
	if !c.writesHeader || found.ID == 0 {
		return number, nil
	}
	if found.GUID == [16]byte{} {
		found, err = c.registry.ByID(ctx, number, subject)
	}
	if err == nil && found.GUID == [16]byte{} {
		err = &FatalError{fmt.Errorf("the registry gives its schemas no GUIDs, which a header needs; remove %s.schema.id.serializer", c.side)}
	}
	return schemaregistry.ID{GUID: found.GUID}, err
}

// check verifies that the registered schema can read s. Schemaless data passes, because each value is checked as it is written.
func (c *avroConverter) check(found schemaregistry.Registered, s *abi.Schema) error {
	if !c.strict || s == nil {
		return nil
	}
	required := s.Clone() // Null is written as a tombstone, so the schema never has to read it.
	required.Optional = false
	own, err := avrovalue.Derive(required, c.options)
	if err == nil {
		err = found.Schema.CanRead(own)
	}
	if err == nil {
		return nil
	}
	setting := "latest.compatibility.strict"
	if c.source == fromID {
		setting = "id.compatibility.strict"
	}
	return fmt.Errorf("schema %d is incompatible with the data's own: %w; change one of them, or set %s=false to match each record's fields by name", found.ID, err, setting)
}
