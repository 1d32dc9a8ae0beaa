package convert

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/avrovalue"
	"github.com/ferrule-connect/ferrule/internal/schemaregistry"
)

// A RegistryConverter is a converter whose bytes name their schema by its id in a registry.
type RegistryConverter interface {
	Converter
	// IDHeader returns the name of the header that may hold the id, in place of the first bytes of the key or value.
	IDHeader() string
	// ReadFrom is Read for a caller that knows more of the bytes than their topic.
	// It also reports whether the value has lost its schema, because the ABI cannot hold that.
	ReadFrom(ctx context.Context, out *abi.Builder, from Origin, p []byte) (_ *abi.Schema, schemaLost bool, _ error)
	// WriteForStage is Write for bytes that only a stage will see. It registers nothing.
	WriteForStage(ctx context.Context, dst []byte, topic string, d abi.Data) ([]byte, error)
	// SplitID splits what Write has written into the value of IDHeader and the rest. The id is nil if it stays in front.
	SplitID(p []byte) (id, rest []byte)
	// CheckSchemaLost returns an error unless a value that has lost its schema can be written with a proper one.
	CheckSchemaLost() error
}

// An Origin says where the bytes of a key or value come from.
type Origin struct {
	Topic string
	ID    []byte // the value of the converter's IDHeader, or nil
	// Staged says that the bytes stem from WriteForStage, and Schema is the schema of the data that it was given.
	Staged bool
	Schema *abi.Schema
}

type avroConverter struct {
	registry *schemaregistry.Client // shared by all tasks
	use      Use
	options  avrovalue.Options
	side     string // "key" or "value"
	idHeader string

	// These choose the subject.
	strategy       string
	fallback       string // the strategy for a topic that has no association; empty for none
	kafkaClusterID string

	// These are for reading.
	readsLatest bool
	readsHeader bool

	// These are for writing.
	source       schemaSource
	id           int
	strict       bool
	writesHeader bool

	cacheSize int
	derived   map[*abi.Schema]derivation
	targets   map[destination]target
	writers   map[writerKey]writerSchema
}

type derivation struct {
	schema *avrovalue.Schema
	err    error
}

func (*avroConverter) Null() *abi.Schema { return nil }

func (c *avroConverter) IDHeader() string { return c.idHeader }

func registryError(err error) error {
	if errors.Is(err, schemaregistry.ErrRefused) {
		return &FatalError{err}
	}
	return err
}

func (c *avroConverter) derive(s *abi.Schema) (*avrovalue.Schema, error) {
	d, ok := c.derived[s]
	if !ok {
		d.schema, d.err = avrovalue.Derive(s, c.options)
		remember(c.derived, c.cacheSize, s, d)
	}
	return d.schema, d.err
}

// subject returns the subject for a topic's keys or values. It calls schema only if the strategy needs the record's name.
func (c *avroConverter) subject(ctx context.Context, topic string, schema func() (*avrovalue.Schema, error)) (string, error) {
	strategy := c.strategy
	if strategy == byAssociation {
		subject, err := c.registry.AssociatedSubject(ctx, c.kafkaClusterID, topic, c.side)
		if err != nil || subject != "" {
			return subject, err
		}
		strategy = c.fallback
	}
	switch strategy {
	case "":
		return "", fmt.Errorf("the registry associates no subject with the %ss of the topic %s, and %s is NONE", c.side, topic, fallbackSetting)
	case byTopic:
		return topic + "-" + c.side, nil
	}
	s, err := schema()
	switch {
	case err != nil:
		return "", err
	case s.RecordName() == "":
		return "", fmt.Errorf("%s.subject.name.strategy %w; use %s", c.side, errNoRecord, byTopic)
	case strategy == byRecord:
		return s.RecordName(), nil
	default:
		return topic + "-" + s.RecordName(), nil
	}
}

var errNoRecord = errors.New("takes a record's name, but this is no struct")
