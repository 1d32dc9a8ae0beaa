package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// reasonByHand is why a build has stopped serving after [Connector.RollBack].
const reasonByHand = "an operator asked for it"

// RollBack returns to the build before the latest swap, in each stage that took that build, and bans the build.
// With an alias, it returns to the build before in that stage alone.
// If a stage holds, it undoes that stage's latest change, which may be one of settings.
func (c Connector) RollBack(catalog Catalog, alias string, now time.Time) (Connector, error) {
	held := slices.IndexFunc(c.Slots, func(s Slot) bool { return s.Held != "" && (alias == "" || s.Stage.Alias == alias) })
	if held >= 0 {
		s := c.Slots[held]
		if len(s.Fallbacks) == 0 {
			return c, fmt.Errorf("the %v holds, and has no earlier version; push a fixed build, change or remove the stage, or accept its crashes with `ferrule plugin allow`", s.Stage)
		}
		if s.Fallbacks[0].Build == s.Serving.Build {
			e := c.edit(now)
			e.restore(&e.Slots[held], s.Fallbacks[0], s.Held)
			return e.done(), nil
		}
	}

	var latest *Slot
	for i, s := range c.Slots {
		_, hasEarlier := c.buildBefore(s)
		isMeant := i == held || held < 0 && (alias == "" || s.Stage.Alias == alias)
		if hasEarlier && isMeant && (latest == nil || s.Swapped.After(latest.Swapped)) {
			latest = &c.Slots[i]
		}
	}
	hasStage := slices.ContainsFunc(c.Slots, func(s Slot) bool { return s.Stage.Alias == alias })
	switch {
	case alias != "" && !hasStage:
		return c, fmt.Errorf("it has run no stage with the alias %q", alias)
	case latest == nil:
		return c, errors.New("it has no earlier build to go back to; push the build that you want, or change the config to undo a setting")
	}

	e := c.edit(now)
	for i, s := range c.Slots {
		before, hasEarlier := c.buildBefore(s)
		if hasEarlier && s.Serving.Build == latest.Serving.Build && (alias == "" || s.Stage.Alias == alias) {
			e.restore(&e.Slots[i], Version{Build: before, Settings: s.wanted()}, reasonByHand)
			if s.Rejected != nil && e.Trials {
				// The config's settings have crashed before, so they are on trial with this build too.
				e.Slots[i].Fallbacks = []Version{{Build: before, Settings: s.Serving.Settings}}
			}
			e.passOver(&e.Slots[i], catalog, func(Deployment) bool { return true })
		}
	}
	return e.done(), nil
}

func (c Connector) buildBefore(s Slot) (Build, bool) {
	for _, past := range slices.Backward(s.Earlier) {
		if !c.isBanned(past.Build) {
			return past.Build, true
		}
	}
	return Build{}, false
}

// Allow clears the ban of the build that a user's text means, so that the connector takes it again if it is still the latest.
// With an empty text, it clears every ban and refusal, tries rejected settings again, and ends a hold by accepting what is held.
func (c Connector) Allow(text string, now time.Time) (Connector, error) {
	e := c.edit(now)
	e.Bans = nil
	for _, ban := range c.Bans {
		if text == "" || ban.Build.IsCalled(text) {
			e.note(Stage{}, ban.Build, Allowed, "")
		} else {
			e.Bans = append(e.Bans, ban)
		}
	}
	isUseful := len(e.Bans) < len(c.Bans)
	if text != "" && !isUseful {
		return c, fmt.Errorf("it bans no build that is called %q; give NAME@VERSION, or at least 6 digits of the hash", text)
	}
	for i := range e.Slots {
		s := &e.Slots[i]
		switch {
		case text != "":
		case s.Held != "":
			e.pass(s, reasonByHand)
			isUseful = true
		case s.Rejected != nil:
			e.swap(s, Version{Build: s.Serving.Build, Settings: s.wanted()})
			isUseful = true
		}
	}
	if text == "" {
		e.Refusals = nil
		isUseful = isUseful || len(c.Refusals) > 0
	}
	if !isUseful {
		return c, errors.New("it bans and refuses no build, and does not hold")
	}
	return e.done(), nil
}

// Forget returns the state of a connector that is to take whatever is deployed, as a new one does.
func Forget(now time.Time) Connector { return Connector{}.edit(now).done() }

// Adopt takes over what one worker has remembered by itself, before rollouts were the cluster's. Its slots have no aliases.
//
// If the connector has a state already, that gains the bans and the trials. The worker's builds then arrive as canaries
// that displace a lower or a banned build, so the order in which workers are upgraded does not matter.
func (s State) Adopt(name string, own Connector, modules []Module, now time.Time) {
	c, exists := s.Connectors[name]
	if !exists {
		s.Connectors[name] = own.edit(now).done()
		return
	}
	e := c.edit(now)
	for _, ban := range own.Bans {
		if !e.isBanned(ban.Build) {
			e.Bans = append(e.Bans, ban)
		}
	}
	for i := range e.Slots {
		e.resumeTrial(&e.Slots[i], own)
	}
	s.Connectors[name] = e.done()
	for _, m := range modules {
		servesThere := slices.ContainsFunc(own.Slots, func(s Slot) bool { return s.Serving.Build == m.Build })
		if !servesThere {
			continue
		}
		d := Deployment{Module: m, At: s.Catalog.after(now), Cause: Found, Only: []string{name}}
		if slices.ContainsFunc(c.Slots, func(s Slot) bool { return m.provides(s.Stage) && own.isBanned(s.Serving.Build) }) {
			d.Cause = Changed
		}
		s.Catalog[d.ID()] = d
	}
}

// resumeTrial puts a stage's first build on trial, if the worker that remembers own had it on trial.
func (e *edit) resumeTrial(s *Slot, own Connector) {
	kept, isKept := own.predecessor(s.Stage)
	isFirst := len(s.Earlier) == 0 && !s.OnTrial()
	if !e.Trials || !isKept || !isFirst || kept.Serving.Build != s.Serving.Build || len(kept.Fallbacks) == 0 {
		return
	}
	good := kept.Fallbacks[len(kept.Fallbacks)-1].Build
	if e.isBanned(good) {
		return
	}
	s.Fallbacks, s.Earlier = []Version{{Build: good, Settings: s.Serving.Settings}}, []Past{{Build: good}}
	e.Epoch++
}
