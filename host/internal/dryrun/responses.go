package dryrun

import (
	"context"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

// responseReader returns the [lineReader] of a source that is a Wasm module, for which each line is the body of a response.
func (r *run) responseReader(source connector.Rehearser, chain *pipeline.Chain) lineReader {
	plugin, _ := chain.Plugin() // A chain that is on no trial is never held.
	rehearse := source.Rehearse(plugin)
	return func(ctx context.Context, body []byte) (intro any, samples []Sample, _ error) {
		request, inputs, err := rehearse(ctx, body)
		if err != nil {
			return nil, nil, err
		}
		for i := range inputs {
			if !inputs[i].IsOffsetOnly {
				samples = append(samples, Sample{item: r.preparer.Admit(&inputs[i]), position: connector.Position{Offset: r.meta.Offset}})
				r.meta.Offset++
			}
		}
		return map[string]any{"request": request}, samples, nil
	}
}
