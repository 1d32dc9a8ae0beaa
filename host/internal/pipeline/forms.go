package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// showInForm gives view those parts of item in a form other than [abi.FormValue].
func (c *codecs) showInForm(form abi.Form, parts abi.Parts, item *Item, view *abi.Record) error {
	var keyErr, valueErr error
	if parts&abi.PartKey != 0 {
		view.Key, keyErr = c.toForm(form, "key", item.Key, item.Wire.Key)
	}
	if parts&abi.PartValue != 0 {
		view.Value, valueErr = c.toForm(form, "value", item.Value, item.Wire.Value)
	}
	return errors.Join(keyErr, valueErr)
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

// take puts what a guest has written into item, which is the one that the call's view of that index showed.
func (c *codecs) take(ctx context.Context, item *Item, r *sandbox.Result, k *call, index int) error {
	form := k.request.Needs.Form
	if k.isSink() {
		form = abi.FormValue // Its result is a request, whichever form it reads.
	}
	if k.fields != nil && k.fields.isMapper && k.originals[index].Spans != nil {
		item.mapped = &k.originals[index]
	}
	written := r.Parts &^ abi.PartMeta
	if written&abi.PartValue != 0 && r.Value.Kind() == abi.KindEdits {
		if err := c.takeEdits(ctx, item, k, index, r.Value); err != nil {
			return fmt.Errorf("the value that it returned: %w", err)
		}
		written &^= abi.PartValue
	}
	if r.Parts&abi.PartMeta != 0 {
		item.Topic, item.Partition, item.Timestamp = r.Topic, r.Partition, r.Timestamp
	}
	if r.Parts&abi.PartHeaders != 0 {
		item.Headers = r.Headers
	}
	item.decoded |= written
	item.encoded &^= written
	if form == abi.FormBytes {
		item.decoded &^= written & formed
		item.encoded |= written & formed
	}
	if written&abi.PartKey != 0 {
		if err := c.fromForm(form, r.Key, &item.Key, &item.Wire.Key); err != nil {
			return fmt.Errorf("the key that it returned: %w", err)
		}
	}
	if written&abi.PartValue != 0 {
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
