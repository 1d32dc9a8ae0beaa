//go:build real

package faults

import (
	"math/rand/v2"
	"testing"
)

// testEarlyCommit shows that the suite can fail. It does what a worker that commits before its sink has answered would.
func (s *stage) testEarlyCommit(t *testing.T) {
	g := s.rig(t, "early", 1)
	g.zeebeSink()
	g.start()
	r := g.routes[0]
	g.suffer("an early commit", fault{blows: 2, do: func(g *rig, _ *rand.Rand) {
		g.withSinksDown(func() {
			must(t, g.topic.send(t.Context(), 100))
			g.topic.held.Lock()
			defer g.topic.held.Unlock()
			ends, err := g.kafka.Admin.ListEndOffsets(t.Context(), g.name)
			must(t, err)
			g.worker.Kill(t)
			g.await("the group is empty, and takes the offsets", func() bool {
				return g.kafka.Admin.CommitAllOffsets(t.Context(), "connect-"+r.name, ends.Offsets()) == nil
			})
		})
		g.worker.Start(t)
	}}, rand.New(rand.NewPCG(*seed, 0)))

	v := check(g.finish()[0])
	if len(v.broken[lost]) < 90 || len(v.broken) > 1 {
		t.Fatalf("want 90 or more inputs lost, and nothing else, but the checker says %v", v.broken)
	}
	t.Logf("%d lost: %s", len(v.broken[lost]), v.broken[lost][0])
}
