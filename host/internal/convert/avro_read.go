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

// A writerKey includes the topic, because one id can name different schemas in different contexts of a registry.
type writerKey struct {
	topic string
	id    schemaregistry.ID
}

// A writerSchema is the schema that data was written with, and its subject, which is empty if it has none.
type writerSchema struct {
	registered schemaregistry.Registered
	subject    string
}

func (c *avroConverter) Read(ctx context.Context, out *abi.Builder, topic string, p []byte) (*abi.Schema, error) {
	schema, _, err := c.ReadFrom(ctx, out, Origin{Topic: topic}, p)
	return schema, err
}

func (c *avroConverter) ReadFrom(ctx context.Context, out *abi.Builder, from Origin, p []byte) (*abi.Schema, bool, error) {
	id, payload, err := c.unframe(from, p)
	if err != nil {
		return nil, false, err
	}
	writer, reader, err := c.schemasFor(ctx, from, id)
	if err != nil {
		return nil, false, registryError(fmt.Errorf("schema %v: %w", id, err))
	}
	start := len(*out)
	if reader == writer {
		err = writer.DecodePayload(out, payload, c.use.MaxDepth)
	} else {
		err = reader.DecodePayloadFrom(writer, out, payload, c.use.MaxDepth)
	}
	switch {
	case errors.Is(err, avrovalue.ErrTooDeep):
		return nil, false, fmt.Errorf("%w (record.max.depth)", avrovalue.ErrTooDeep)
	case err != nil && reader != writer:
		return nil, false, fmt.Errorf("it has schema %v, and cannot be read by its subject's latest (use.latest.version): %w", id, err)
	case err != nil:
		return nil, false, fmt.Errorf("it cannot be read by schema %v: %w; check that the producer wrote it with that schema of this registry", id, err)
	}
	if c.use.Part == abi.PartKey {
		java.HashOrderAll(abi.Value((*out)[start:]))
	}
	return reader.Connect(), reader.LosesSchema(), nil
}

// unframe takes the id from the header if there is one, and otherwise from the start of p.
func (c *avroConverter) unframe(from Origin, p []byte) (schemaregistry.ID, []byte, error) {
	if from.ID != nil && c.readsHeader && !from.Staged {
		id, _, ok := schemaregistry.Unframe(from.ID)
		if !ok {
			return id, nil, fmt.Errorf("the header %s does not hold a schema's id", c.idHeader)
		}
		return id, p, nil
	}
	id, payload, ok := schemaregistry.Unframe(p)
	if !ok {
		return id, nil, unframed(p)
	}
	return id, payload, nil
}

func unframed(p []byte) error {
	const problem = "not Avro in Schema Registry's framing: "
	switch start := bytes.TrimLeft(p, " \t\r\n\uFEFF"); {
	case len(start) > 0 && bytes.ContainsAny(start[:1], `{["`):
		return errors.New(problem + "it looks like JSON; use " + JSONClass)
	case bytes.HasPrefix(p, []byte("Obj\x01")):
		return errors.New(problem + "it looks like an Avro container file; " + copyAdvice)
	default:
		return errors.New(problem + "it does not start with a zero byte and a schema's id; for text use StringConverter; " + copyAdvice)
	}
}

// schemasFor returns the schema that data was written with, and the one to read it by.
func (c *avroConverter) schemasFor(ctx context.Context, from Origin, id schemaregistry.ID) (writer, reader *avrovalue.Schema, _ error) {
	if from.Staged && id == (schemaregistry.ID{}) {
		own, err := c.derive(from.Schema)
		return own, own, err
	}
	w, err := c.writerSchema(ctx, writerKey{from.Topic, id})
	if err != nil {
		return nil, nil, err
	}
	writer = w.registered.Schema
	if !c.readsLatest || from.Staged || w.subject == "" {
		return writer, writer, nil
	}
	reader, err = c.latestFor(ctx, w)
	if err != nil {
		return nil, nil, fmt.Errorf("use.latest.version: subject %s: %w", w.subject, err)
	}
	return writer, reader, nil
}

func (c *avroConverter) writerSchema(ctx context.Context, key writerKey) (writerSchema, error) {
	w, known := c.writers[key]
	if known {
		return w, w.registered.CannotRead
	}
	subject, err := c.subject(ctx, key.topic, func() (*avrovalue.Schema, error) {
		found, err := c.registry.ByID(ctx, key.id, "")
		return found.Schema, err
	})
	if err == nil || errors.Is(err, errNoRecord) {
		w.subject = subject
		w.registered, err = c.registry.ByID(ctx, key.id, subject)
	}
	switch {
	case errors.Is(err, schemaregistry.ErrNotFound):
		return w, fmt.Errorf("%w; check that schema.registry.url names the registry that the producer used", err)
	case errors.Is(err, schemaregistry.ErrNotAvro):
		return w, fmt.Errorf("%w; %s", err, copyAdvice)
	case err != nil:
		return w, err
	}
	remember(c.writers, c.cacheSize, key, w)
	return w, w.registered.CannotRead
}

// latestFor returns the schema to read by under use.latest.version.
func (c *avroConverter) latestFor(ctx context.Context, w writerSchema) (*avrovalue.Schema, error) {
	latest, err := c.registry.Latest(ctx, w.subject)
	switch {
	case err != nil:
		return nil, err
	case w.registered.Version >= latest.Version:
		// The latest version is cached, so a record can be newer. Reading it by the older schema would drop its new fields.
		return w.registered.Schema, nil
	case latest.CannotRead != nil:
		return nil, latest.CannotRead
	}
	return latest.Schema, c.registry.CheckUpgrade(ctx, w.subject, w.registered.Version, latest.Version)
}
