package pipeline

import (
	"testing"
	"time"
)

func TestACallStaysWellWithinItsDeadline(t *testing.T) {
	const deadline, slow, quick = 5 * time.Second, 20 * time.Millisecond, time.Microsecond
	p := pace{limit: firstLimit}
	run := func(calls int, each time.Duration) {
		for range calls {
			records := min(p.limit, 500)
			p.answered(records, 100*records, time.Duration(records)*each, deadline)
		}
	}
	for _, step := range []struct {
		name        string
		act         func()
		least, most int
	}{
		{"slow records", func() { run(3, slow) }, 49, 50},
		{"quick records", func() { run(1, quick) }, 500, answerBytes},
		{"a missed deadline", func() { p.timedOut(250) }, 50, 50},
		{"a few quick calls after it", func() { run(quickCallsToGrow-1, quick) }, 50, 50},
		{"a slow call among them", func() { run(1, slow); run(quickCallsToGrow-1, quick) }, 50, 50},
		{"many quick calls", func() { run(4*quickCallsToGrow, quick) }, 500, 1000},
	} {
		step.act()
		if p.limit < step.least || p.limit > step.most {
			t.Errorf("after %s the limit is %d, want %d to %d", step.name, p.limit, step.least, step.most)
		}
	}
}
