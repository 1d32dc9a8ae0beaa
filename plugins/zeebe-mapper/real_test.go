//go:build real

package main

import (
	"flag"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

var record = flag.Bool("record", false, "write Jayway's answers into testdata/jayway")

func TestRealJaywayGivesTheRecordedAnswers(t *testing.T) {
	for _, file := range []string{agreementsFile, differencesFile} {
		peer.Recheck(t, "path", file, readPairs(t, file), func(p *pair) *answer { return &p.Jayway }, func(a, b answer) bool { return a.same(t, b) }, *record)
	}
}
