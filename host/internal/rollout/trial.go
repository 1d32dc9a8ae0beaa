package rollout

import (
	"slices"
	"time"
)

// Alternatives returns the versions that a crash on trial can go back to. Those that undo the least come first,
// so that a bad build does not take a change of the settings with it, nor bad settings a good build.
func (s Slot) Alternatives() (alternatives []Version) {
	for _, fallback := range s.Fallbacks {
		for _, v := range []Version{
			{Build: fallback.Build, Settings: s.Serving.Settings},
			{Build: s.Serving.Build, Settings: fallback.Settings},
			fallback,
		} {
			if !v.Equal(s.Serving) && !slices.ContainsFunc(alternatives, v.Equal) {
				alternatives = append(alternatives, v)
			}
		}
	}
	return alternatives
}

// onTrial returns the index of a stage's slot, or -1 unless that version is on trial in it.
// A verdict can come late, when another worker has ended the trial or a newer version has replaced it.
func (c Connector) onTrial(stage Stage, tried Version) int {
	i := c.index(stage)
	if i < 0 || !c.Slots[i].OnTrial() || !c.Slots[i].Serving.Equal(tried) || c.Slots[i].Held != "" {
		return -1
	}
	return i
}

// Pass ends the trial of a version that has handled enough records.
func (c Connector) Pass(stage Stage, tried Version, now time.Time) Connector {
	i := c.onTrial(stage, tried)
	if i < 0 {
		return c
	}
	e := c.edit(now)
	e.pass(&e.Slots[i], "")
	return e.done()
}

// A Crash is a record on which a version on trial has failed.
type Crash struct {
	Stage Stage
	Tried Version
	// Survivor is the alternative that does not crash on that record. If it is nil, the connector is to hold.
	Survivor *Version
	Reason   string
}

// Crash ends a trial as failed.
func (c Connector) Crash(catalog Catalog, crash Crash, now time.Time) Connector {
	i := c.onTrial(crash.Stage, crash.Tried)
	if i < 0 {
		return c
	}
	e := c.edit(now)
	if crash.Survivor == nil {
		e.Slots[i].Held = shorten(crash.Reason)
		e.Epoch++
		e.note(crash.Stage, crash.Tried.Build, Held, crash.Reason)
		return e.done()
	}
	restore := func(s *Slot, to Version) {
		e.restore(s, to, crash.Reason)
		e.passOver(s, catalog, func(d Deployment) bool { return !d.displaces(crash.Tried.Build) })
	}
	restore(&e.Slots[i], *crash.Survivor)
	// Other stages that have the banned build on trial go back with it.
	for j := range e.Slots {
		s := &e.Slots[j]
		k := slices.IndexFunc(s.Fallbacks, func(v Version) bool { return !e.isBanned(v.Build) })
		if s.Serving.Build == crash.Tried.Build && e.isBanned(s.Serving.Build) && k >= 0 {
			restore(s, Version{Build: s.Fallbacks[k].Build, Settings: s.Serving.Settings})
		}
	}
	return e.done()
}
