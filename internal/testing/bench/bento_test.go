//go:build real && linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// bentoConfig does the work of workload A. Its producer waits for all replicas, which is not a setting.
//
// The input makes batches of each partition's records, and reads ahead by several of those. One thread and one batch
// in flight keep each partition's order, as the other workers do.
const bentoConfig = `
http: {enabled: false}
metrics: {none: {}}
logger: {level: WARN}
input:
  kafka_franz:
    seed_brokers: [%[1]q]
    topics: [%[2]q]
    consumer_group: %[3]q
    fetch_max_wait: 500ms
    checkpoint_limit: 10000
    batching: {count: 1000, period: 5ms}
pipeline:
  threads: 1
  processors:
    - mutation: |
        root.card = %[5]q
        root.origin = %[6]q
        root.placedAt = this.createdAt
        root.createdAt = deleted()
        root.note = deleted()
        root = if @trial != null { deleted() }
output:
  kafka_franz:
    seed_brokers: [%[1]q]
    topic: %[4]q
    key: ${! @kafka_key }
    partitioner: murmur2_hash
    idempotent_write: true
    compression: none
    max_message_bytes: 1MiB
    max_in_flight: 1
`

// startBento builds Bento, and starts it on the topics of a connector of workload A.
func (p programs) startBento(b *testing.B, connector config) process {
	dir := b.TempDir()
	program, file := filepath.Join(dir, "bento"), filepath.Join(dir, "bento.yaml")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-C", "bento", "-buildvcs=false", "-o", program).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	text := fmt.Appendf(nil, bentoConfig, p.brokers, connector["topics"], connector["name"], connector["target.topic"], mask, origin)
	check(b, os.WriteFile(file, text, 0o600))
	return launch(b, program, "-c", file)
}
