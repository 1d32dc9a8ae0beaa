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
	preparer  task.Preparer
	envelope  bool
	meta      abi.Record // the default topic, partition, offset and timestamp of the next record
}

// processEveryRecord makes a connector go on even if earlier records failed or crashed a plugin.
func processEveryRecord(c *config.Connector) {
	c.Spec.Policy.MaxCrashes = 0
	c.Spec.Policy.StopAtFailure = false
}

func newRun(c *config.Connector, envelope bool) *run {
	processEveryRecord(c)
	if c.Sink != nil && c.Sink.Plan().Values {
		c.Spec.Encode = true
	}
	r := &run{connector: c, preparer: task.Preparer{Connector: c}, envelope: envelope, meta: abi.Record{Topic: c.Name, Timestamp: abi.None}}
	if len(c.Topics.Names) > 0 {
		r.meta.Topic = c.Topics.Names[0]
	}
	return r
}

// read parses one record. An error means that text is invalid.
func (r *run) read(text []byte) (item pipeline.Item, origin connector.Position, err error) {
	item = pipeline.FromWire(r.meta, connector.Wire{Value: text})
	if r.envelope {
		item, err = kcat.Parse(text, r.meta)
	}
	r.meta.Offset++
	origin = connector.Position{Topic: item.Topic, Partition: item.Partition, Offset: item.Offset}
	if err == nil && r.connector.Source != nil {
		item = r.preparer.Admit(&connector.Input{Raw: item.Wire.Value})
	}
	return item, origin, err
}

// A lineReader returns the records that one line of the input stands for, and what is to be printed before their results, if anything.
type lineReader func(ctx context.Context, line []byte) (intro any, samples []Sample, err error)

func (r *run) readRecord(_ context.Context, line []byte) (any, []Sample, error) {
	item, origin, err := r.read(line)
	return nil, []Sample{{item: item, position: origin}}, err
}

// Lines reads a record from each line of in, prints a line of JSON for each result, and returns how many records failed.
func Lines(ctx context.Context, c *config.Connector, in io.Reader, envelope bool, to io.Writer) (failed int, _ error) {
	r := newRun(c, envelope)
	chain, err := c.Program.Start(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer chain.Close()
	readLine := r.readRecord
	if source, ok := c.Source.(connector.Rehearser); ok {
		readLine = r.responseReader(source, chain)
	}

	out := json.NewEncoder(to)
	out.SetEscapeHTML(false)
	// JSON escaping can turn one byte of a record into six.
	maxLine := 6*c.Spec.Policy.MaxRecordBytes + bufio.MaxScanTokenSize
	lines := bufio.NewScanner(configfile.Text(in))
	lines.Buffer(nil, maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		intro, samples, err := readLine(ctx, lines.Bytes())
		if err != nil {
			return failed, fmt.Errorf("line %d: %w", number, err)
		}
		if intro != nil {
			if err := out.Encode(intro); err != nil {
				return failed, err
			}
		}
		for i := range samples {
			ok, err := r.print(ctx, chain, &samples[i], out)
			if err != nil {
				return failed, err
			}
			if !ok {
				failed++
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return failed, fmt.Errorf("line %d is longer than %d bytes; raise record.max.bytes in the worker's file", number, maxLine)
	}
	return failed, lines.Err()
}

// print takes one record through the chain, prints its results, and reports whether it has succeeded.
func (r *run) print(ctx context.Context, chain *pipeline.Chain, s *Sample, out *json.Encoder) (ok bool, _ error) {
	var results []any
	err := chain.Process(ctx, []pipeline.Item{s.item}, func(outcomes []pipeline.Outcome) error {
		results, ok = r.results(s.position, &outcomes[0])
		return nil
	})
	if err != nil {
		return false, err
	}
	for _, result := range results {
		if err := out.Encode(result); err != nil {
			return false, err
		}
	}
	return ok, nil
}
