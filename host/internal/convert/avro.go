package convert

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/avrovalue"
	"github.com/ferrule-connect/ferrule/internal/java"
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

type avroConverter struct {
	registry *schemaregistry.Client // shared by all tasks
	use      Use
	options  avrovalue.Options
	side     string // "key" or "value"
	strategy string
	source   schemaSource
	id       int
	strict   bool

	cacheSize int
	derived   map[*abi.Schema]derivation
	targets   map[destination]target
}

type derivation struct {
	schema *avrovalue.Schema
	err    error
}

type destination struct {
	topic  string
	schema *abi.Schema
}

// A target is the registered schema for a destination.
type target struct {
	registered   schemaregistry.Registered
	subject      string
	incompatible error // why the data's own schema does not fit the registered one
}

func (*avroConverter) Null() *abi.Schema { return nil }

func (c *avroConverter) Read(ctx context.Context, out *abi.Builder, _ string, p []byte) (*abi.Schema, error) {
	id, payload, ok := schemaregistry.Unframe(p)
	if !ok {
		return nil, unframed(p)
	}
	found, err := c.registry.ByID(ctx, id)
	if errors.Is(err, schemaregistry.ErrNotFound) {
		return nil, fmt.Errorf("schema %d: %w; check that schema.registry.url names the registry that the producer used", id, err)
	} else if err != nil {
		return nil, registryError(fmt.Errorf("schema %d: %w", id, err))
	}
	start := len(*out)
	if err := found.Schema.DecodePayload(out, payload, c.use.MaxDepth); errors.Is(err, avrovalue.ErrTooDeep) {
		return nil, fmt.Errorf("%w (record.max.depth)", avrovalue.ErrTooDeep)
	} else if err != nil {
		return nil, fmt.Errorf("it cannot be read by schema %d: %w; check that the producer wrote it with that schema of this registry", id, err)
	}
	if c.use.Part == abi.PartKey {
		java.HashOrderAll(abi.Value((*out)[start:]))
	}
	return found.Schema.Connect(), nil
}

func unframed(p []byte) error {
	const problem = "not Avro in Schema Registry's framing: "
	switch start := bytes.TrimLeft(p, " \t\r\n\uFEFF"); {
	case len(start) > 0 && bytes.ContainsAny(start[:1], `{["`):
		return errors.New(problem + "it looks like JSON; use " + JSONClass)
	case bytes.HasPrefix(p, []byte("Obj\x01")):
		return errors.New(problem + "it looks like an Avro container file; use ByteArrayConverter")
	default:
		return errors.New(problem + "it does not start with a zero byte and a schema's id; for text use StringConverter, and for other bytes ByteArrayConverter")
	}
}

func registryError(err error) error {
	if errors.Is(err, schemaregistry.ErrRefused) {
		return &FatalError{err}
	}
	return err
}

func (c *avroConverter) Write(ctx context.Context, dst []byte, topic string, d abi.Data) ([]byte, error) {
	if d.IsNull() {
		if d.Schema != nil && !d.Schema.Optional {
			return nil, errors.New("it is null, but its schema is not optional")
		}
		return nil, nil
	}
	t, err := c.target(ctx, destination{topic, d.Schema})
	if err != nil {
		return nil, registryError(err)
	}
	dst, err = t.registered.Append(dst, d)
	if err != nil {
		return nil, fmt.Errorf("it does not fit schema %d: %w", t.registered.ID, err)
	}
	return dst, nil
}

func (c *avroConverter) target(ctx context.Context, to destination) (_ target, err error) {
	t, known := c.targets[to]
	if known && c.source != fromLatest {
		return t, t.incompatible
	}
	if !known && c.source != fromID {
		t.subject, err = c.subject(to)
		if err != nil {
			return t, err
		}
	}
	found, err := c.find(ctx, t.subject, to.schema)
	if err != nil {
		return t, err
	}
	if found != t.registered {
		t.registered, t.incompatible = found, c.check(found, to.schema)
		remember(c.targets, c.cacheSize, to, t)
	}
	return t, t.incompatible
}

func (c *avroConverter) derive(s *abi.Schema) (*avrovalue.Schema, error) {
	d, ok := c.derived[s]
	if !ok {
		d.schema, d.err = avrovalue.Derive(s, c.options)
		remember(c.derived, c.cacheSize, s, d)
	}
	return d.schema, d.err
}

func (c *avroConverter) subject(to destination) (string, error) {
	if c.strategy == byTopic {
		return to.topic + "-" + c.side, nil
	}
	own, err := c.derive(to.schema)
	switch {
	case err != nil:
		return "", err
	case own.RecordName() == "":
		return "", fmt.Errorf("%s.subject.name.strategy takes a record's name, but this is no struct; use %s", c.side, byTopic)
	case c.strategy == byRecord:
		return own.RecordName(), nil
	default:
		return to.topic + "-" + own.RecordName(), nil
	}
}

func (c *avroConverter) find(ctx context.Context, subject string, s *abi.Schema) (found schemaregistry.Registered, err error) {
	switch c.source {
	case fromID:
		found, err = c.registry.ByID(ctx, c.id)
		if err != nil {
			err = fmt.Errorf("use.schema.id: schema %d: %w", c.id, err)
		}
		return found, err
	case fromLatest:
		found, err = c.registry.Latest(ctx, subject)
	default:
		found, err = c.identify(ctx, subject, s)
	}
	if errors.Is(err, schemaregistry.ErrNotFound) {
		err = fmt.Errorf("%w; register the schema there, or set auto.register.schemas=true", err)
	}
	if err != nil {
		err = fmt.Errorf("subject %s: %w", subject, err)
	}
	return found, err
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
