package supervisor

import (
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
)

// maxFieldBytes bounds the paths of one stage, which keeps a report well within one Kafka record.
const maxFieldBytes = 1000

// access returns what the stage of that name can see, or nil if no task has started it yet.
func (v view) access(stage string) *cluster.Access {
	if v.program == nil {
		return nil
	}
	a, isKnown := v.program.Access()[stage]
	if !isKnown {
		return nil
	}
	report := &cluster.Access{Reads: a.Reads, Writes: a.Writes, Value: a.Value, Fields: []string{}}
	size := 0
	for _, path := range a.Fields {
		size += len(path)
		if size > maxFieldBytes {
			break
		}
		report.Fields = append(report.Fields, v.connector.Hide(path))
	}
	report.Omitted = len(a.Fields) - len(report.Fields)
	return report
}
