package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// maxSlots is twice the most stages that a config can have. See [Connector.Configure] for why there can be more slots than stages.
const maxSlots = 1026

// ErrMissing is wrapped in the error for a stage that no build can serve. One that arrives later may.
var ErrMissing = errors.New("no plugin provides")

// A Config is what one revision of a connector's config asks for.
type Config struct {
	Connector string
	Revision  string
	Trials    bool
	Stages    []Request
}

// A Request is a stage, with its settings as the config gives them.
type Request struct {
	Stage    Stage
	Settings map[string]string
}

func (c Config) has(stage Stage) bool {
	return slices.ContainsFunc(c.Stages, func(r Request) bool { return r.Stage.Role == stage.Role && r.Stage.Alias == stage.Alias })
}

// follows reports whether the slots are up to date with a config.
func (c Connector) follows(config Config) bool {
	isUnknown := func(r Request) bool { return c.index(r.Stage) < 0 }
	return c.Revision == config.Revision && c.Generation > 0 && !slices.ContainsFunc(config.Stages, isUnknown)
}

// CanServe returns an error if [Connector.Configure] would find no build for a stage.
func (c Connector) CanServe(catalog Catalog, connector string, stage Stage) error {
	_, _, err := c.buildFor(catalog, connector, stage)
	return err
}

// Knows reports whether a stage has a slot, or can take one over with the build that is in it.
func (c Connector) Knows(stage Stage) bool {
	before, found := c.predecessor(stage)
	return found && before.Stage.Pin == stage.Pin
}

// predecessor returns the slot that a stage goes on from. That is its own, or else one of the same type,
// so that a stage which is renamed or repeated cannot get a lower build than the connector runs.
func (c Connector) predecessor(stage Stage) (Slot, bool) {
	for _, matches := range []func(Stage) bool{
		stage.is,
		func(s Stage) bool { return s.hasTypeOf(stage) && s.Alias == stage.Alias },
		func(s Stage) bool { return s.hasTypeOf(stage) && s.Pin == stage.Pin },
		func(s Stage) bool { return s.hasTypeOf(stage) && s.Alias == "" },
	} {
		if i := slices.IndexFunc(c.Slots, func(s Slot) bool { return matches(s.Stage) }); i >= 0 {
			return c.Slots[i], true
		}
	}
	return Slot{}, false
}

// buildFor returns the build that a stage is to run when a config is applied, and the time of its deployment if it is newly chosen.
func (c Connector) buildFor(catalog Catalog, connector string, stage Stage) (Build, time.Time, error) {
	before, known := c.predecessor(stage)
	if known && before.Stage.Pin == stage.Pin {
		return before.Serving.Build, time.Time{}, nil
	}
	stage.BundledType = cmp.Or(stage.BundledType, before.Stage.BundledType)
	d, found := catalog.choose(connector, stage, Build{}, func(d Deployment) bool { return !c.isBanned(d.Build) })
	serving := before.Serving.Build
	if found && stage.Pin == "" && compareVersions(d.Build, serving) < 0 && !catalog.Has(serving) {
		found = false // Removing a pin is no reason to fall back from a build whose file is gone.
	}
	switch {
	case found:
		return d.Build, d.At, d.tie(stage)
	case known && (stage.Pin == "" || stage.Pin == serving.Version || serving == Bundled):
		// A config from Kafka Connect pins the version of Kafka, which the bundled plugins do not share.
		return serving, time.Time{}, nil
	}
	if d, found := catalog.choose(connector, stage, Build{}, func(Deployment) bool { return true }); found {
		ban, _ := c.ban(d.Build)
		return Build{}, time.Time{}, fmt.Errorf("%v was rolled back (%s); deploy another build, or clear the ban with `ferrule plugin allow`", d.Build, ban.Reason)
	}
	if !known && stage.BundledType != "" {
		return Bundled, time.Time{}, nil
	}
	return Build{}, time.Time{}, fmt.Errorf("%w the %s %s", ErrMissing, stage.Role, stage.Type)
}

// Configure gives each of a config's stages a slot. It swaps in changed settings and pins, but takes no other new build.
//
// Providers and plugin.aliases can give one revision other stages on another worker. So a slot is removed only
// when the revision changes, and the workers do not undo each other's changes.
func (c Connector) Configure(catalog Catalog, config Config, now time.Time) (Connector, error) {
	if c.follows(config) {
		return c, nil
	}
	e := c.edit(now)
	e.Revision, e.Trials = config.Revision, config.Trials
	isSameRevision := c.Revision == config.Revision
	if !isSameRevision {
		e.Slots, e.Refusals = nil, nil
		e.Epoch++
		for _, s := range c.Slots {
			if s.Stage.Alias != "" && !config.has(s.Stage) {
				e.note(s.Stage, s.Serving.Build, Removed, "")
			}
		}
	}
	for _, request := range config.Stages {
		if isSameRevision && c.index(request.Stage) >= 0 {
			continue
		}
		build, at, err := c.buildFor(catalog, config.Connector, request.Stage)
		if err != nil {
			return c, err
		}
		s := e.configure(c, config, request, build)
		if !at.IsZero() {
			s.Since, s.PassedOver = at, nil
		}
		e.Slots = append(e.Slots, s)
	}
	e.Slots = e.Slots[max(0, len(e.Slots)-maxSlots):]
	return e.done(), nil
}

// configure returns the slot of a stage that is to run a build. old is the connector before the edit.
func (e *edit) configure(old Connector, config Config, request Request, build Build) Slot {
	stage := request.Stage
	s, known := old.predecessor(stage)
	stage.BundledType = cmp.Or(stage.BundledType, s.Stage.BundledType)
	isRepeated := known && s.Stage.Alias != stage.Alias && config.has(s.Stage)
	if !known || isRepeated {
		hasStarted := old.Revision != "" || len(old.Slots) > 0
		e.note(stage, build, Started, "")
		return Slot{
			Stage: stage, Serving: Version{Build: build, Settings: request.Settings}, IsNew: hasStarted && e.Trials,
			Swapped: e.now, Since: s.Since, PassedOver: s.PassedOver,
		}
	}

	if s.Stage.Alias != stage.Alias {
		e.note(stage, s.Serving.Build, Started, "")
	}
	// A new config is worth another try. If the stage still crashes, the connector holds again.
	s.Stage, s.Held = stage, ""
	if old.Revision == "" {
		s.assume(request.Settings)
	}
	if !e.Trials {
		s.Fallbacks, s.IsNew = nil, false
	}
	if build != s.Serving.Build || !maps.Equal(request.Settings, s.wanted()) {
		e.swap(&s, Version{Build: build, Settings: request.Settings})
	}
	return s
}
