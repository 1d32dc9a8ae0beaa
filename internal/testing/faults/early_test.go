//go:build real

package faults

import (
	"math/rand/v2"
	"testing"
)

// testEarlyCommit shows that the suite can fail. It does what a worker would that commits before its sink has answered.
func (e *environment) testEarlyCommit(t *testing.T) {
	s := e.newSuite(t, "early", 1, nil)
	s.addZeebeSink()
	s.start()
	s.runFault("an early commit", fault{interruptions: 2, inject: (*suite).commitEarly}, rand.New(rand.NewPCG(*seed, 0)))

	v := check(s.finish()[0])
	if len(v.broken[lost]) < 90 || len(v.broken) > 1 {
		t.Fatalf("want 90 or more inputs lost, and nothing else, but the checker says %v", v.broken)
	}
	t.Logf("%d lost: %s", len(v.broken[lost]), v.broken[lost][0])
}

// commitEarly kills the worker while its sink is down, and moves the group's offsets past 100 inputs that were not delivered.
func (s *suite) commitEarly(*rand.Rand) {
	feed := s.input.feed
	s.withSinksDown(func() {
		must(s.t, feed.send(s.t.Context(), 100))
		feed.writing.Lock()
		defer feed.writing.Unlock()
		ends, err := s.kafka.admin.ListEndOffsets(s.t.Context(), s.name)
		must(s.t, err)
		s.firstWorker().kill()
		await(s.t, "the group is empty, and takes the offsets", func() bool {
			return s.kafka.admin.CommitAllOffsets(s.t.Context(), "connect-"+s.routes[0].name, ends.Offsets()) == nil
		})
	})
	s.firstWorker().start()
}
