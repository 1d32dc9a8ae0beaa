package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// maxKept is the largest buffer that is kept for the next batch.
const maxKept = 8 << 20

// codecs moves an item's parts between bytes, values and the forms that stages ask for.
type codecs struct {
	in, out converters
	splicer convert.Splicer // for values; nil if their converter has none
	// registrySplicer is the same splicer, or nil if it is not one of those.
	registrySplicer convert.RegistrySplicer
	rewritten       abi.Parts // the parts whose bytes, as they were read, are not what out would write
	route           func(topic string) string
	// A batch is long runs of one topic, so the last route is kept.
	routedFrom, routedTo string
	documents            convert.Documents

	converted
}

// converted holds what is converted during one batch.
type converted struct {
	bytes       abi.Builder
	headers     []abi.Header
	wireHeaders []connector.WireHeader
}

type converters struct{ key, value, header codec }

// A codec is one part's converter.
type codec struct {
	converter    convert.Converter
	registry     convert.RegistryConverter // the same converter, or nil if it is not one of those
	part         abi.Parts
	stage, class string
	outage       *outage.Outage
}

// newCodecs shows the converters' outages in stats, unless that is nil.
func newCodecs(s *Spec, stats *metrics.Task) codecs {
	outages := outage.NewBoard(s.Log, nil)
	if stats != nil {
		outages = stats.Outages
	}
	one := func(c convert.Config, part abi.Parts, stage string) codec {
		k := codec{converter: c.New(), part: part, stage: stage, class: c.Class, outage: outages.For(convert.Setting(part))}
		k.registry, _ = k.converter.(convert.RegistryConverter)
		return k
	}
	all := func(c Converters) converters {
		return converters{one(c.Key, abi.PartKey, KeyConverter), one(c.Value, abi.PartValue, ValueConverter), one(c.Headers, abi.PartHeaders, HeaderConverter)}
	}
	c := codecs{in: all(s.In), out: all(s.Out), route: s.Route, converted: converted{bytes: abi.Builder{}}, documents: convert.Documents{Reader: jsonvalue.Reader{MaxDepth: s.Policy.MaxDepth}}}
	c.splicer = convert.NewSplicer(c.in.value.converter, c.out.value.converter)
	c.registrySplicer, _ = c.splicer.(convert.RegistrySplicer)
	if !s.In.Key.Keeps(s.Out.Key, abi.PartKey) {
		c.rewritten |= abi.PartKey
	}
	if !s.In.Value.Keeps(s.Out.Value, abi.PartValue) {
		c.rewritten |= abi.PartValue
	}
	return c
}

// A mark is how much the codecs hold at some point of a batch.
type mark struct{ bytes, headers, wireHeaders int }

func (c *codecs) mark() mark { return mark{len(c.bytes), len(c.headers), len(c.wireHeaders)} }

// release lets the memory of whatever was converted after the mark be used again.
func (c *codecs) release(m mark) {
	clear(c.headers[m.headers:])
	clear(c.wireHeaders[m.wireHeaders:])
	c.bytes, c.headers, c.wireHeaders = c.bytes[:m.bytes], c.headers[:m.headers], c.wireHeaders[:m.wireHeaders]
}

// reset releases everything.
func (c *codecs) reset() {
	c.release(mark{})
	if cap(c.bytes) > maxKept {
		c.bytes = abi.Builder{}
	}
}

// since returns what has been added to c.bytes from start on.
func (c *codecs) since(start int) []byte { return c.bytes[start:len(c.bytes):len(c.bytes)] }

// run waits out an outage behind the converter, and tells a record's failure from the task's.
func (k *codec) run(ctx context.Context, try func() error) error {
	err := try()
	if err == nil {
		return nil
	}
	if failure.IsTemporary(err) {
		err = k.outage.Retry(ctx, try)
		if err == nil {
			return nil
		}
	}
	err = fmt.Errorf("%s: %w", convert.Setting(k.part), err)
	if _, fatal := errors.AsType[*convert.FatalError](err); fatal || ctx.Err() != nil {
		return err
	}
	return &Failure{Stage: k.stage, Class: k.class, Err: err}
}

func (c *codecs) read(ctx context.Context, k *codec, item *Item, p []byte) (d abi.Data, err error) {
	if p == nil {
		return abi.Data{Schema: k.converter.Null()}, nil
	}
	start := len(c.bytes)
	err = k.run(ctx, func() (err error) {
		c.bytes = c.bytes[:start]
		if k.registry == nil {
			d.Schema, err = k.converter.Read(ctx, &c.bytes, item.Topic, p)
		} else {
			d.Schema, err = k.readWithRegistry(ctx, &c.bytes, item, p)
		}
		return err
	})
	d.Value = c.since(start)
	return d, err
}

// A writeFunc is one of a converter's ways of writing.
type writeFunc func(ctx context.Context, dst []byte, topic string, d abi.Data) ([]byte, error)

func (c *codecs) write(ctx context.Context, k *codec, topic string, d abi.Data) ([]byte, error) {
	return c.writeWith(ctx, k, k.converter.Write, topic, d)
}

func (c *codecs) writeWith(ctx context.Context, k *codec, write writeFunc, topic string, d abi.Data) ([]byte, error) {
	var grown []byte
	err := k.run(ctx, func() (err error) {
		grown, err = write(ctx, c.bytes, topic, d)
		return err
	})
	if err != nil || grown == nil {
		return nil, err
	}
	start := len(c.bytes)
	c.bytes = grown
	return c.since(start), nil
}

// encodeResult gives item.Wire what the outgoing converters make of each part.
func (c *codecs) encodeResult(ctx context.Context, item *Item) error {
	rewritten := c.rewritten
	if item.isSpliced {
		rewritten &^= abi.PartValue
	}
	if err := c.decode(ctx, item, rewritten); err != nil {
		return err
	}
	if c.route != nil {
		if item.Topic != c.routedFrom || c.routedTo == "" {
			c.routedFrom, c.routedTo = item.Topic, c.route(item.Topic)
		}
		item.Topic = c.routedTo
	}
	item.encoded &^= rewritten
	if err := c.checkSchemasLost(ctx, item); err != nil {
		return err
	}
	if err := c.encode(ctx, item); err != nil {
		return err
	}
	c.placeSchemaID(&c.in.key, &c.out.key, item, &item.Wire.Key)
	c.placeSchemaID(&c.in.value, &c.out.value, item, &item.Wire.Value)
	return nil
}

// encodeForStage brings the given parts of item.Wire up to date, for a stage that takes the form bytes.
func (c *codecs) encodeForStage(ctx context.Context, item *Item, parts abi.Parts) (err error) {
	parts &^= item.encoded
	if parts&abi.PartKey != 0 {
		item.Wire.Key, err = c.writeForStage(ctx, &c.in.key, item, item.Key)
		if err != nil {
			return err
		}
	}
	if parts&abi.PartValue != 0 {
		item.Wire.Value, err = c.writeForStage(ctx, &c.in.value, item, item.Value)
		if err != nil {
			return err
		}
	}
	item.encoded |= parts
	return nil
}

// decode brings the given parts of item.Record up to date.
func (c *codecs) decode(ctx context.Context, item *Item, parts abi.Parts) (err error) {
	parts &^= item.decoded
	if parts&abi.PartKey != 0 {
		item.Key, err = c.read(ctx, &c.in.key, item, item.Wire.Key)
		if err != nil {
			return err
		}
	}
	if parts&abi.PartValue != 0 {
		item.Value, err = c.read(ctx, &c.in.value, item, item.Wire.Value)
		if err != nil {
			return err
		}
	}
	if parts&abi.PartHeaders != 0 {
		first := len(c.headers)
		for _, h := range item.Wire.Headers {
			d, err := c.read(ctx, &c.in.header, item, h.Value)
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

// encode brings item.Wire up to date with the outgoing converters.
func (c *codecs) encode(ctx context.Context, item *Item) (err error) {
	parts := abi.AllParts &^ item.encoded
	if parts&abi.PartKey != 0 {
		item.Wire.Key, err = c.write(ctx, &c.out.key, item.Topic, item.Key)
		if err != nil {
			return err
		}
	}
	if item.isSpliced {
		item.Wire.Value, err = c.finishSpliced(ctx, item)
	} else if parts&abi.PartValue != 0 {
		item.Wire.Value, err = c.write(ctx, &c.out.value, item.Topic, item.Value)
	}
	if err != nil {
		return err
	}
	if parts&abi.PartHeaders != 0 {
		err = c.encodeHeaders(ctx, &c.out.header, item)
		if err != nil {
			return err
		}
	}
	item.encoded |= parts
	return nil
}

// lookAhead bounds the search for a header among those that came in, which keeps it linear.
const lookAhead = 64

// encodeHeaders gives each header that no stage has changed the bytes that it came with.
func (c *codecs) encodeHeaders(ctx context.Context, k *codec, item *Item) error {
	first, next := len(c.wireHeaders), 0
headers:
	for _, h := range item.Headers {
		for i := next; i < min(len(item.asRead), next+lookAhead); i++ {
			if was := &item.asRead[i]; was.Name == h.Name && (bytes.Equal(was.Value, h.Value) || was.IsNull() && h.IsNull()) {
				c.wireHeaders = append(c.wireHeaders, item.Wire.Headers[i])
				next = i + 1
				continue headers
			}
		}
		p, err := c.write(ctx, k, item.Topic, h.Data)
		if err != nil {
			return err
		}
		c.wireHeaders = append(c.wireHeaders, connector.WireHeader{Name: h.Name, Value: p})
	}
	item.Wire.Headers, item.asRead = c.wireHeaders[first:], item.Headers
	return nil
}
