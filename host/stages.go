package host

import (
	"context"
	"fmt"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/narrow"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

// A Stage is one use of a plugin in a connector, and what it can see of a record.
type Stage struct {
	Name   string // such as: transform "mask"
	Type   string
	Plugin string
	// Reads and Writes name parts of a record: "metadata", "key", "value" and "headers".
	// A sink that is a plugin writes "HTTP requests" instead, and such a source reads "HTTP responses".
	Reads, Writes []string
	// Value says in words how much of the value the stage sees.
	Value string
}

// Stages starts a connector's plugins from the plugin folders, and returns its predicates and then its other stages.
func (w *Worker) Stages(ctx context.Context, raw map[string]string) ([]Stage, error) {
	if err := w.problems.Err(); err != nil {
		return nil, err
	}
	c, problems := w.dryEnvironment().LoadAlone(ctx, raw)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	chain, err := c.Program.Start(ctx, nil)
	if err != nil {
		return nil, err
	}
	chain.Close()
	var stages []Stage
	for stage, choice := range c.Program.Choices() {
		access, manifest := c.Program.Access()[stage.String()], choice.Plugin.Module.Manifest
		switch stage.Role {
		case abi.Sink:
			access.Writes = []string{"HTTP requests"}
		case abi.Source:
			access = pipeline.Access{Reads: []string{"HTTP responses"}, Writes: []string{"metadata", "key", "value", "headers"}, Value: pipeline.SeesAll}
		}
		stages = append(stages, Stage{
			Name: stage.String(), Type: choice.Plugin.Types[0], Plugin: strings.TrimSpace(manifest.Name + " " + manifest.Version),
			Reads: access.Reads, Writes: access.Writes, Value: c.Hide(describeValue(access)),
		})
	}
	return stages, nil
}

func describeValue(a pipeline.Access) string {
	fields := strings.Join(a.Fields, ", ")
	if fields == "" {
		fields = "no field"
	}
	switch a.Value {
	case pipeline.SeesListed:
		return fmt.Sprintf("%s (limited by %s)", fields, narrow.Setting)
	case pipeline.SeesNamed:
		return fields + " (named by the plugin, not limited)"
	default:
		return a.Value
	}
}
