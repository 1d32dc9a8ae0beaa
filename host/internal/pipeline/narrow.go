package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/narrow"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A narrowing is what a call needs when its stage has plugin.fields and reads the value.
// Such a stage has an instance of its own, so its call is never joined with another.
type narrowing struct {
	narrower *narrow.Narrower
	// records has an entry for each of the call's views.
	records []narrowed
}

// A narrowed is a record as a stage with plugin.fields has it.
type narrowed struct {
	// item stands in for the real one. It holds no hidden field, as a value or as bytes.
	item Item
	// whole is the value that the stage's results are merged with.
	whole abi.Data
}

// newNarrowing returns nil for a stage that needs none.
func newNarrowing(stage *Stage, needs sandbox.Needs) *narrowing {
	if stage.Fields == nil || needs.Reads&abi.PartValue == 0 {
		return nil
	}
	return &narrowing{narrower: stage.Fields.NewNarrower()}
}

// warnOfHiddenFields finds the fields that a stage names, and that plugin.fields hides in whole or in part. A stage
// that is meant to mask or remove such a field would not.
func (g *guest) warnOfHiddenFields() (problems settings.Problems) {
	stage := g.stages[0]
	if stage.Fields == nil {
		return nil
	}
	var hidden []string
	for _, names := range namedFields(g.configured[stage].Slots) {
		if !stage.Fields.Shows(names) {
			hidden = append(hidden, narrow.Path(names))
		}
	}
	if len(hidden) > 0 {
		problems.Warnf(stage.Prefix+narrow.Setting, "hides all or part of fields that the plugin names (%s), so it cannot read, mask or remove "+
			"what is hidden; list them too, which does no harm for a field that the plugin only adds", strings.Join(hidden, ", "))
	}
	return problems
}

// forget drops the references to the batch.
func (n *narrowing) forget() {
	clear(n.records)
	n.records = n.records[:0]
}

// showNarrowed is [Chain.show] for a call with a narrowing.
func (c *Chain) showNarrowed(ctx context.Context, item *Item, k *call, index int) error {
	if err := c.codecs.decode(ctx, item, abi.PartValue); err != nil {
		return err
	}
	n, stage, form := k.narrowing, k.steps[0].Stage, k.request.Needs.Form
	n.records = append(n.records[:index], narrowed{item: *item, whole: item.Value})
	record := &n.records[index]

	var err error
	if form == abi.FormDocument || form == abi.FormJSON {
		// These forms parse JSON text, and their results have no schema. So it is the document that is narrowed and merged.
		record.whole, err = c.codecs.toForm(abi.FormDocument, "value", item.Value, nil)
		if err != nil {
			return c.failure(stage, err)
		}
	}
	record.item.Value, err = n.narrower.Narrow(&c.codecs.bytes, record.whole)
	if err != nil {
		return c.failure(stage, err)
	}
	// A tombstone keeps its lack of bytes. Any other value is written again if the stage wants bytes.
	if item.Wire.Value != nil || !record.whole.IsNull() {
		record.item.Wire.Value = nil
		record.item.encoded &^= abi.PartValue
	}
	if err := c.show(ctx, &record.item, k, index); err != nil {
		return err
	}
	if form == abi.FormBytes && c.codecs.in.value.registry != nil {
		return c.checkNarrowedBytes(ctx, k, record.item)
	}
	return nil
}

var errWiderBytes = errors.New("value.converter writes with a registered schema that has fields which " + narrow.Setting +
	" hides, and the plugin takes bytes; remove that setting, or use a plugin that takes values")

// checkNarrowedBytes fails a record if its converter has put hidden fields back, as it may from a schema's defaults.
func (c *Chain) checkNarrowedBytes(ctx context.Context, k *call, written Item) error {
	written.decoded &^= abi.PartValue
	if err := c.codecs.decode(ctx, &written, abi.PartValue); err != nil {
		return err
	}
	again, err := k.narrowing.narrower.Narrow(&c.codecs.bytes, written.Value)
	if err != nil || !again.IsNull() && len(again.Value) != len(written.Value.Value) {
		return c.failure(k.steps[0].Stage, errWiderBytes)
	}
	return nil
}

// takeNarrowed is [codecs.take] for a call with a narrowing.
func (c *codecs) takeNarrowed(ctx context.Context, item *Item, r *sandbox.Result, k *call, index int) error {
	record := &k.narrowing.records[index]
	result := record.item
	if err := c.take(ctx, &result, r, k, index); err != nil {
		return err
	}
	if r.Parts&abi.PartValue == 0 {
		result.copyValue(item)
		*item = result
		return nil
	}
	if err := c.decode(ctx, &result, abi.PartValue); err != nil {
		return fmt.Errorf("the value that it returned: %w", err)
	}
	merged, err := k.narrowing.narrower.Merge(&c.bytes, record.whole, result.Value)
	if err != nil {
		return fmt.Errorf("the value that it returned: %w", err)
	}
	result.copyValue(item)
	result.Value = merged
	result.encoded &^= abi.PartValue
	*item = result
	return nil
}

// copyValue gives item the value of another. Both have theirs decoded.
func (item *Item) copyValue(from *Item) {
	item.Value, item.Wire.Value = from.Value, from.Wire.Value
	item.encoded = item.encoded&^abi.PartValue | from.encoded&abi.PartValue
	item.staged = item.staged&^abi.PartValue | from.staged&abi.PartValue
}
