//go:build real

package avrovalue

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

var record = flag.Bool("record", false, "write Java's answers into "+recordedFile)

func askJava(t *testing.T, input []byte, args ...string) []sample {
	t.Helper()
	var stderr bytes.Buffer
	cmd := peer.Java(t, "avro", "Samples.java", args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return readSamples(t, out)
}

func TestRealApacheAvroAgreesBothWays(t *testing.T) {
	samples := askJava(t, nil, "write", "1", "5000")
	read, written := make([]abi.Data, len(samples)), make([]*sample, len(samples))
	var questions, kept bytes.Buffer
	for i, java := range samples {
		read[i] = checkReading(t, java)
		written[i] = rewrite(t, read[i], i)
		if written[i] != nil {
			must(t, json.NewEncoder(&questions).Encode(written[i]))
		}
	}
	answers := askJava(t, questions.Bytes(), "read")
	t.Logf("Java wrote %d samples and read %d", len(samples), len(answers))
	if len(answers) < 4500 {
		t.Fatal("too few were written back")
	}
	for i, java := range samples {
		if written[i] != nil {
			java.Answer, answers = &answers[0], answers[1:]
			checkWriting(t, read[i], written[i], java.Answer)
		}
		if i < 100 {
			must(t, json.NewEncoder(&kept).Encode(java))
		}
	}
	if *record {
		must(t, os.WriteFile(recordedFile, kept.Bytes(), 0o600))
	}
}
