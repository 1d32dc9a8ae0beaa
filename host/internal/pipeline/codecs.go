package pipeline

import (
	"bytes"
	"context"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// maxKept is the largest buffer that is kept for the next batch.
const maxKept = 8 << 20

// codecs moves an item's parts between bytes, values and the forms that stages ask for.
type codecs struct {
	key, value, header codec
	documents          convert.Documents

	// These hold what is converted during one batch.
	bytes       abi.Builder
	headers     []abi.Header
	wireHeaders []WireHeader
}

// A codec is one part's converter.
type codec struct {
	convert.Converter
	part         abi.Parts
	stage, class string
}

func newCodecs(s *Spec) codecs {
	return codecs{
		key:       codec{s.Converters.Key.New(), abi.PartKey, KeyConverter, s.Converters.Key.Class},
		value:     codec{s.Converters.Value.New(), abi.PartValue, ValueConverter, s.Converters.Value.Class},
		header:    codec{s.Converters.Headers.New(), abi.PartHeaders, HeaderConverter, s.Converters.Headers.Class},
		documents: convert.Documents{Reader: jsonvalue.Reader{MaxDepth: s.MaxDepth}},
	}
}

func (c *codecs) reset() {
	if c.bytes == nil || cap(c.bytes) > maxKept {
		c.bytes = abi.Builder{}
	}
	c.bytes, c.headers, c.wireHeaders = c.bytes[:0], c.headers[:0], c.wireHeaders[:0]
}

// since returns what has been added to c.bytes from start on.
func (c *codecs) since(start int) []byte { return c.bytes[start:len(c.bytes):len(c.bytes)] }

func (k *codec) failure(err error) error {
	return &Failure{Stage: k.stage, Class: k.class, Err: fmt.Errorf("%s: %w", convert.Setting(k.part), err)}
}

func (c *codecs) read(ctx context.Context, k *codec, topic string, p []byte) (abi.Data, error) {
	if p == nil {
		return abi.Data{Schema: k.Null()}, nil
	}
	start := len(c.bytes)
	schema, err := k.Read(ctx, &c.bytes, topic, p)
	if err != nil {
		return abi.Data{}, k.failure(err)
	}
	return abi.Data{Value: c.since(start), Schema: schema}, nil
}

func (c *codecs) write(ctx context.Context, k *codec, topic string, d abi.Data) ([]byte, error) {
	start := len(c.bytes)
	grown, err := k.Write(ctx, c.bytes, topic, d)
	if err != nil {
		return nil, k.failure(err)
	}
	if grown == nil {
		return nil, nil
	}
	c.bytes = grown
	return c.since(start), nil
}

// decode brings the given parts of item.Record up to date.
func (c *codecs) decode(ctx context.Context, item *Item, parts abi.Parts) (err error) {
	parts &^= item.decoded
	if parts&abi.PartKey != 0 {
		if item.Key, err = c.read(ctx, &c.key, item.Topic, item.Wire.Key); err != nil {
			return err
		}
	}
	if parts&abi.PartValue != 0 {
		if item.Value, err = c.read(ctx, &c.value, item.Topic, item.Wire.Value); err != nil {
			return err
		}
	}
	if parts&abi.PartHeaders != 0 {
		first := len(c.headers)
		for _, h := range item.Wire.Headers {
			d, err := c.read(ctx, &c.header, item.Topic, h.Value)
			if err != nil {
				return err
			}
			c.headers = append(c.headers, abi.Header{Name: h.Name, Data: d})
		}
		item.Headers, item.asRead = c.headers[first:], c.headers[first:]
	}
	item.decoded |= parts
	return nil
}

// encode brings the given parts of item.Wire up to date.
func (c *codecs) encode(ctx context.Context, item *Item, parts abi.Parts) (err error) {
	parts &^= item.encoded
	if parts&abi.PartKey != 0 {
		if item.Wire.Key, err = c.write(ctx, &c.key, item.Topic, item.Key); err != nil {
			return err
		}
	}
	if parts&abi.PartValue != 0 {
		if item.Wire.Value, err = c.write(ctx, &c.value, item.Topic, item.Value); err != nil {
			return err
		}
	}
	if parts&abi.PartHeaders != 0 {
		if err = c.encodeHeaders(ctx, item); err != nil {
			return err
		}
	}
	item.encoded |= parts
	return nil
}

// lookAhead bounds the search for a header among those that came in, which keeps it linear.
const lookAhead = 64

// encodeHeaders gives each header that no stage has changed the bytes that it came with.
func (c *codecs) encodeHeaders(ctx context.Context, item *Item) error {
	first, next := len(c.wireHeaders), 0
headers:
	for _, h := range item.Headers {
		for i := next; i < min(len(item.asRead), next+lookAhead); i++ {
			if was := &item.asRead[i]; was.Name == h.Name && (bytes.Equal(was.Value, h.Value) || was.IsNull() && h.IsNull()) {
				c.wireHeaders, next = append(c.wireHeaders, item.Wire.Headers[i]), i+1
				continue headers
			}
		}
		p, err := c.write(ctx, &c.header, item.Topic, h.Data)
		if err != nil {
			return err
		}
		c.wireHeaders = append(c.wireHeaders, WireHeader{h.Name, p})
	}
	item.Wire.Headers, item.asRead = c.wireHeaders[first:], item.Headers
	return nil
}

// toForm returns a key or value in a form other than [abi.FormValue].
func (c *codecs) toForm(form abi.Form, name string, d abi.Data, wire []byte) (abi.Data, error) {
	if form == abi.FormBytes {
		if wire == nil {
			return abi.Data{}, nil
		}
		start := len(c.bytes)
		c.bytes.Bytes(abi.KindBytes, wire)
		return abi.Data{Value: c.since(start)}, nil
	}
	document, err := c.documents.Document(&c.bytes, d)
	if err != nil {
		return abi.Data{}, fmt.Errorf("the %s: %w", name, err)
	}
	if form == abi.FormDocument || document.IsNull() {
		return abi.Data{Value: document}, nil
	}
	start := c.bytes.Open(abi.KindString)
	c.bytes = jsonvalue.Append(c.bytes, document)
	c.bytes.Close(start)
	return abi.Data{Value: c.since(start)}, nil
}

// take puts what a guest has written into item.
func (c *codecs) take(item *Item, r *sandbox.Result, form abi.Form) error {
	if r.Parts&abi.PartMeta != 0 {
		item.Topic, item.Partition, item.Timestamp = r.Topic, r.Partition, r.Timestamp
	}
	if r.Parts&abi.PartHeaders != 0 {
		item.Headers = r.Headers
	}
	written := r.Parts &^ abi.PartMeta
	item.decoded |= written
	item.encoded &^= written
	if form == abi.FormBytes {
		item.decoded &^= written & formed
		item.encoded |= written & formed
	}
	if r.Parts&abi.PartKey != 0 {
		if err := c.fromForm(form, r.Key, &item.Key, &item.Wire.Key); err != nil {
			return fmt.Errorf("the key that it returned: %w", err)
		}
	}
	if r.Parts&abi.PartValue != 0 {
		if err := c.fromForm(form, r.Value, &item.Value, &item.Wire.Value); err != nil {
			return fmt.Errorf("the value that it returned: %w", err)
		}
	}
	return nil
}

func (c *codecs) fromForm(form abi.Form, from abi.Data, d *abi.Data, wire *[]byte) error {
	switch {
	case form == abi.FormValue || form == abi.FormDocument:
		*d = from
	case !from.IsNull() && from.Bytes() == nil:
		return fmt.Errorf("it is %v, and the form %q takes only a string, bytes or null", from.Kind(), form)
	case form == abi.FormBytes:
		*wire = from.Bytes()
	default:
		start := len(c.bytes)
		err := c.documents.Read(&c.bytes, from.Bytes())
		*d = abi.Data{Value: c.since(start)}
		return err
	}
	return nil
}
