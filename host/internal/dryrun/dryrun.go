// Package dryrun shows what a connector would make of some records, and writes nothing anywhere.
package dryrun

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/kcat"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/task"
	"github.com/ferrule-connect/ferrule/internal/configfile"
)

// A run is one dry run. It modifies its connector, which must have been parsed with DryRun set.
type run struct {
	connector *config.Connector
	envelope  bool
	meta      abi.Record // the default topic, partition, offset and timestamp of the next record
}

func newRun(c *config.Connector, envelope bool) *run {
	// Process every record, even if earlier records failed or crashed a plugin.
	c.Program.MaxCrashes, c.Program.StopAtFailure = 0, false
	if c.Sink != nil && c.Sink.Plan().Values {
		c.Program.Encode = true
	}
	r := &run{connector: c, envelope: envelope, meta: abi.Record{Topic: c.Name, Timestamp: abi.None}}
	if len(c.Topics.Names) > 0 {
		r.meta.Topic = c.Topics.Names[0]
	}
	return r
}

// read parses one record. The error is a *pipeline.Failure if a source refuses the record. Any other error means that text is invalid.
func (r *run) read(text []byte) (item pipeline.Item, origin connector.Position, err error) {
	item = pipeline.FromWire(r.meta, connector.Wire{Value: text})
	if r.envelope {
		item, err = kcat.Parse(text, r.meta)
	}
	r.meta.Offset++
	origin = connector.Position{Topic: item.Topic, Partition: item.Partition, Offset: item.Offset}
	if err == nil && r.connector.Source != nil {
		item, err = task.Admit(r.connector, &connector.Input{Raw: item.Wire.Value})
	}
	return item, origin, err
}

// Lines reads a record from each line of in, prints a line of JSON for each result, and returns how many records failed.
func Lines(ctx context.Context, c *config.Connector, in io.Reader, envelope bool, to io.Writer) (failed int, _ error) {
	r := newRun(c, envelope)
	chain, err := c.Program.Start(ctx)
	if err != nil {
		return 0, err
	}
	defer chain.Close()

	out := json.NewEncoder(to)
	out.SetEscapeHTML(false)
	// JSON escaping can turn one byte of a record into six.
	maxLine := 6*c.Program.MaxRecordBytes + bufio.MaxScanTokenSize
	lines := bufio.NewScanner(configfile.Text(in))
	lines.Buffer(nil, maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		item, origin, err := r.read(lines.Bytes())
		failure, refused := errors.AsType[*pipeline.Failure](err)
		if err != nil && !refused {
			return failed, fmt.Errorf("line %d: %w", number, err)
		}
		outcomes := []pipeline.Outcome{{Failure: failure}}
		if !refused {
			outcomes, err = chain.Run(ctx, []pipeline.Item{item})
			if err != nil {
				return failed, err
			}
		}
		results, ok := r.results(origin, &outcomes[0])
		for _, result := range results {
			if err := out.Encode(result); err != nil {
				return failed, err
			}
		}
		if !ok {
			failed++
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return failed, fmt.Errorf("line %d is longer than %d bytes; raise record.max.bytes in the worker's file", number, maxLine)
	}
	return failed, lines.Err()
}
