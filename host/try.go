package host

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/kcat"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/task"
	"github.com/ferrule-connect/ferrule/internal/configfile"
)

// TryOptions say what [Worker.Try] reads and writes.
type TryOptions struct {
	// In holds one record's value a line; with Envelope, one record a line as `kcat -J` prints it.
	In       io.Reader
	Envelope bool
	// Out gets one line of JSON for each result.
	Out io.Writer
}

// Try takes records through a connector's converters, transforms and mapper,
// and prints what becomes of each. It returns how many failed.
func (w *Worker) Try(ctx context.Context, raw map[string]string, o TryOptions) (failed int, err error) {
	if err := w.problems.Err(); err != nil {
		return 0, err
	}
	// Each record is to be seen through, whatever happened to those before it.
	raw = maps.Clone(raw)
	raw["errors.tolerance"] = "all"
	dry, _ := config.ParseWorker(w.options.Config, config.Context{Classes: w.options.Classes, Log: w.options.Log, DryRun: true})
	c, problems := dry.ParseConnector(ctx, raw, w.lookup)
	if err := problems.Err(); err != nil {
		return 0, err
	}
	c.Program.MaxCrashes = 0
	if c.Sink != nil && c.Sink.Plan().Values {
		c.Program.Encode = true
	}
	chain, err := c.Program.Start(ctx)
	if err != nil {
		return 0, err
	}
	defer chain.Close()

	out := json.NewEncoder(o.Out)
	out.SetEscapeHTML(false)
	meta := abi.Record{Topic: c.Name, Timestamp: abi.None}
	if len(c.Topics.Names) > 0 {
		meta.Topic = c.Topics.Names[0]
	}
	// In an envelope, one byte of a record can take six.
	maxLine := 6*c.Program.MaxRecordBytes + bufio.MaxScanTokenSize
	lines := bufio.NewScanner(configfile.Text(o.In))
	lines.Buffer(nil, maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		item := pipeline.FromWire(meta, connector.Wire{Value: line})
		if o.Envelope {
			if item, err = kcat.Parse(line, meta); err != nil {
				return failed, fmt.Errorf("line %d: %w", number, err)
			}
		}
		results, ok, err := tryOne(ctx, c, chain, item)
		if err != nil {
			return failed, err
		}
		for _, result := range results {
			if err := out.Encode(result); err != nil {
				return failed, err
			}
		}
		if meta.Offset++; !ok {
			failed++
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return failed, fmt.Errorf("line %d is longer than %d bytes; raise record.max.bytes in the worker's file", number, maxLine)
	}
	return failed, lines.Err()
}

type failedLine struct {
	Offset int64  `json:"offset"`
	Error  string `json:"error"`
	Stage  string `json:"stage"`
}

type droppedLine struct {
	Offset  int64  `json:"offset"`
	Dropped string `json:"dropped"`
}

// tryOne returns the lines to print for one record, and whether it got through.
func tryOne(ctx context.Context, c *config.Connector, chain *pipeline.Chain, item pipeline.Item) (lines []any, ok bool, err error) {
	origin := connector.Position{Topic: item.Topic, Partition: item.Partition, Offset: item.Offset}
	if c.Source != nil {
		item, err = task.Admit(c, &connector.Input{Raw: item.Wire.Value})
	}
	var outcomes []pipeline.Outcome
	var messages []connector.Message
	if err == nil {
		outcomes, err = chain.Run(ctx, []pipeline.Item{item})
	}
	if err == nil {
		messages, err = task.Prepare(nil, c, origin, &outcomes[0])
	}
	if failure, ok := errors.AsType[*pipeline.Failure](err); ok {
		return []any{failedLine{origin.Offset, failure.Error(), failure.Stage}}, false, nil
	} else if err != nil {
		return nil, false, err
	}

	for i, m := range messages {
		switch payload := m.Payload.(type) {
		case interface{ Records() []*kgo.Record }:
			for _, r := range payload.Records() {
				result := pipeline.FromWire(outcomes[0].Results[i].Record, connector.Wire{Key: r.Key, Value: r.Value})
				result.Topic = r.Topic
				for _, h := range r.Headers {
					result.Wire.Headers = append(result.Wire.Headers, connector.WireHeader{Name: h.Key, Value: h.Value})
				}
				lines = append(lines, kcat.Format(&result))
			}
		default:
			if !c.Program.Encode {
				lines = append(lines, map[string]any{"offset": origin.Offset, c.Sink.Plan().Label: payload})
				continue
			}
			outcomes[0].Results[i].Offset = origin.Offset
			lines = append(lines, kcat.Format(&outcomes[0].Results[i]))
		}
	}
	if len(lines) == 0 {
		lines = []any{droppedLine{origin.Offset, cmp.Or(outcomes[0].DroppedBy, "connector")}}
	}
	return lines, true, nil
}
