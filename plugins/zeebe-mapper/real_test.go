//go:build real

package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/peer"
)

var record = flag.Bool("record", false, "write Jayway's answers into testdata/jayway")

func TestRealJaywayGivesTheRecordedAnswers(t *testing.T) {
	for _, file := range []string{agreementsFile, differencesFile} {
		driver := peer.Java(t, "jayway", "Answers.java", "path", file)
		driver.Stderr = os.Stderr
		out, err := driver.Output()
		if err != nil {
			t.Fatal(err)
		}
		var fresh bytes.Buffer
		answers, lines := json.NewDecoder(bytes.NewReader(out)), json.NewEncoder(&fresh)
		lines.SetEscapeHTML(false)
		for _, p := range readPairs(t, file) {
			var got answer
			if err := answers.Decode(&got); err != nil {
				t.Fatalf("%s: %v", p.Path, err)
			}
			if !*record && !got.same(t, p.Jayway) {
				t.Errorf("%s: Jayway gives %v, but %v is recorded", p.Path, got, p.Jayway)
			}
			p.Jayway = got
			if err := lines.Encode(p); err != nil {
				t.Fatal(err)
			}
		}
		if *record {
			if err := os.WriteFile(file, fresh.Bytes(), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}
