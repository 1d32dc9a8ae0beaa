package abi

import (
	"encoding/binary"
	"slices"
)

const (
	metaSize     = 4 + 8 + 8 // partition, offset and timestamp
	guestSchemas = 1 << 31   // set in the ids that a guest gives out
	maxNames     = 1024      // topic and header names kept, so that reading one again allocates nothing
	maxNameSize  = 256
	maxTwins     = 1024 // addresses kept of schemas that equal one in the table
)

// A Codec is one side of the exchange between the host and one instance. It
// writes and reads records, and keeps the table of schemas that the two share.
// Hosts and SDKs use it; a plugin has no need to.
type Codec struct {
	side     uint32 // 0 or guestSchemas
	maxDepth int

	schemas   [2][]*Schema // by side, then id
	ids       map[*Schema]uint32
	byContent map[string]uint32
	undefined Builder // definitions that the other side has yet to get
	weight    int

	names map[string]string
	topic string // of the last record read
}

// NewHostCodec returns the host's side, which takes values that nest up to maxDepth deep.
func NewHostCodec(maxDepth int) *Codec {
	c := &Codec{maxDepth: maxDepth, names: map[string]string{}}
	c.Reset()
	return c
}

// NewGuestCodec returns the guest's side.
func NewGuestCodec() *Codec {
	c := &Codec{side: guestSchemas, maxDepth: 1 << 16, names: map[string]string{}}
	c.Reset()
	return c
}

// Reset forgets every schema.
func (c *Codec) Reset() {
	c.schemas, c.ids, c.byContent = [2][]*Schema{}, map[*Schema]uint32{}, map[string]uint32{}
	c.undefined, c.weight = nil, 0
}

// Weight estimates the memory that the table of schemas holds, in bytes.
func (c *Codec) Weight() int { return c.weight }

// AppendRecord adds the given parts of r to b.
func (c *Codec) AppendRecord(b *Builder, r *Record, parts Parts) {
	if parts == PartValue && r.Value.Schema == nil && len(r.Value.Value) > 0 {
		// The commonest record, in as few steps as it can take: a guest pays dearly for each.
		*b = append(append(*b, byte(PartValue), 0, 0, 0, 0), r.Value.Value...)
		return
	}
	*b = append(*b, byte(parts))
	if parts&PartMeta != 0 {
		*b = binary.LittleEndian.AppendUint32(*b, uint32(r.Partition))
		*b = binary.LittleEndian.AppendUint64(*b, uint64(r.Offset))
		*b = binary.LittleEndian.AppendUint64(*b, uint64(r.Timestamp))
		b.String(r.Topic)
	}
	if parts&PartKey != 0 {
		c.appendData(b, &r.Key)
	}
	if parts&PartValue != 0 {
		c.appendData(b, &r.Value)
	}
	if parts&PartHeaders != 0 {
		*b = binary.LittleEndian.AppendUint32(*b, uint32(len(r.Headers)))
		for i := range r.Headers {
			b.String(r.Headers[i].Name)
			c.appendData(b, &r.Headers[i].Data)
		}
	}
}

func (c *Codec) appendData(b *Builder, d *Data) {
	var id uint32
	if d.Schema != nil {
		id = c.id(d.Schema)
	}
	*b = binary.LittleEndian.AppendUint32(*b, id)
	b.Add(d.Value)
}

func (c *Codec) id(s *Schema) uint32 {
	if id, ok := c.ids[s]; ok {
		return id
	}
	var definition Builder
	s.encode(&definition)
	id, ok := c.byContent[string(definition)]
	if !ok {
		id = c.define(c.side, s, Value(definition))
		c.undefined = append(c.undefined, definition...)
	}
	// A stage may make its schema anew for each record. The other side sees none of those, so it would never ask for a reset.
	if len(c.ids) >= len(c.schemas[0])+len(c.schemas[1])+maxTwins {
		clear(c.ids)
	}
	c.ids[s] = id
	c.weight += len(definition)
	return id
}

func (c *Codec) define(side uint32, s *Schema, definition Value) uint32 {
	table := &c.schemas[side>>31]
	*table = append(*table, s)
	id := side | uint32(len(*table))
	c.ids[s], c.byContent[string(definition)] = id, id
	c.weight += len(definition)
	return id
}

// AppendSchemas adds the definitions of the schemas that AppendRecord has met for the first time.
func (c *Codec) AppendSchemas(b *Builder) {
	*b = append(*b, c.undefined...)
	c.undefined = c.undefined[:0]
}

// ReadSchemas checks and takes in what the other side's AppendSchemas wrote.
func (c *Codec) ReadSchemas(p []byte) error {
	for len(p) > 0 {
		// A struct's field sits two maps below the struct, and the last schema has maps of its own.
		size, err := checkPrefix(p, 2*c.maxDepth+2)
		if err != nil {
			return err
		}
		s, err := decodeSchema(p[:size])
		if err != nil {
			return err
		}
		c.define(c.side^guestSchemas, s, p[:size])
		p = p[size:]
	}
	return nil
}

// ReadRecord overwrites those parts of r that the record at the start of p holds, and
// returns which they are and the record's size. It trusts p; see [Codec.CheckRecord].
// Values point into p. Headers are appended to *headers, which may serve a whole batch.
func (c *Codec) ReadRecord(p Value, r *Record, headers *[]Header) (parts Parts, size int) {
	parts, at := Parts(p[0]), 1
	if parts&PartMeta != 0 {
		meta := p[at : at+metaSize]
		r.Partition = int32(binary.LittleEndian.Uint32(meta))
		r.Offset = int64(binary.LittleEndian.Uint64(meta[4:]))
		r.Timestamp = int64(binary.LittleEndian.Uint64(meta[12:]))
		start := at + metaSize + headSize
		if at = p.skip(at + metaSize); string(p[start:at]) != c.topic {
			c.topic = c.name(p[start:at])
		}
		r.Topic = c.topic
	}
	if parts&PartKey != 0 {
		at = c.readData(p, at, &r.Key)
	}
	if parts&PartValue != 0 {
		// Most calls are for the value alone, so this is readData without the call.
		start := at + 4
		r.Value.Schema, at = c.schema(binary.LittleEndian.Uint32(p[at:start])), p.skip(start)
		r.Value.Value = p[start:at:at]
	}
	if parts&PartHeaders != 0 {
		first, count := len(*headers), binary.LittleEndian.Uint32(p[at:])
		at += 4
		for range count {
			end := p.skip(at)
			*headers = append(*headers, Header{Name: c.name(p[at+headSize : end])})
			at = c.readData(p, end, &(*headers)[len(*headers)-1].Data)
		}
		r.Headers = slices.Clip((*headers)[first:])
	}
	return parts, at
}

func (c *Codec) readData(p Value, at int, d *Data) (end int) {
	end = p.skip(at + 4)
	d.Schema, d.Value = c.schema(binary.LittleEndian.Uint32(p[at:at+4])), p[at+4:end:end]
	return end
}

func (c *Codec) schema(id uint32) *Schema {
	if id == 0 {
		return nil
	}
	return c.schemas[id>>31][id&^guestSchemas-1]
}

func (c *Codec) name(text []byte) string {
	name, known := c.names[string(text)]
	if !known {
		if len(c.names) == maxNames {
			clear(c.names)
		}
		if name = string(text); len(name) <= maxNameSize {
			c.names[name] = name
		}
	}
	return name
}
