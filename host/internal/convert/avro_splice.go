package convert

import (
	"context"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
	"github.com/ferrule-connect/ferrule/internal/avrovalue"
	"github.com/ferrule-connect/ferrule/internal/schemaregistry"
)

// An avroSplicer is the [RegistrySplicer] from one Avro converter to another, and the [slots.Syntax] of Avro.
// Its result has the very bytes that decoding and encoding would give.
type avroSplicer struct {
	in, out *avroConverter
	scanner avrovalue.Scanner
	layouts slots.Layouts
	// derived is apart from the converter's cache, whose size the user may have made too small for a schema's fields.
	derived map[*abi.Schema]derivation

	// These are for the record in progress.
	opener  *slots.Opener
	schemas []*abi.Schema // by slot
	failed  bool
}

const maxDerivedFields = 4096

// newAvroSplicer returns nil unless a field that in reads is written by out in the layout that its own schema gives it.
func newAvroSplicer(in *avroConverter, out Converter) Splicer {
	to, isAvro := out.(*avroConverter)
	if !isAvro || in.readsLatest || !in.source.derives() || !to.source.derives() || in.options != to.options {
		return nil
	}
	return &avroSplicer{in: in, out: to, derived: map[*abi.Schema]derivation{}}
}

// HasSchemas implements [Splicer].
func (*avroSplicer) HasSchemas() bool { return true }

// Open implements [Splicer]. It asks nothing of the registry, so a schema's first records are left to Read.
func (s *avroSplicer) Open(o *slots.Opener, table *slots.Table, from Origin, p []byte) (*abi.Schema, bool) {
	id, payload, err := s.in.unframe(from, p)
	if err != nil || from.Staged {
		return nil, false
	}
	writer := s.in.writers[writerKey{from.Topic, id}].registered
	if writer.Schema == nil || writer.CannotRead != nil {
		return nil, false
	}
	root, isCopyable := writer.Schema.Copyable()
	if !isCopyable {
		return nil, false
	}

	s.opener, s.scanner.Data = o, p
	schema := writer.Schema.Connect()
	end, isRecord := s.openRecord(table.Root(), root, schema, len(p)-len(payload), s.in.use.MaxDepth)
	s.opener, s.scanner.Data = nil, nil
	return schema, isRecord && end == len(p)
}

// openRecord opens the value at that offset, and returns its end. It does nothing if the value is not a record.
// A field has no name in Avro, so a nullable record's branch stands in the name's place.
func (s *avroSplicer) openRecord(node *slots.Node, t avrovalue.Type, schema *abi.Schema, start, depth int) (end int, isRecord bool) {
	record, at, isRecord := s.scanner.Record(t, start)
	if !isRecord || depth <= 0 {
		return avrovalue.Unusual, false
	}
	mark := s.opener.BeginObject(node, start, at, abi.KindStruct)
	for i := range schema.Fields {
		name, fieldType := record.Field(i)
		if child := node.Child(name); child != nil {
			at = s.openField(child, fieldType, schema.Fields[i].Schema, at, depth-1)
		} else {
			at = s.scanner.Value(fieldType, at, depth-1)
		}
	}
	s.opener.EndObject(mark, at)
	return at, true
}

func (s *avroSplicer) openField(node *slots.Node, t avrovalue.Type, schema *abi.Schema, at, depth int) int {
	if node.MayOpen() {
		if end, isRecord := s.openRecord(node, t, schema, at, depth); isRecord {
			return end
		}
	}
	end := s.scanner.Value(t, at, depth)
	if end == avrovalue.Unusual {
		return end
	}
	if node.IsUnread() {
		s.opener.AddUnread(node, at, at, end)
		return end
	}
	mark := s.opener.Begin(node, at, at)
	if t.Decode(&s.opener.Out, s.scanner.Data[at:end], depth) != nil {
		return avrovalue.Unusual
	}
	s.opener.End(mark, end)
	return end
}

// Splice implements [Splicer]. Its result is never exact, because a schema changes on its way to Avro and back.
func (s *avroSplicer) Splice(dst []byte, e *slots.Editor, from, to *abi.Schema, exact bool) (_ []byte, ok bool) {
	s.schemas, s.failed = s.layouts.Of(e, from, to), false
	if s.schemas == nil || exact || s.derive(to) == nil {
		return nil, false
	}
	dst = e.Append(schemaregistry.ID{}.Append(dst), s)
	return dst, !s.failed
}

// Finish implements [RegistrySplicer].
func (s *avroSplicer) Finish(ctx context.Context, dst []byte, topic string, schema *abi.Schema, spliced []byte) ([]byte, error) {
	t, err := s.out.targetForWriting(ctx, destination{topic, schema})
	if err != nil {
		return nil, err
	}
	_, payload, _ := schemaregistry.Unframe(spliced)
	return append(t.id.Append(dst), payload...), nil
}

// derive returns nil if the schema has no form in Avro.
func (s *avroSplicer) derive(schema *abi.Schema) *avrovalue.Schema {
	d, ok := s.derived[schema]
	if !ok {
		d.schema, d.err = avrovalue.Derive(schema, s.out.options)
		remember(s.derived, maxDerivedFields, schema, d)
	}
	return d.schema
}

func (*avroSplicer) Punctuation() slots.Punctuation { return slots.Punctuation{} }

func (s *avroSplicer) Begin(dst []byte, slot int, _ []byte) []byte {
	start, ok := avrovalue.RecordStart(s.schemas[slot])
	s.failed = s.failed || !ok
	return append(dst, start...)
}

func (*avroSplicer) Copy(dst, original []byte) []byte { return append(dst, original...) }

func (*avroSplicer) Name(dst []byte, _ *slots.Node) []byte { return dst }

func (s *avroSplicer) Value(dst []byte, slot int, v abi.Value) []byte {
	schema := s.schemas[slot]
	own := s.derive(schema)
	mayTakeDefault := v.IsNull() && !schema.Default.IsNull()
	if own == nil || mayTakeDefault || schema.Check(v) != nil {
		s.failed = true
		return dst
	}
	written, err := own.Encode(dst, abi.Data{Value: v, Schema: schema})
	if err != nil {
		s.failed = true
		return dst
	}
	return written
}

func (*avroSplicer) End(dst []byte, _ int) []byte { return dst }
