package host

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"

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
	c, problems := w.parse(ctx, raw)
	if err := problems.Err(); err != nil {
		return 0, err
	}
	c.Program.MaxCrashes = 0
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
		item := pipeline.FromWire(meta, pipeline.Wire{Value: line})
		if o.Envelope {
			if item, err = kcat.Parse(line, meta); err != nil {
				return failed, fmt.Errorf("line %d: %w", number, err)
			}
		}
		outcomes, err := chain.Run(ctx, []pipeline.Item{item})
		if err != nil {
			return failed, err
		}
		results, ok := report(c, &item, &outcomes[0])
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

// report returns the lines to print for one record, and whether it got through.
func report(c *config.Connector, in *pipeline.Item, o *pipeline.Outcome) (lines []any, ok bool) {
	origin := connector.Position{Topic: in.Topic, Partition: in.Partition, Offset: in.Offset}
	messages, failure := task.Prepare(nil, c, origin, o)
	if failure != nil {
		return []any{struct {
			Offset int64  `json:"offset"`
			Error  string `json:"error"`
			Stage  string `json:"stage"`
		}{in.Offset, failure.Error(), failure.Stage}}, false
	}
	if len(messages) == 0 {
		return []any{struct {
			Offset  int64  `json:"offset"`
			Dropped string `json:"dropped"`
		}{in.Offset, o.DroppedBy}}, true
	}
	for i, m := range messages {
		if c.Program.Encode {
			lines = append(lines, kcat.Format(&o.Results[i]))
		} else {
			lines = append(lines, map[string]any{"offset": in.Offset, c.Sink.Plan().Label: m.Payload})
		}
	}
	return lines, true
}
