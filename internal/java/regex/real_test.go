//go:build real

package regex

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/peer"
)

var record = flag.Bool("record", false, "write Java's answers into "+recordedFile)

func TestRealJavaGivesTheRecordedAnswers(t *testing.T) {
	driver := peer.Java(t, "jayway", "Answers.java", "regex", recordedFile)
	driver.Stderr = os.Stderr
	out, err := driver.Output()
	if err != nil {
		t.Fatal(err)
	}
	var fresh bytes.Buffer
	answers, lines := json.NewDecoder(bytes.NewReader(out)), json.NewEncoder(&fresh)
	lines.SetEscapeHTML(false)
	for _, c := range readTrials(t) {
		var got answer
		if err := answers.Decode(&got); err != nil {
			t.Fatalf("%s: %v", c.Pattern, err)
		}
		if !*record && got.String() != c.Java.String() {
			t.Errorf("%s: Java gives %v, but %v is recorded", c.Pattern, got, c.Java)
		}
		c.Java = got
		if err := lines.Encode(c); err != nil {
			t.Fatal(err)
		}
	}
	if *record {
		if err := os.WriteFile(recordedFile, fresh.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
