//go:build real && linux

package bench

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// start goes by the time that the broker stamps on the first result, so that nothing need watch a worker.
func (h *harness) start(b *testing.B) {
	input := h.unique("waiting")
	h.create(b, input, nil)
	h.load(b, input, 0, 1, plainJSON)
	timed := func(start starter) float64 {
		name := h.unique("first")
		h.create(b, name, map[string]*string{"message.timestamp.type": new("LogAppendTime")})
		worker := start(b, merged(workloadA.connector, config{"name": name, "topics": input, "target.topic": name}))
		defer worker.Stop(b)
		var took time.Duration
		h.read(b, name, 1, func(r *kgo.Record) { took = r.Timestamp.Sub(worker.Began()) })
		return took.Seconds()
	}

	timed(h.startFerrule) // The broker makes its topic of offsets for the first group.
	var warm, cold, connect []float64
	for range *rounds {
		uncached := h.programs
		uncached.cached = b.TempDir()
		warm, cold, connect = append(warm, timed(h.startFerrule)), append(cold, timed(uncached.startFerrule)), append(connect, timed(h.startConnect))
	}
	h.report(row{measure: "Start to first record", unit: " s", rival: "Connect", ours: warm, theirs: connect, atMost: 0.1})
	h.report(row{measure: "Start to first record, compile cache empty", unit: " s", rival: "Connect", ours: cold, theirs: connect, atMost: 0.4})
}
