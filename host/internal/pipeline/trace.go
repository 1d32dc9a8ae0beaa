package pipeline

import (
	"context"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
)

// A Snapshot is what there is of one record after a step.
type Snapshot struct {
	Stage *Stage // nil before the first step
	// Items have each part in Wire, as text for people: JSON where the converter can read it, and else the bytes as they came.
	Items []Item
	// Skipped says that the step's predicate let every item by.
	Skipped bool
}

// Trace takes one item through new instances, a step to a call. An item that has failed already has no snapshots.
func (p *Program) Trace(ctx context.Context, item Item, emit Emit) (snapshots []Snapshot, _ error) {
	c, err := p.start(ctx, nil, func(*call, *call) bool { return false })
	if err != nil {
		return nil, err
	}
	defer c.Close()
	// Reading a part to show it must not change what the steps get, so the viewer has converters of its own.
	viewer := newCodecs(p.Spec, nil)
	snapshots = []Snapshot{{Items: []Item{viewer.readable(ctx, item)}}}
	c.afterCall = func(k *call, results []Item) {
		s := Snapshot{Stage: k.steps[0].Stage}
		if c.outcomes[0].Failure == nil {
			s.Skipped = len(k.chosen) == 0
			for _, item := range results {
				s.Items = append(s.Items, viewer.readable(ctx, item))
			}
		}
		snapshots = append(snapshots, s)
	}
	err = c.Process(ctx, []Item{item}, emit)
	if err != nil || item.failure != nil {
		return nil, err
	}
	if last := slices.IndexFunc(snapshots, func(s Snapshot) bool { return len(s.Items) == 0 }); last >= 0 {
		snapshots = snapshots[:last+1]
	}
	return snapshots, nil
}

// A Viewer shows items as text. It is not safe for concurrent use.
type Viewer struct{ codecs codecs }

// NewViewer returns a viewer for the inputs and the results of the spec's programs.
func (s *Spec) NewViewer() *Viewer { return &Viewer{codecs: newCodecs(s, nil)} }

// Readable returns an item as a [Snapshot] has it. The result is valid until the next call.
func (v *Viewer) Readable(ctx context.Context, item Item) Item {
	v.codecs.reset()
	return v.codecs.readable(ctx, item)
}

func (c *codecs) readable(ctx context.Context, item Item) Item {
	text := func(d abi.Data) []byte {
		if d.Kind() == abi.KindString || d.Kind() == abi.KindBytes {
			return slices.Clone(d.Bytes())
		}
		document, _ := c.toForm(abi.FormJSON, "", d, nil) // What JSON cannot hold shows as null.
		return document.Bytes()
	}
	shown := Item{Record: abi.Record{Topic: item.Topic, Partition: item.Partition, Offset: item.Offset, Timestamp: item.Timestamp}, Wire: item.Wire}
	if c.decode(ctx, &item, abi.PartKey) == nil {
		shown.Wire.Key = text(item.Key)
	}
	if c.decode(ctx, &item, abi.PartValue) == nil {
		shown.Wire.Value = text(item.Value)
	}
	if c.decode(ctx, &item, abi.PartHeaders) == nil {
		shown.Wire.Headers = nil
		for _, h := range item.Headers {
			shown.Wire.Headers = append(shown.Wire.Headers, connector.WireHeader{Name: h.Name, Value: text(h.Data)})
		}
	}
	return shown
}
