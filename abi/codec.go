package abi

import (
	"encoding/binary"
	"slices"
)

const (
	metaSize      = 4 + 8 + 8 // partition, offset and timestamp
	guestSchemas  = 1 << 31   // the bit that is set in the schema ids that a guest assigns
	maxNames      = 1024      // topic and header names are cached, so that reading one again allocates nothing
	maxNameSize   = 256
	maxDuplicates = 1024 // limits the cached pointers to schemas that equal one already in the table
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
	unsent    Builder // schema definitions that the other side has not received yet
	weight    int

	names map[string]string
	topic string // of the last record read
}

// NewHostCodec returns the host's side, which accepts values that nest up to maxDepth deep.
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
	c.schemas = [2][]*Schema{}
	c.ids = map[*Schema]uint32{}
	c.byContent = map[string]uint32{}
	c.unsent = nil
	c.weight = 0
}

// Weight estimates the memory that the table of schemas holds, in bytes.
func (c *Codec) Weight() int { return c.weight }

// AppendRecord adds the given parts of r to b.
func (c *Codec) AppendRecord(b *Builder, r *Record, parts Parts) {
	if parts == PartValue && r.Value.Schema == nil && len(r.Value.Value) > 0 {
		// This is the most common kind of record, so it has a fast path. Every call is expensive in a guest.
		*b = append(append(*b, byte(PartValue), 0, 0, 0, 0), r.Value.Value...)
		return
	}
	if parts&PartMeta != 0 {
		const size = 1 + metaSize + headSize
		start := len(*b)
		end := start + size + len(r.Topic)
		if end > cap(*b) {
			*b = slices.Grow(*b, end-start)
		}
		*b = (*b)[:end]
		head := (*[size]byte)((*b)[start:])
		head[0], head[1+metaSize] = byte(parts), byte(KindString)
		binary.LittleEndian.PutUint32(head[1:], uint32(r.Partition))
		binary.LittleEndian.PutUint64(head[5:], uint64(r.Offset))
		binary.LittleEndian.PutUint64(head[13:], uint64(r.Timestamp))
		binary.LittleEndian.PutUint32(head[2+metaSize:], uint32(len(r.Topic)))
		copy((*b)[start+size:], r.Topic)
	} else {
		*b = append(*b, byte(parts))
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
		c.unsent = append(c.unsent, definition...)
	}
	// A stage may create a new, equal schema for every record. The other side never sees those copies,
	// so it never asks for a reset, and the cache has to be limited here.
	if len(c.ids) >= len(c.schemas[0])+len(c.schemas[1])+maxDuplicates {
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
	c.ids[s] = id
	c.byContent[string(definition)] = id
	c.weight += len(definition)
	return id
}

// AppendSchemas adds the definitions of the schemas that AppendRecord has seen for the first time.
func (c *Codec) AppendSchemas(b *Builder) {
	*b = append(*b, c.unsent...)
	c.unsent = c.unsent[:0]
}

// ReadSchemas checks and stores the definitions that the other side's AppendSchemas wrote.
func (c *Codec) ReadSchemas(p []byte) error {
	for len(p) > 0 {
		// In a definition, a struct's field is two maps below the struct, and the innermost schema has maps of its own.
		size, err := checkPrefix(p, 2*c.maxDepth+2)
		if err != nil {
			return err
		}
		s, err := DecodeSchema(p[:size])
		if err != nil {
			return err
		}
		c.define(c.side^guestSchemas, s, p[:size])
		p = p[size:]
	}
	return nil
}

// ReadRecord reads the record at the start of p, and overwrites the parts of r that it contains.
// It returns those parts and the record's size. It trusts p; see [Codec.CheckRecord].
// Values point into p. Headers are appended to *headers, which may be shared by a whole batch.
func (c *Codec) ReadRecord(p Value, r *Record, headers *[]Header) (parts Parts, size int) {
	parts, at := Parts(p[0]), 1
	if parts&PartMeta != 0 {
		meta := p[at : at+metaSize]
		r.Partition = int32(binary.LittleEndian.Uint32(meta))
		r.Offset = int64(binary.LittleEndian.Uint64(meta[4:]))
		r.Timestamp = int64(binary.LittleEndian.Uint64(meta[12:]))
		start := at + metaSize + headSize
		at = p.skip(at + metaSize)
		if string(p[start:at]) != c.topic {
			c.topic = c.name(p[start:at])
		}
		r.Topic = c.topic
	}
	if parts&PartKey != 0 {
		at = c.readData(p, at, &r.Key)
	}
	if parts&PartValue != 0 {
		// Most records hold only the value, so readData is inlined here by hand.
		start := at + 4
		r.Value.Schema = c.schema(binary.LittleEndian.Uint32(p[at:start]))
		at = p.skip(start)
		r.Value.Value = p[start:at:at]
	}
	if parts&PartHeaders != 0 {
		first := len(*headers)
		count := binary.LittleEndian.Uint32(p[at:])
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

// ValueOffset returns where the value starts in the record at the start of p, which must have one.
func ValueOffset(p Value) int {
	at := 1
	if Parts(p[0])&PartMeta != 0 {
		at = p.skip(at + metaSize)
	}
	if Parts(p[0])&PartKey != 0 {
		at = p.skip(at + 4)
	}
	return at + 4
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
		name = string(text)
		if len(name) <= maxNameSize {
			c.names[name] = name
		}
	}
	return name
}
