package dryrun

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/host/internal/task"
)

const (
	// maxBatchText bounds the text that is kept of one build's results for a batch. Past it, only their digests are compared.
	maxBatchText = 4 << 20
	// partOverhead is about what a part takes besides its text.
	partOverhead = 100
)

// A result is what one build has made of one record. It owns its memory.
type result struct {
	failure   *pipeline.Failure
	crash     *sandbox.Crash // set if the failure is one
	droppedBy string         // set if it has neither failed nor any output
	digest    [sha256.Size]byte
	outputs   []output // nil if they are too large to keep
}

// An output is one record or message that the connector would send.
type output struct {
	parts   []part
	headers []part
}

// A part is a record's key, value, topic or the like, or one of its headers, or a whole message that is no record.
type part struct {
	name string
	text []byte // JSON where the converter can read it; nil for null
	// written is the digest of the bytes that would be sent. They can differ though the text is the same.
	written [sha256.Size]byte
}

// A recorder turns the pipeline's outcomes into results.
type recorder struct {
	connector *config.Connector
	preparer  task.Preparer
	viewer    *pipeline.Viewer
	room      int // for the text of this batch
}

func newRecorder(c *config.Connector) *recorder {
	return &recorder{connector: c, preparer: task.Preparer{Connector: c}, viewer: c.Spec.NewViewer()}
}

func (r *recorder) beginBatch() { r.room = maxBatchText }

// input returns a sample's value as text.
func (r *recorder) input(ctx context.Context, s *Sample) []byte {
	return bytes.Clone(r.viewer.Readable(ctx, s.item).Wire.Value)
}

func (r *recorder) record(ctx context.Context, origin connector.Position, o *pipeline.Outcome) result {
	messages, err := r.preparer.Prepare(nil, origin, o)
	if failure, failed := errors.AsType[*pipeline.Failure](err); failed {
		crash, _ := errors.AsType[*sandbox.Crash](err)
		return result{failure: failure, crash: crash}
	}
	var made result
	digest := sha256.New()
	size, count := 0, 0
	for i, m := range messages {
		out, isSent := r.outputOf(ctx, &o.Results[i], m)
		if !isSent {
			continue
		}
		count++
		size += addParts(digest, out.parts) + addParts(digest, out.headers)
		if size <= r.room {
			made.outputs = append(made.outputs, out)
		}
	}
	if count == 0 {
		return result{droppedBy: cmp.Or(o.DroppedBy, "connector")}
	}
	if size <= r.room {
		r.room -= size
	} else {
		made.outputs = nil
	}
	digest.Sum(made.digest[:0])
	return made
}

// addParts adds parts to a digest, and returns their size.
func addParts(digest hash.Hash, parts []part) (size int) {
	fmt.Fprintln(digest, len(parts))
	for _, p := range parts {
		fmt.Fprintf(digest, "%q %t %d %s %x\n", p.name, p.text == nil, len(p.text), p.text, p.written)
		size += partOverhead + len(p.name) + len(p.text)
	}
	return size
}

// outputOf describes a message, and reports whether the connector would send anything for it.
func (r *recorder) outputOf(ctx context.Context, item *pipeline.Item, m connector.Message) (out output, isSent bool) {
	var written connector.Wire
	switch payload := m.Payload.(type) {
	case interface{ Records() []*kgo.Record }:
		records := payload.Records()
		if len(records) == 0 {
			return out, false
		}
		for _, record := range records {
			written.Key = append(written.Key, record.Key...)
			written.Value = append(written.Value, record.Value...)
		}
	case json.Marshaler:
		text, _ := payload.MarshalJSON() // The sink has checked the message.
		return output{parts: []part{{name: r.connector.Sink.Plan().Label, text: text}}}, true
	default:
		if r.connector.Spec.Encode {
			written = item.Wire
		}
	}
	shown := r.viewer.Readable(ctx, *item)
	out.parts = []part{
		{name: "topic", text: []byte(item.Topic)},
		{name: "partition", text: fmt.Append(nil, item.Partition)},
		{name: "timestamp", text: fmt.Append(nil, item.Timestamp)},
		{name: "key", text: bytes.Clone(shown.Wire.Key), written: sha256.Sum256(written.Key)},
		{name: "value", text: bytes.Clone(shown.Wire.Value), written: sha256.Sum256(written.Value)},
	}
	for _, h := range shown.Wire.Headers {
		out.headers = append(out.headers, part{name: h.Name, text: bytes.Clone(h.Value)})
	}
	return out, true
}

// parseText returns a part's text as a tree if it is JSON, and otherwise as a string.
func parseText(text []byte) any {
	if text == nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	if !utf8.Valid(text) || decoder.Decode(&tree) != nil {
		return string(text)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return string(text)
	}
	return tree
}

// headerTree returns each header's values by its name.
func (o output) headerTree() map[string]any {
	tree := map[string]any{}
	for _, h := range o.headers {
		values, _ := tree[h.name].([]any)
		var value any
		if h.text != nil {
			value = string(h.text)
		}
		tree[h.name] = append(values, value)
	}
	return tree
}
