package dryrun

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/kcat"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

type failedLine struct {
	Offset int64  `json:"offset"`
	Error  string `json:"error"`
	Stage  string `json:"stage"`
}

type droppedLine struct {
	Offset  int64  `json:"offset"`
	Dropped string `json:"dropped"`
}

// results returns the lines to print for one record, and false if the record failed.
func (r *run) results(origin connector.Position, o *pipeline.Outcome) (lines []any, ok bool) {
	messages, err := r.preparer.Prepare(nil, origin, o)
	if failure, failed := errors.AsType[*pipeline.Failure](err); failed {
		return []any{failedLine{origin.Offset, failure.Error(), failure.Stage}}, false
	}
	for i, m := range messages {
		switch payload := m.Payload.(type) {
		case interface{ Records() []*kgo.Record }:
			for _, record := range payload.Records() {
				result := pipeline.FromWire(o.Results[i].Record, connector.Wire{Key: record.Key, Value: record.Value})
				result.Topic = record.Topic
				for _, h := range record.Headers {
					result.Wire.Headers = append(result.Wire.Headers, connector.WireHeader{Name: h.Key, Value: h.Value})
				}
				lines = append(lines, kcat.Format(&result))
			}
		default:
			if _, printsItself := payload.(json.Marshaler); printsItself || !r.connector.Spec.Encode {
				lines = append(lines, map[string]any{"offset": origin.Offset, r.connector.Sink.Plan().Label: payload})
				continue
			}
			o.Results[i].Offset = origin.Offset
			lines = append(lines, kcat.Format(&o.Results[i]))
		}
	}
	if len(lines) == 0 {
		lines = []any{droppedLine{origin.Offset, cmp.Or(o.DroppedBy, "connector")}}
	}
	return lines, true
}
