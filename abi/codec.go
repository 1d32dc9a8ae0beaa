package abi

import (
	"encoding/binary"
	"errors"
	"strconv"
)

const (
	metaSize     = 4 + 8 + 8 // partition, offset and timestamp
	guestSchemas = 1 << 31   // set in the ids that a guest gives out
	maxNames     = 1024      // topic and header names kept, so that reading one again allocates nothing
	maxNameSize  = 256
)

// A Codec is one side of the exchange between the host and one instance. It
// writes and reads records, and keeps the table of schemas that the two share.
type Codec struct {
	side     uint32 // 0 or guestSchemas
	maxDepth int    // 0 trusts what it reads

	schemas   [2][]*Schema // by side, then id
	ids       map[*Schema]uint32
	byContent map[string]uint32
	undefined Builder // definitions that the other side has yet to get
	weight    int

	names    map[string]string
	lastName string
}

// NewHostCodec returns the host's side, which checks everything that it reads.
func NewHostCodec(maxDepth int) *Codec {
	c := &Codec{maxDepth: max(maxDepth, 1), names: map[string]string{}}
	c.Reset()
	return c
}

// NewGuestCodec returns the guest's side.
func NewGuestCodec() *Codec {
	c := &Codec{side: guestSchemas, names: map[string]string{}}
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

// AppendRecord encodes the given parts of r.
func (c *Codec) AppendRecord(b Builder, r *Record, parts Parts) Builder {
	b = append(b, byte(parts))
	if parts&PartMeta != 0 {
		b = binary.LittleEndian.AppendUint32(b, uint32(r.Partition))
		b = binary.LittleEndian.AppendUint64(b, uint64(r.Offset))
		b = binary.LittleEndian.AppendUint64(b, uint64(r.Timestamp))
		b.String(r.Topic)
	}
	if parts&PartKey != 0 {
		b = c.appendData(b, &r.Key)
	}
	if parts&PartValue != 0 {
		b = c.appendData(b, &r.Value)
	}
	if parts&PartHeaders != 0 {
		b = binary.LittleEndian.AppendUint32(b, uint32(len(r.Headers)))
		for i := range r.Headers {
			b.String(r.Headers[i].Name)
			b = c.appendData(b, &r.Headers[i].Data)
		}
	}
	return b
}

func (c *Codec) appendData(b Builder, d *Data) Builder {
	var id uint32
	if d.Schema != nil {
		id = c.id(d.Schema)
	}
	b = binary.LittleEndian.AppendUint32(b, id)
	b.Add(d.Value)
	return b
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
func (c *Codec) AppendSchemas(b Builder) Builder {
	b = append(b, c.undefined...)
	c.undefined = c.undefined[:0]
	return b
}

// ReadSchemas takes in what the other side's AppendSchemas wrote.
func (c *Codec) ReadSchemas(p []byte) error {
	for len(p) > 0 {
		// A struct's field sits two maps below the struct, and the last schema has maps of its own.
		definition, rest, err := c.cut(p, 2*c.maxDepth+2)
		if err != nil {
			return err
		}
		s, err := decodeSchema(definition)
		if err != nil {
			return err
		}
		c.define(c.side^guestSchemas, s, definition)
		p = rest
	}
	return nil
}

// ReadRecord overwrites those parts of r that the record at the start of p holds,
// and returns which they are and what follows. Values point into p. Headers are
// appended to *headers, so that a caller can reuse one slice for a whole batch.
func (c *Codec) ReadRecord(p []byte, r *Record, headers *[]Header) (parts Parts, rest []byte, err error) {
	if len(p) == 0 {
		return 0, nil, errCutShort
	}
	if parts, p = Parts(p[0]), p[1:]; parts&^AllParts != 0 {
		return 0, nil, errors.New("a record has parts that do not exist")
	}
	if parts&PartMeta != 0 {
		if len(p) < metaSize {
			return 0, nil, errCutShort
		}
		r.Partition = int32(binary.LittleEndian.Uint32(p))
		r.Offset = int64(binary.LittleEndian.Uint64(p[4:]))
		r.Timestamp = int64(binary.LittleEndian.Uint64(p[12:]))
		r.Topic, p, err = c.readName(p[metaSize:])
	}
	if err == nil && parts&PartKey != 0 {
		p, err = c.readData(p, &r.Key)
	}
	if err == nil && parts&PartValue != 0 {
		p, err = c.readData(p, &r.Value)
	}
	if err == nil && parts&PartHeaders != 0 {
		first := len(*headers)
		p, err = c.readHeaders(p, headers)
		r.Headers = (*headers)[first:len(*headers):len(*headers)]
	}
	return parts, p, err
}

func (c *Codec) readHeaders(p []byte, headers *[]Header) (rest []byte, err error) {
	if len(p) < 4 {
		return nil, errCutShort
	}
	count := binary.LittleEndian.Uint32(p)
	p = p[4:]
	for range count {
		var h Header
		if h.Name, p, err = c.readName(p); err != nil {
			return nil, err
		}
		if p, err = c.readData(p, &h.Data); err != nil {
			return nil, err
		}
		*headers = append(*headers, h)
	}
	return p, nil
}

func (c *Codec) readData(p []byte, d *Data) (rest []byte, err error) {
	if len(p) < 4 {
		return nil, errCutShort
	}
	if d.Value, rest, err = c.cut(p[4:], c.maxDepth); err != nil {
		return nil, err
	}
	id := binary.LittleEndian.Uint32(p)
	if id == 0 {
		d.Schema = nil
		return rest, nil
	}
	table, n := c.schemas[id>>31], int(id&^guestSchemas)
	if n == 0 || n > len(table) {
		return nil, errors.New("schema " + strconv.FormatUint(uint64(id), 10) + " is not defined")
	}
	d.Schema = table[n-1]
	if c.maxDepth > 0 {
		err = d.Schema.Check(d.Value)
	}
	return rest, err
}

func (c *Codec) readName(p []byte) (name string, rest []byte, err error) {
	v, rest, err := c.cut(p, 0)
	if err != nil {
		return "", nil, err
	}
	if v.Kind() != KindString {
		return "", nil, errors.New("a topic's or header's name is not a string")
	}
	if text := v[headSize:]; string(text) != c.lastName {
		var known bool
		if c.lastName, known = c.names[string(text)]; !known {
			if len(c.names) == maxNames {
				clear(c.names)
			}
			if c.lastName = string(text); len(text) <= maxNameSize {
				c.names[c.lastName] = c.lastName
			}
		}
	}
	return c.lastName, rest, nil
}

// cut splits off the value at the start of p.
func (c *Codec) cut(p []byte, depth int) (v Value, rest []byte, err error) {
	var n int
	if c.maxDepth == 0 {
		n = Value(p).skip(0)
	} else {
		n, err = checkPrefix(p, depth)
	}
	return p[:n:n], p[n:], err
}
