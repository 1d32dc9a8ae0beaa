//go:build real

package regex

import (
	"flag"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

var record = flag.Bool("record", false, "write Java's answers into "+recordedFile)

func TestRealJavaGivesTheRecordedAnswers(t *testing.T) {
	peer.Recheck(t, "regex", recordedFile, readTrials(t), func(c *trial) *answer { return &c.Java }, func(a, b answer) bool { return a.String() == b.String() }, *record)
}
