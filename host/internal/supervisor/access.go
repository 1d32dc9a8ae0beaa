package supervisor

import (
	"slices"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

// maxFieldBytes bounds the paths of one stage, which keeps a report well within one Kafka record.
const maxFieldBytes = 1000

// withAccess returns a copy of plugins that says what each stage can see, if a task has started the program. That may be nil.
func withAccess(plugins []cluster.Plugin, program *pipeline.Program, c *config.Connector) []cluster.Plugin {
	plugins = slices.Clone(plugins)
	if program == nil {
		return plugins
	}
	for i := range plugins {
		if access, isKnown := program.Access()[plugins[i].Stage]; isKnown {
			plugins[i].Access = reportAccess(access, c)
		}
	}
	return plugins
}

func reportAccess(a pipeline.Access, c *config.Connector) *cluster.Access {
	report := &cluster.Access{Reads: a.Reads, Writes: a.Writes, Value: a.Value, Fields: []string{}}
	size := 0
	for _, path := range a.Fields {
		size += len(path)
		if size > maxFieldBytes {
			break
		}
		report.Fields = append(report.Fields, c.Hide(path))
	}
	report.Omitted = len(a.Fields) - len(report.Fields)
	return report
}
