package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
)

// This file has what the codecs do only for a [convert.RegistryConverter].

// subjectTopic returns the topic that chooses the incoming converters' subjects. A part may be read only after a
// stage has renamed the topic.
func (item *Item) subjectTopic() string { return cmp.Or(item.sourceTopic, item.Topic) }

// origin says where the bytes of the codec's part come from.
func (k *codec) origin(item *Item) convert.Origin {
	if k.registry == nil {
		return convert.Origin{}
	}
	// A stage that returns bytes leaves the part's last value in place, and with it the schema that those bytes have.
	from := convert.Origin{Topic: item.subjectTopic(), Staged: item.staged&k.part != 0, Schema: item.Value.Schema}
	if k.part == abi.PartKey {
		from.Schema = item.Key.Schema
	}
	// Wire.Headers are still those that were read, whatever the stages have done. The last header of a name counts.
	for _, h := range item.Wire.Headers {
		if h.Name == k.registry.IDHeader() {
			from.ID = h.Value
		}
	}
	return from
}

func (k *codec) readWithRegistry(ctx context.Context, out *abi.Builder, item *Item, p []byte) (*abi.Schema, error) {
	schema, lost, err := k.registry.ReadFrom(ctx, out, k.origin(item), p)
	if lost {
		item.schemaLost |= k.part
	}
	return schema, err
}

func (c *codecs) writeForStage(ctx context.Context, k *codec, item *Item, d abi.Data) ([]byte, error) {
	if k.registry == nil {
		return c.write(ctx, k, item.Topic, d)
	}
	item.staged |= k.part
	return c.writeWith(ctx, k, k.registry.WriteForStage, item.subjectTopic(), d)
}

// finishSpliced returns the bytes of a spliced value, with the id that its schema has for the item's topic.
func (c *codecs) finishSpliced(ctx context.Context, item *Item) ([]byte, error) {
	finish := func(ctx context.Context, dst []byte, topic string, d abi.Data) ([]byte, error) {
		return c.registrySplicer.Finish(ctx, dst, topic, d.Schema, item.Wire.Value)
	}
	spliced, err := c.writeWith(ctx, &c.out.value, finish, item.Topic, item.Value)
	item.isSpliced = false
	item.staged &^= abi.PartValue
	return spliced, err
}

// checkSchemasLost fails a result whose key or value would be registered as a generic map, in place of its own schema.
func (c *codecs) checkSchemasLost(ctx context.Context, item *Item) error {
	if item.schemaLost == 0 {
		return nil
	}
	check := func(k *codec, d abi.Data) error {
		if k.registry == nil || item.schemaLost&k.part == 0 || d.Schema != nil || d.IsNull() {
			return nil
		}
		return k.run(ctx, k.registry.CheckSchemaLost)
	}
	return cmp.Or(check(&c.out.key, item.Key), check(&c.out.value, item.Value))
}

// placeSchemaID sets the header for the schema's id of a part that has been written. The header that came with the
// record names the old schema, and readers would take it in preference to the id in front of the bytes.
func (c *codecs) placeSchemaID(in, out *codec, item *Item, written *[]byte) {
	var name string
	var id []byte
	switch {
	case out.registry != nil:
		name = out.registry.IDHeader()
		id, *written = out.registry.SplitID(*written)
	case in.registry != nil:
		name = in.registry.IDHeader()
	default:
		return
	}
	isStale := func(h connector.WireHeader) bool { return h.Name == name }
	if id == nil && !slices.ContainsFunc(item.Wire.Headers, isStale) {
		return
	}
	// The headers are copied, because they may be shared with the input and with its other results.
	first := len(c.wireHeaders)
	for _, h := range item.Wire.Headers {
		if !isStale(h) {
			c.wireHeaders = append(c.wireHeaders, h)
		}
	}
	if id != nil {
		c.wireHeaders = append(c.wireHeaders, connector.WireHeader{Name: name, Value: id})
	}
	item.Wire.Headers = c.wireHeaders[first:]
}
