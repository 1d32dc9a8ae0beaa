package rollout

import (
	"maps"
	"slices"
	"time"
)

// An edit is a change to a connector that is being made. It holds the steps that all transitions are built from.
type edit struct {
	Connector
	now time.Time
}

// edit begins the next generation. Its slices are copies, but those within its slots are not.
func (c Connector) edit(now time.Time) *edit {
	e := &edit{Connector: c, now: now.UTC()}
	if e.Created.IsZero() {
		e.Created = e.now
	}
	e.Generation++
	e.Slots, e.Bans = slices.Clone(c.Slots), slices.Clone(c.Bans)
	e.Refusals, e.Events = slices.Clone(c.Refusals), slices.Clone(c.Events)
	return e
}

// done returns the connector, with its lists within their bounds.
func (e *edit) done() Connector {
	e.Bans = e.Bans[max(0, len(e.Bans)-maxBans):]
	e.Refusals = e.Refusals[max(0, len(e.Refusals)-maxDeployments):]
	e.trimEvents()
	return e.Connector
}

// swap makes a version serve, on trial if the connector has trials.
func (e *edit) swap(s *Slot, next Version) {
	before := s.Serving
	s.Rejected = nil
	if next.Equal(before) {
		return
	}
	fallbacks := []Version{before}
	if n := len(s.Fallbacks); n > 0 {
		fallbacks = append(fallbacks, s.Fallbacks[n-1])
	}
	s.Serving, s.Fallbacks, s.Held = next, fallbacks, ""
	isKnownToBeGood := !s.IsNew && next.Equal(fallbacks[len(fallbacks)-1])
	if !e.Trials || isKnownToBeGood {
		s.Fallbacks, s.IsNew = nil, false
	}
	// A banned build can have served until now if its ban came from another worker's state.dir.
	s.Fallbacks = slices.DeleteFunc(s.Fallbacks, func(v Version) bool { return v.Build != next.Build && e.isBanned(v.Build) })
	e.Epoch++
	if next.Build == before.Build {
		e.note(s.Stage, next.Build, Swapped, reasonSettings)
		return
	}
	earlier := slices.Concat(s.Earlier, []Past{{Build: before.Build, Swapped: s.Swapped}})
	earlier = slices.DeleteFunc(earlier, func(p Past) bool { return p.Build == next.Build })
	s.Earlier, s.Swapped = earlier[max(0, len(earlier)-maxEarlier):], e.now
	e.note(s.Stage, next.Build, Swapped, "")
}

// restore goes back to an earlier version. It bans the build that served, if that is another.
func (e *edit) restore(s *Slot, to Version, reason string) {
	bad := s.Serving
	reason = shorten(reason)
	if to.Build != bad.Build {
		if !e.isBanned(bad.Build) && bad.Build != Bundled {
			e.Bans = append(e.Bans, Ban{Build: bad.Build, Reason: reason})
		}
		if i := slices.IndexFunc(s.Earlier, func(p Past) bool { return p.Build == to.Build }); i >= 0 {
			s.Swapped, s.Earlier = s.Earlier[i].Swapped, s.Earlier[:i:i]
		}
	}
	if wanted := s.wanted(); maps.Equal(to.Settings, wanted) {
		s.Rejected = nil
	} else if s.Rejected == nil {
		s.Rejected = &Rejection{Settings: wanted, Reason: reason}
	}
	// The version that is restored stays on trial against those that are older still.
	older := s.Fallbacks[slices.IndexFunc(s.Fallbacks, to.Equal)+1:]
	s.Fallbacks = slices.DeleteFunc(slices.Clone(older), func(v Version) bool { return e.isBanned(v.Build) })
	s.Serving, s.Held = to, ""
	e.Epoch++
	e.note(s.Stage, bad.Build, RolledBack, reason)
	e.note(s.Stage, to.Build, Restored, "")
}

// passOver makes a stage that has gone back ignore the deployments that match, though they may displace its build now.
// A banned build is not among them, so that clearing the ban brings it back.
func (e *edit) passOver(s *Slot, catalog Catalog, matches func(Deployment) bool) {
	var times []time.Time
	for _, d := range catalog.Sorted() {
		isLater := d.provides(s.Stage) && !d.At.Before(s.Since)
		if isLater && (!s.mayTake(d) || matches(d) && !e.isBanned(d.Build)) {
			times = append(times, d.At)
		}
	}
	s.PassedOver = times
}

// pass ends a trial. The serving version is the last good one from now on.
func (e *edit) pass(s *Slot, reason string) {
	if s.Held != "" {
		e.Epoch++
	}
	s.Fallbacks, s.IsNew, s.Held = nil, false, ""
	e.note(s.Stage, s.Serving.Build, Passed, reason)
}
