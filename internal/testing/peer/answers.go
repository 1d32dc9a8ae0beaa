package peer

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

// Recheck has Java answer the cases of a file in testdata/jayway again, as paths or as regular expressions.
// recorded points at a case's answer. With rewrite, the file gets the new ones; otherwise each must be the same.
func Recheck[Case, Answer any](t testing.TB, kind, file string, cases []Case, recorded func(*Case) *Answer, same func(a, b Answer) bool, rewrite bool) {
	t.Helper()
	driver := Java(t, "jayway", "Answers.java", kind, file)
	driver.Stderr = os.Stderr
	out, err := driver.Output()
	check(t, err)

	var fresh bytes.Buffer
	answers := json.NewDecoder(bytes.NewReader(out))
	lines := json.NewEncoder(&fresh)
	lines.SetEscapeHTML(false)
	for i, c := range cases {
		var got Answer
		check(t, answers.Decode(&got))
		if !rewrite && !same(got, *recorded(&c)) {
			t.Errorf("%s:%d: Java gives %v, but %v is recorded", file, i+1, got, *recorded(&c))
		}
		*recorded(&c) = got
		check(t, lines.Encode(c))
	}
	if rewrite {
		check(t, os.WriteFile(file, fresh.Bytes(), 0o600))
	}
}
