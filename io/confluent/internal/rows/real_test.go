//go:build real

package rows

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

var record = flag.Bool("record", false, "write Flink's answers into "+recordedFile)

func TestRealFlinkReadsAndWritesTheSame(t *testing.T) {
	asked := questions()
	var input, stderr bytes.Buffer
	for _, q := range asked {
		input.Write(must(json.Marshal(q)))
	}
	cmd := peer.Java(t, "flink", "Formats.java")
	cmd.Stdin, cmd.Stderr = &input, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	answers := readAnswers(out)
	checkAnswers(t, asked, answers)
	if *record {
		var kept []byte
		for i, a := range answers {
			if asked[i].avro == "" {
				a.Avro = nil
			}
			kept = append(append(kept, must(json.Marshal(a))...), '\n')
		}
		if err := os.WriteFile(recordedFile, kept, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
