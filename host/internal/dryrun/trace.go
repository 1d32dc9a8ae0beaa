package dryrun

import (
	"context"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/kcat"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

// A Trace is one record's path through a connector.
type Trace struct {
	// Stages start with the input, and end early if the record is dropped or fails.
	Stages []Stage `json:"stages"`
	// Results are what [Lines] would print.
	Results []any `json:"results"`
}

// A Stage holds the records that exist after one step.
type Stage struct {
	Stage   string      `json:"stage"`
	Type    string      `json:"type,omitempty"`
	Skipped bool        `json:"skipped,omitempty"` // by its predicate
	Records []kcat.Line `json:"records"`
}

// Follow traces one record, whose text may span several lines.
func Follow(ctx context.Context, c *config.Connector, record []byte, envelope bool) (*Trace, error) {
	r := newRun(c, envelope)
	t := &Trace{Stages: []Stage{}}
	item, origin, err := r.read(record)
	if err != nil {
		return nil, err
	}
	snapshots, err := c.Program.Trace(ctx, item, func(outcomes []pipeline.Outcome) error {
		t.Results, _ = r.results(origin, &outcomes[0])
		return nil
	})
	for _, s := range snapshots {
		stage := Stage{Stage: "input", Skipped: s.Skipped, Records: []kcat.Line{}}
		if s.Stage != nil {
			stage.Stage, stage.Type = s.Stage.String(), s.Stage.Type
		}
		for i := range s.Items {
			stage.Records = append(stage.Records, kcat.Format(&s.Items[i]))
		}
		t.Stages = append(t.Stages, stage)
	}
	return t, err
}
