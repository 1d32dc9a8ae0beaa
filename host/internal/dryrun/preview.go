package dryrun

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/task"
)

const (
	// A batch starts with one record, and doubles up to these bounds while nothing crashes.
	// So a build that hangs on every record gives its first result after one call's time limit.
	maxBatchRecords = 128
	maxBatchBytes   = 256 << 10
	// A preview stops once the candidate has crashed, or hung, on this many records that the serving build survives.
	maxNewCrashes = 20
	maxNewHangs   = 2
)

// A Sample is one record of a preview.
type Sample struct {
	item     pipeline.Item
	position connector.Position
	origin   string
	size     int
}

// SamplesOfSink returns the samples for records that were read from a sink's topics.
func SamplesOfSink(c *config.Connector, records []*kgo.Record) (samples []Sample) {
	preparer := task.Preparer{Connector: c}
	for _, r := range records {
		item := preparer.FromKafka(r)
		samples = append(samples, Sample{
			item: item, position: connector.Position{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset},
			origin: fmt.Sprintf("%s[%d]@%d", r.Topic, r.Partition, r.Offset), size: item.Wire.Size(),
		})
	}
	return samples
}

// SamplesOfSource returns the samples for inputs that a source has read.
func SamplesOfSource(c *config.Connector, inputs []connector.Input) (samples []Sample) {
	preparer := task.Preparer{Connector: c}
	for i := range inputs {
		samples = append(samples, Sample{item: preparer.Admit(&inputs[i]), origin: inputs[i].Origin, size: len(inputs[i].Raw)})
	}
	return samples
}

// A side is one of the two programs of a preview, as it runs.
type side struct {
	name   string
	chain  *pipeline.Chain
	totals *Totals
	// results and took are those of the last batch, and timed is the sum over the batches that count for the time.
	results     []result
	took, timed time.Duration
}

type preview struct {
	recorder           *recorder
	tally              *tally
	serving, candidate side
	timedRecords       int
}

// Preview takes the samples through the connector's program and through a candidate, and reports how their results differ.
// Both must have the connector's Spec, which it modifies. When ctx ends, it reports on the records that it has compared.
// Unless showContent is set, the report holds nothing of a record but the names of fields, and nor does an error.
func Preview(ctx context.Context, c *config.Connector, candidate *pipeline.Program, samples []Sample, showContent bool) (*Report, error) {
	processEveryRecord(c)
	c.Spec.Policy.RetryTimeout = 0
	c.Spec.MutePlugins = true
	t := newTally(c, len(samples), showContent)
	p := &preview{
		recorder: newRecorder(c), tally: t,
		serving: side{name: "serving build", totals: &t.report.Serving}, candidate: side{name: "candidate", totals: &t.report.Candidate},
	}
	var err error
	p.serving.chain, err = c.Program.Start(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("the serving build does not start: %w", err)
	}
	defer p.serving.chain.Close()
	p.candidate.chain, err = candidate.Start(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("the candidate does not start: %w", err)
	}
	defer p.candidate.chain.Close()

	t.report.Stopped, err = p.compareAll(ctx, samples)
	if err != nil {
		return nil, err
	}
	for _, s := range []*side{&p.serving, &p.candidate} {
		if p.timedRecords > 0 {
			s.totals.Nanoseconds = s.timed.Nanoseconds() / int64(p.timedRecords)
		}
	}
	return t.finish(), nil
}

// compareAll returns why it has stopped before the last sample, or "" if it has not.
func (p *preview) compareAll(ctx context.Context, samples []Sample) (stopped string, _ error) {
	// The builds take turns at going first, so that neither always finds the batch in the processor's cache.
	first, second := &p.serving, &p.candidate
	for limit := 1; len(samples) > 0; first, second = second, first {
		batch := nextBatch(samples, limit)
		samples = samples[len(batch):]
		for _, s := range []*side{first, second} {
			err := p.process(ctx, s, batch)
			switch {
			case ctx.Err() != nil:
				return fmt.Sprintf("the time ran out while the %s was running; it hangs or is slow, or a converter waits for its registry", s.name), nil //nolint:nilerr // The report says so.
			case err == nil:
			case p.tally.showContent || errors.Is(err, memory.ErrExhausted):
				return "", fmt.Errorf("the %s would fail the task: %w", s.name, err)
			default: // The error may have a plugin's own text, or a topic that a plugin has made from a record.
				return "", fmt.Errorf("the %s would fail the task, in a plugin or a converter; the error may quote a record, so add --show-content to see it", s.name)
			}
		}
		hasCrashed := false
		for i := range batch {
			serving, candidate := &p.serving.results[i], &p.candidate.results[i]
			if outcome := p.tally.add(serving, candidate); p.tally.wantsExample(outcome) {
				p.tally.addExample(outcome, batch[i].origin, p.recorder.input(ctx, &batch[i]), serving, candidate)
			}
			hasCrashed = hasCrashed || serving.crash != nil || candidate.crash != nil
		}
		if hasCrashed {
			limit = 1
		} else {
			limit = min(2*limit, maxBatchRecords)
			p.timedRecords += len(batch)
			p.serving.timed += p.serving.took
			p.candidate.timed += p.candidate.took
		}
		switch {
		case len(samples) == 0:
		case p.tally.newHangs >= maxNewHangs:
			return "the candidate keeps running past plugin.call.timeout.ms", nil
		case p.tally.newCrashes >= maxNewCrashes:
			return "the candidate keeps crashing", nil
		}
	}
	return "", nil
}

// nextBatch returns the first samples: at least one, and at most limit.
func nextBatch(samples []Sample, limit int) []Sample {
	bytes := 0
	for i := range samples {
		bytes += samples[i].size
		if i == limit || i > 0 && bytes > maxBatchBytes {
			return samples[:i]
		}
	}
	return samples
}

func (p *preview) process(ctx context.Context, s *side, batch []Sample) error {
	items := make([]pipeline.Item, len(batch))
	for i := range batch {
		items[i] = batch[i].item
	}
	s.results = nil
	p.recorder.beginBatch()
	before := s.chain.PluginTime()
	err := s.chain.Process(ctx, items, func(outcomes []pipeline.Outcome) error {
		for i := range outcomes {
			s.results = append(s.results, p.recorder.record(ctx, batch[len(s.results)].position, &outcomes[i]))
		}
		return ctx.Err()
	})
	s.took = s.chain.PluginTime() - before
	return err
}
