//go:build real && linux

package bench

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

// historyJSON has about 4 kB: the order, with ten earlier ones inside.
func historyJSON(o *order) []byte { return withEarlier(plainJSON(o), o, 10) }

// redactedJSON is what the plugin makes of historyJSON.
func redactedJSON(o *order) []byte {
	redacted, mail := *o, "standard"
	redacted.email = "***@example.com"
	if o.tier == "gold" {
		mail = "express"
	}
	text := bytes.Replace(plainJSON(&redacted), []byte(`"street":"`+o.street), []byte(`"mail":"`+mail), 1)
	return withEarlier(text, o, 10)
}

var workloadE = workload{merged(schemaless, config{"transforms": "redact", "transforms.redact.type": "Redact"}), historyJSON, all, toTopic(hashJSON, true)}

// withRedact returns a starter of workers that have that build of the plugin.
func (p programs) withRedact(b *testing.B, takes string) starter {
	p.plugins = b.TempDir()
	guesttest.Install(b, filepath.Join(p.plugins, "redact.wasm"), guesttest.Build(b, "internal/testing/bench/redact", "takes="+takes))
	return p.startFerrule
}

// plugin takes a fifth of the records, since each is ten times as large.
func (h *harness) plugin(b *testing.B) {
	named, whole := h.newSide(b, workloadE, h.withRedact(b, "fields")), h.newSide(b, workloadE, h.withRedact(b, "whole"))
	n := *records / 5
	h.race(b, n, func(from int) digest { return digestOf(from, n, redactedJSON, hashJSON, false) }, named, whole)
	const name, rival = "E, a third party's plugin on 4 kB", "the whole value"
	h.report(row{measure: name + ": records a CPU-second", rival: rival, ours: named.perCPU, theirs: whole.perCPU})
	h.report(row{measure: name + ": records a second", rival: rival, ours: named.perSecond, theirs: whole.perSecond})
}
