package supervisor

import (
	"slices"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/groups"
	"github.com/ferrule-connect/ferrule/host/internal/tick"
)

// keepOffsets renews a sink's offsets in the background for as long as its group may have no member.
// One worker does that: the one whose task 0 does not run, or the leader if the connector is stopped and has no tasks.
func (s *supervisor) keepOffsets() {
	idle := s.order.RenewsOffsets || slices.ContainsFunc(s.slots, func(t *slot) bool { return t.id == 0 && t.task == nil })
	var c *config.Connector
	if idle && s.observed != nil && s.observed.Sink != nil {
		c = s.observed
	}
	if c == s.renewing {
		return
	}
	s.stopRenewing()
	s.renewing = c
	if c != nil {
		s.stopRenewing = tick.Go(s.set.ctx, groups.Of(s.set.Config, c, s.log).KeepOffsets)
	}
}
