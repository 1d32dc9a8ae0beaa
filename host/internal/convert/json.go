package convert

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// JSONClass is the name of the JSON converter.
const JSONClass = "org.apache.kafka.connect.json.JsonConverter"

var jsonClass = Class{
	Name: JSONClass,
	Doc:  "Reads and writes JSON, plain or in an envelope that holds its schema.",
	Settings: []abi.Setting{
		{Name: "schemas.enable", Type: abi.TypeBoolean, Default: "true", Doc: `Whether each document is an envelope, {"schema": ..., "payload": ...}.`},
		{Name: "schemas.cache.size", Type: abi.TypeInt, Default: "1000", Min: 1, Max: 1 << 31, Doc: "How many schemas each task remembers."},
		{Name: "schema.content", Doc: "A schema, as it would stand in an envelope, by which plain documents are read while schemas.enable is true."},
		{Name: "decimal.format", Default: "BASE64", Choices: []string{"BASE64", "NUMERIC"}, Doc: "How a decimal that has a schema is written. Both forms are read."},
		{Name: "replace.null.with.default", Type: abi.TypeBoolean, Default: "true", Doc: "Whether null becomes the schema's default, where it has one."},
	},
	configure: configureJSON,
}

// jsonOptions are the settings that affect how one value is read or written.
type jsonOptions struct {
	useDefaults     bool
	numericDecimals bool
}

type jsonConverter struct {
	options   jsonOptions
	envelopes bool
	fixed     *abi.Schema // schema.content
	use       Use
	cacheSize int

	reader  jsonvalue.Reader
	parsed  abi.Builder
	read    map[string]*abi.Schema // by the schema's value
	written map[*abi.Schema][]byte
	// last is the schema of the last envelope that openSchemaFirst read, and lastText is that schema's JSON text.
	last     *abi.Schema
	lastText []byte

	opener  jsonOpener
	splicer jsonSplicer
}

func configureJSON(s abi.Settings, use Use) (func() Converter, settings.Problems) {
	base := jsonConverter{
		options:   jsonOptions{useDefaults: s.Bool("replace.null.with.default"), numericDecimals: s.String("decimal.format") == "NUMERIC"},
		envelopes: s.Bool("schemas.enable"),
		use:       use,
		cacheSize: int(s.Int("schemas.cache.size")),
		reader:    jsonvalue.Reader{MaxDepth: use.MaxDepth, OneZero: true},
	}
	if content := s.String("schema.content"); content != "" && base.envelopes {
		var parsed abi.Builder
		reader := jsonvalue.Reader{MaxDepth: use.MaxDepth, KeepScale: true, OneZero: true}
		err := reader.Read(&parsed, []byte(content))
		if err == nil {
			base.fixed, err = base.options.readSchema(abi.Value(parsed))
		}
		if err != nil {
			return nil, settings.Problems{{Setting: "schema.content", Message: err.Error()}}
		}
	}
	return func() Converter {
		c := base
		c.read, c.written = map[string]*abi.Schema{}, map[*abi.Schema][]byte{}
		c.opener.converter, c.splicer.converter = &c, &c
		return &c
	}, nil
}

func (*jsonConverter) Null() *abi.Schema { return nil }

// Read puts a key's maps in Java's HashMap order, because the key's bytes choose the partition.
// A value's maps keep their original order, which is cheaper and equal as data.
func (c *jsonConverter) Read(_ context.Context, out *abi.Builder, _ string, p []byte) (*abi.Schema, error) {
	start := len(*out)
	schema, err := c.readDocument(out, p)
	if err == nil && c.use.Part == abi.PartKey {
		java.HashOrderAll(abi.Value((*out)[start:]))
	}
	return schema, err
}

func (c *jsonConverter) readDocument(out *abi.Builder, p []byte) (*abi.Schema, error) {
	if !c.envelopes {
		return nil, c.parse(out, p, false)
	}
	if schema, payload := c.openSchemaFirst(p); schema != nil {
		return schema, c.options.readValue(out, schema, payload)
	}
	c.parsed = c.parsed[:0]
	if err := c.parse(&c.parsed, p, true); err != nil {
		return nil, err
	}
	if c.fixed != nil {
		return c.fixed, c.options.readValue(out, c.fixed, abi.Value(c.parsed))
	}
	schema, payload, err := c.open(abi.Value(c.parsed))
	if err == nil && schema == nil {
		// With no schema to make it a decimal, 1.50 is a float64.
		c.parsed = c.parsed[:0]
		err = c.parse(&c.parsed, p, false)
		payload = abi.Value(c.parsed).Field("payload")
	}
	if err != nil {
		return nil, err
	}
	return schema, c.options.readValue(out, schema, payload)
}

func (c *jsonConverter) parse(out *abi.Builder, p []byte, keepScale bool) error {
	c.reader.KeepScale = keepScale
	err := c.reader.Read(out, p)
	switch {
	case errors.Is(err, jsonvalue.ErrTooDeep):
		return fmt.Errorf("%w (record.max.depth)", err)
	case err != nil && len(p) >= 5 && p[0] == 0:
		return errors.New("not JSON: it looks like Schema Registry's framing; if its schema is Avro, use " + AvroClass + ", but Ferrule cannot read JSON Schema or Protobuf")
	default:
		return err
	}
}

func (c *jsonConverter) Write(_ context.Context, dst []byte, _ string, d abi.Data) (_ []byte, err error) {
	if d.Schema == nil && d.IsNull() {
		return nil, nil
	}
	if !c.envelopes {
		return c.options.writeValue(dst, d.Schema, d.Value)
	}
	dst, err = c.beginEnvelope(dst, d.Schema)
	if err != nil {
		return nil, err
	}
	dst, err = c.options.writeValue(dst, d.Schema, d.Value)
	if err != nil {
		return nil, err
	}
	return append(dst, '}'), nil
}

// beginEnvelope appends all that comes before the payload.
func (c *jsonConverter) beginEnvelope(dst []byte, schema *abi.Schema) (_ []byte, err error) {
	described := c.written[schema]
	if described == nil {
		described, err = c.options.writeSchema(nil, schema)
		if err != nil {
			return nil, err
		}
		remember(c.written, c.cacheSize, schema, described)
	}
	return append(append(append(dst, `{"schema":`...), described...), `,"payload":`...), nil
}

func remember[K comparable, V any](cache map[K]V, size int, key K, v V) {
	if len(cache) >= size {
		clear(cache)
	}
	cache[key] = v
}

// Setting returns the name of the setting that chooses a part's converter.
func Setting(part abi.Parts) string {
	switch part {
	case abi.PartKey:
		return "key.converter"
	case abi.PartValue:
		return "value.converter"
	default:
		return "header.converter"
	}
}
