package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// A fieldsForm is what a call needs when all of its stages have named the fields that they use.
type fieldsForm struct {
	table  *slots.Table
	editor *slots.Editor
	// opensBytes says that the converter can find the fields in a value's bytes.
	opensBytes bool
	// isReadLater says that a later call, or the connector, reads the values that this call writes.
	isReadLater bool
	// isMapper says that the call is a mapper's, and that it takes documents.
	isMapper bool
	// keys are the slots that a stage looks up.
	keys []slots.Slot
}

// An original is a value that a call has opened. It has no spans if the guest was given the value whole.
type original struct {
	slots.Original
	schema  *abi.Schema
	isBytes bool
}

// AppendJSON implements [connector.Document]. The only bytes that are opened for a document are JSON.
func (o *original) AppendJSON(dst []byte) []byte {
	if o.isBytes {
		return append(dst, o.Bytes[o.Spans[0].Value:o.Spans[0].End]...)
	}
	return jsonvalue.Append(dst, o.Bytes)
}

// planFields gives the fields form to each call whose stages allow it.
func (c *Chain) planFields() {
	later := sandbox.Needs{Reads: c.program.Spec.Decode}
	for _, outer := range slices.Backward(c.calls) {
		for k := outer; k != nil; k = k.guard {
			k.fields = c.fieldsFormOf(k, later)
			later.Reads |= k.request.Needs.Reads
			later.Writes |= k.request.Needs.Writes
		}
	}
}

// fieldsFormOf returns nil if the call cannot have the fields form. later is what the later calls and the connector need.
func (c *Chain) fieldsFormOf(k *call, later sandbox.Needs) *fieldsForm {
	needs := k.request.Needs
	if needs.Reads&abi.PartValue == 0 || needs.Form != abi.FormValue && needs.Form != abi.FormDocument {
		return nil
	}
	var all []slots.Slot
	for _, step := range k.steps {
		for _, stage := range []*Stage{step.Guard, step.Stage} {
			configured := k.guest.configured[stage]
			if configured.Needs.Reads&abi.PartValue != 0 && configured.Slots == nil {
				return nil
			}
			all = append(all, configured.Slots...)
		}
	}
	table := slots.NewTable(all, c.program.Spec.Policy.MaxDepth)
	return &fieldsForm{
		keys:        slices.DeleteFunc(slices.Clone(all), func(s slots.Slot) bool { return s.KeyOf == "" || k.request.Lookup == nil }),
		table:       table,
		editor:      slots.NewEditor(table),
		opensBytes:  c.mayOpenBytes(needs, later),
		isReadLater: later.Reads&abi.PartValue != 0,
		isMapper:    k.steps[len(k.steps)-1].Stage.Role == abi.Mapper && needs.Form == abi.FormDocument,
	}
}

func (c *Chain) mayOpenBytes(needs, later sandbox.Needs) bool {
	switch splicer := c.codecs.splicer; {
	case splicer == nil:
		return false
	case splicer.HasSchemas() && needs.Form != abi.FormValue:
		return false // A document has no schema, so the stage must not get one.
	case c.codecs.registrySplicer == nil:
		return true
	default:
		// Such a value is decoded in the end unless it is spliced, and only the last call that uses it can splice it.
		return c.program.Spec.Encode && needs.Writes&abi.PartValue != 0 && (later.Reads|later.Writes)&abi.PartValue == 0
	}
}

// openBytes opens the value of the view with that index straight from its bytes, if the converter can.
func (c *codecs) openBytes(k *call, item *Item, index int) (open abi.Data, ok bool) {
	f := k.fields
	if !f.opensBytes || item.decoded&abi.PartValue != 0 {
		return open, false
	}
	mark := k.opener.Mark()
	open.Schema, ok = c.splicer.Open(&k.opener, f.table, c.in.value.origin(item), item.Wire.Value)
	if !ok {
		k.opener.Undo(mark)
		return open, false
	}
	from := &k.originals[index]
	open.Value, from.Original = k.opener.Since(mark, item.Wire.Value)
	from.schema, from.isBytes = open.Schema, true
	return open, true
}

// openValue returns d opened, or d itself if it has to go whole.
func (k *call) openValue(d abi.Data, from *original) abi.Data {
	*from = original{schema: d.Schema}
	mark := k.opener.Mark()
	if k.opener.OpenValue(k.fields.table, d) {
		d.Value, from.Original = k.opener.Since(mark, d.Value)
	}
	return d
}

var errNotOpen = errors.New("it is a list of edits, but the stage was given the whole value")

// takeEdits puts the value that a guest's edits make into item, which is the one that the view with that index showed.
func (c *codecs) takeEdits(ctx context.Context, item *Item, k *call, index int, edits abi.Data) error {
	f := k.fields
	if f == nil || k.originals[index].Spans == nil {
		return errNotOpen
	}
	from := &k.originals[index]
	if from.isBytes {
		done, err := c.splice(item, f, from, edits)
		if done || err != nil {
			return err
		}
		// The bytes cannot hold the result, so the edits are made to the value that the bytes stand for.
		if err := c.decode(ctx, item, abi.PartValue); err != nil {
			return err
		}
		from = &original{}
		if !k.openValue(item.Value, from).Kind().IsOpen() {
			return errNotOpen
		}
	}
	if err := f.editor.Load(&from.Original, edits.Value); err != nil {
		return err
	}
	start := len(c.bytes)
	c.bytes = f.editor.Append(c.bytes, slots.Values{})
	item.Value = abi.Data{Value: c.since(start), Schema: edits.Schema}
	item.decoded |= abi.PartValue
	item.encoded &^= abi.PartValue
	return item.Value.Schema.Check(item.Value.Value)
}

// splice makes the edits to the bytes of item's value, and reports whether that has worked.
func (c *codecs) splice(item *Item, f *fieldsForm, from *original, edits abi.Data) (done bool, _ error) {
	if len(edits.Body()) == 0 && edits.Schema == from.schema {
		return true, nil
	}
	if c.rewritten&abi.PartValue != 0 && c.registrySplicer == nil {
		return false, nil
	}
	if err := f.editor.Load(&from.Original, edits.Value); err != nil {
		return false, err
	}
	grown, ok := c.splicer.Splice(c.bytes, f.editor, from.schema, edits.Schema, f.isReadLater)
	if !ok {
		return false, nil
	}
	start := len(c.bytes)
	c.bytes = grown
	item.Wire.Value = c.since(start)
	if c.registrySplicer != nil {
		item.Value = abi.Data{Schema: edits.Schema}
		item.staged |= abi.PartValue
		item.isSpliced = true
	}
	return true, nil
}
