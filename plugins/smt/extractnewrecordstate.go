//go:build !core

package main

import (
	"errors"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

const deleteMode = "delete.tombstone.handling.mode"

var extractNewRecordState = guest.Provider{
	Types: []string{"io.debezium.transforms.ExtractNewRecordState", "ExtractNewRecordState"},
	Doc:   "Replaces a Debezium change event with its row. Drops truncations, and leaves other records unchanged.",
	Settings: []abi.Setting{
		{
			Name: deleteMode, Choices: []string{"drop", "tombstone", "delete-to-tombstone", "rewrite", "rewrite-with-tombstone"},
			Doc: "What becomes of a delete, and of the tombstone after it. When neither this nor an older setting for it is given: tombstone.",
		},
		{Name: "add.fields", Type: abi.TypeList, Doc: "The event's fields to add to the row, each as field or struct.field, perhaps with :name."},
		{Name: "add.fields.prefix", Default: "__", Doc: "What starts each added field's name."},
		{Name: "add.headers", Type: abi.TypeList, Doc: "The event's fields to add as headers, written as in add.fields."},
		{Name: "add.headers.prefix", Default: "__", Doc: "What starts each added header's name."},
		{Name: "route.by.field", Doc: "A string field of the row that becomes the topic, unless it is null or blank."},
		{Name: "drop.fields.header.name", Doc: "A header that holds an array of the fields to take out of the row."},
		{Name: "drop.fields.from.key", Type: abi.TypeBoolean, Default: "false", Doc: "Whether they are taken out of the key too."},
		{Name: "drop.fields.keep.schema.compatible", Type: abi.TypeBoolean, Default: "true", Doc: "Whether fields that the schema requires stay."},
		{Name: replaceNullWithDefault.Name, Type: abi.TypeBoolean, Default: "true", Doc: "Whether the rewrite modes give a null field its schema's default."},
		{Name: "unwrap.schemaless", Type: abi.TypeBoolean, Default: "true", Doc: "Whether events with no schema, or with one whose name does not end in .Envelope, are unwrapped too. With false they pass unchanged, as in Debezium."},
		{Name: "drop.tombstones", Type: abi.TypeBoolean, Deprecated: deleteMode, Doc: "Whether tombstones are dropped; true when only delete.handling.mode is given."},
		{
			Name: "delete.handling.mode", Choices: []string{"drop", "none", "rewrite"}, Deprecated: deleteMode,
			Doc: "What becomes of a delete; drop when only drop.tombstones is given.",
		},
	},
	New: func(s abi.Settings) (guest.Stage, error) {
		fields, fieldsErr := additionsOf(s, "add.fields")
		headers, headersErr := additionsOf(s, "add.headers")
		u := &unwrapper{
			rows: newOperand(abi.PartValue, s), routeBy: s.String("route.by.field"), schemaless: s.Bool("unwrap.schemaless"),
			fields: fields, headers: headers, dropper: newDropper(s), marked: guest.Derive(withDeleted),
		}
		u.deletes, u.keepsTombstones = deleteHandling(s)

		stage := guest.Stage{Writes: abi.PartValue, Apply: u.apply}
		if u.routeBy != "" {
			stage.Writes |= abi.PartMeta
		}
		if len(headers.list) > 0 {
			stage.Writes |= abi.PartHeaders
		}
		var dropErr error
		if u.dropper.header != "" {
			dropErr = checkHeaderNames("drop.fields.header.name", u.dropper.header)
			stage.Reads = abi.PartHeaders
			if u.dropper.fromKey {
				stage.Writes |= abi.PartKey
			}
		}
		return stage, errors.Join(fieldsErr, headersErr, dropErr)
	},
}

// A deletion says how a delete event is handled.
type deletion uint8

const (
	dropDelete      deletion = iota
	nullDelete               // null, with the row's schema
	tombstoneDelete          // null, with no schema
	rewriteDelete            // the old row; every row gains deletedField
)

const deletedField = "__deleted"

// deleteHandling prefers the newer setting to the two deprecated ones, as Debezium did when it had all three.
func deleteHandling(s abi.Settings) (_ deletion, keepsTombstones bool) {
	mode := s.String(deleteMode)
	keepsTombstones = mode == "rewrite-with-tombstone"
	if mode == "" && (s.Has("drop.tombstones") || s.Has("delete.handling.mode")) {
		keepsTombstones = s.Has("drop.tombstones") && !s.Bool("drop.tombstones")
		mode = s.String("delete.handling.mode")
		if mode == "" {
			mode = "drop"
		}
	}
	switch mode {
	case "drop":
		return dropDelete, keepsTombstones
	case "delete-to-tombstone":
		return tombstoneDelete, keepsTombstones
	case "rewrite", "rewrite-with-tombstone":
		return rewriteDelete, keepsTombstones
	default:
		return nullDelete, keepsTombstones
	}
}

type unwrapper struct {
	deletes         deletion
	keepsTombstones bool
	schemaless      bool
	routeBy         string
	rows            *operand
	fields, headers *additions
	dropper         *dropper
	marked          func(*abi.Schema) (*abi.Schema, error)
}

func (u *unwrapper) apply(r *abi.Record) error {
	event := r.Value
	switch {
	case event.IsNull() && !u.keepsTombstones:
		return guest.ErrDrop
	case event.IsNull():
		u.headers.toTombstone(r)
		return nil
	case !u.isEvent(event):
		return u.checkNotWrapped(event)
	}
	if err := u.headers.toHeaders(r, event); err != nil {
		return err
	}
	after, err := rowOf(event, "after")
	if err != nil {
		return err
	}
	if after.IsNull() {
		return u.unwrapDelete(r, event, after.Schema)
	}

	r.Value = after
	if err := u.mark(&r.Value, "false"); err != nil {
		return err
	}
	if err := u.route(r, r.Value); err != nil {
		return err
	}
	if err := u.fields.toRow(&r.Value, event); err != nil {
		return err
	}
	return u.dropper.apply(r)
}

// unwrapDelete drops fields before it adds any. Debezium uses that order only for deletes.
func (u *unwrapper) unwrapDelete(r *abi.Record, event abi.Data, rowSchema *abi.Schema) error {
	before, err := rowOf(event, "before")
	switch {
	case err != nil:
		return err
	case before.IsNull() || u.deletes == dropDelete: // A truncation has neither row.
		return guest.ErrDrop
	case u.deletes == nullDelete:
		r.Value = abi.Data{Schema: rowSchema}
	case u.deletes == tombstoneDelete:
		r.Value = abi.Data{}
	default:
		r.Value = before
		if err := u.mark(&r.Value, "true"); err != nil {
			return err
		}
	}
	if err := u.route(r, before); err != nil {
		return err
	}
	if err := u.dropper.apply(r); err != nil || r.Value.IsNull() {
		return err
	}
	return u.fields.toRow(&r.Value, event)
}

// isEvent goes by the schema's name, as Debezium does. It also knows an event that has no schema, or one of another name,
// by its fields. Such an event would otherwise pass whole, and the transforms after this one would miss its row.
func (u *unwrapper) isEvent(d abi.Data) bool {
	switch {
	case d.Schema != nil && strings.HasSuffix(d.Schema.Name, ".Envelope"):
		return true
	case d.Schema != nil && (d.Schema.Field("before") == nil || d.Schema.Field("after") == nil || d.Schema.Field("source") == nil):
		return false
	default:
		return u.schemaless && hasEventFields(d.Value)
	}
}

func hasEventFields(v abi.Value) bool {
	return v.Kind().IsObject() && v.Field("op").Kind() == abi.KindString && (v.Field("after") != nil || v.Field("before") != nil)
}

// checkNotWrapped returns an error for an event that the converter has left in JsonConverter's envelope.
func (u *unwrapper) checkNotWrapped(d abi.Data) error {
	if u.schemaless && d.Schema == nil && d.Kind() == abi.KindMap && d.Field("schema") != nil && hasEventFields(d.Field("payload")) {
		return errors.New(`the change event is inside "schema" and "payload"; set value.converter.schemas.enable=true, or put ExtractField with field=payload first`)
	}
	return nil
}

// rowOf returns the event's before or after.
func rowOf(event abi.Data, name string) (abi.Data, error) {
	row := abi.Data{Value: event.Field(name), Schema: event.Schema.Field(name)}
	switch {
	case event.Schema != nil && row.Schema == nil:
		return row, fieldError(name, "is not in the schema, whose name ends in .Envelope; keep such records away with a predicate")
	case row.IsNull() && row.Schema != nil:
		row.Value = row.Schema.Default
	}
	return row, nil
}

func checkRow(row abi.Data) error {
	if hasFields(&row) != nil {
		return errors.New("the event's row is " + row.Kind().String() + ", which has no fields; events such as MongoDB's need another transform")
	}
	return nil
}

// mark adds deletedField to the row if deletes are rewritten.
func (u *unwrapper) mark(row *abi.Data, deleted string) error {
	err := checkRow(*row)
	if err != nil || u.deletes != rewriteDelete {
		return err
	}
	if row.Field(deletedField) != nil {
		return fieldError(deletedField, "is in the row already; choose another "+deleteMode)
	}
	err = u.rows.open(row)
	if err == nil && row.Schema != nil {
		row.Schema, err = u.marked(row.Schema)
	}
	b := guest.Scratch(0)
	b.String(deleted)
	guest.Put(&row.Value, deletedField, abi.Value(b))
	return err
}

func withDeleted(from *abi.Schema) (*abi.Schema, error) {
	to := copied(from)
	to.Fields = append(to.Fields, abi.Field{Name: deletedField, Schema: &abi.Schema{Type: abi.KindString, Optional: true}})
	return to, nil
}

func (u *unwrapper) route(r *abi.Record, row abi.Data) error {
	if u.routeBy == "" {
		return nil
	}
	if err := checkRow(row); err != nil {
		return err
	}
	topic, schema := row.Field(u.routeBy), row.Schema.Field(u.routeBy)
	kind := topic.Kind()
	if schema != nil {
		kind = schema.Kind()
	}
	switch {
	case row.Schema != nil && schema == nil:
		return fieldError(u.routeBy, "is not in the row's schema; check route.by.field")
	case kind != abi.KindNull && kind != abi.KindString:
		return fieldError(u.routeBy, "is "+kind.String()+", but route.by.field needs a string; FieldRouter also takes integers")
	case strings.TrimSpace(topic.Text()) != "":
		r.Topic = topic.Text()
	}
	return nil
}
