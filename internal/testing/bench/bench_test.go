//go:build real && linux

package bench

import (
	"flag"
	"fmt"
	"strings"
	"testing"
)

var (
	records = flag.Int("records", 1_000_000, "how many records a round has")
	rounds  = flag.Int("rounds", 3, "how many rounds each worker gets")
)

type harness struct {
	*cluster
	programs
	rows []string
}

// BenchmarkSideBySide is run once, with -benchtime 1x. It prints each row when it has it, and the whole table at the end.
func BenchmarkSideBySide(b *testing.B) {
	if *records < 1000 || *rounds < 1 {
		b.Fatal("it takes at least 1000 records, and one round")
	}
	h := &harness{cluster: newCluster(b)}
	h.programs = buildPrograms(b, h.addr)
	b.Run("json", h.schemaless)
	b.Run("schemas", h.schemas)
	b.Run("avro", h.avro)
	b.Run("bytes", h.bytes)
	b.Run("zeebe", h.zeebe)
	b.Run("search", h.search)
	b.Run("lookups", h.lookups)
	b.Run("plugin", h.plugin)
	b.Run("start", h.start)
	b.Run("latency", h.latency)
	b.Run("growth", h.growth)
	b.Run("connectors", h.connectors)
	fmt.Printf("\nRecords: %d. Rounds: %d.\n\n%s\n%s\n\n", *records, *rounds, tableHead, strings.Join(h.rows, "\n"))
}

func (h *harness) report(r row) {
	h.rows = append(h.rows, r.String())
	fmt.Println(r)
}
