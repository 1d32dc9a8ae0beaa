package rollout

import (
	"slices"
	"time"
)

const (
	// maxEarlier is how many builds a stage can be rolled back through by hand.
	maxEarlier = 3
	maxBans    = 100
)

// A Connector is the state of one connector's stages. The zero value is a connector that has never started.
type Connector struct {
	// Created tells the connector from an earlier one of its name.
	Created time.Time `json:"created"`
	// Generation grows with each change, and Epoch with each change that the tasks must follow.
	Generation int64 `json:"generation"`
	Epoch      int64 `json:"epoch"`
	// Revision is that of the config that the slots follow. It is empty if their settings are not known.
	Revision string `json:"revision,omitempty"`
	// Trials says whether changes go on trial.
	Trials   bool      `json:"trials,omitempty"`
	Slots    []Slot    `json:"slots,omitempty"`
	Bans     []Ban     `json:"bans,omitempty"`
	Refusals []Refusal `json:"refusals,omitempty"`
	Events   []Event   `json:"events,omitempty"` // the latest, oldest first
}

// A Slot is the state of one stage.
type Slot struct {
	Stage   Stage   `json:"stage"`
	Serving Version `json:"serving"`
	// Fallbacks are what a crash on trial can go back to: the version before Serving, and the last good one if that is another.
	Fallbacks []Version `json:"fallbacks,omitempty"`
	// IsNew says that the stage was added to a connector that had started, and is on trial with no good version.
	IsNew bool `json:"isNew,omitempty"`
	// Held is the crash for which the connector waits, if it does.
	Held string `json:"held,omitempty"`
	// Rejected is set while the stage runs with earlier settings than the config's.
	Rejected *Rejection `json:"rejected,omitempty"`
	// Swapped is when the serving build took over, and Earlier lists those that it followed, oldest first.
	Swapped time.Time `json:"swapped,omitzero"`
	Earlier []Past    `json:"earlier,omitempty"`
	// Since is the time of the last deployment that the stage took. It takes none that is older.
	Since time.Time `json:"since,omitzero"`
	// PassedOver lists the times of later deployments that it does not take either. A rollback must not let those in.
	PassedOver []time.Time `json:"passedOver,omitempty"`
}

// A Rejection is the config's settings for a stage, which have failed their trial.
type Rejection struct {
	Settings map[string]string `json:"settings,omitempty"`
	Reason   string            `json:"reason"`
}

// A Past is a build that has served a stage.
type Past struct {
	Build   Build     `json:"build"`
	Swapped time.Time `json:"swapped,omitzero"`
}

// A Ban keeps a connector from taking a build that was rolled back.
type Ban struct {
	Build  Build  `json:"build"`
	Reason string `json:"reason"`
}

// A Refusal keeps a connector from trying a deployment again, until its config changes.
type Refusal struct {
	At     time.Time `json:"at"` // the deployment's
	Build  Build     `json:"build"`
	Reason string    `json:"reason"`
}

// OnTrial reports whether a crash of the stage changes what serves.
func (s Slot) OnTrial() bool { return s.IsNew || len(s.Fallbacks) > 0 }

// mayTake reports whether a deployment is news to the stage.
func (s Slot) mayTake(d Deployment) bool {
	return !d.At.Before(s.Since) && !slices.ContainsFunc(s.PassedOver, d.At.Equal)
}

// wanted returns the settings that the config has for the stage.
func (s Slot) wanted() map[string]string {
	if s.Rejected != nil {
		return s.Rejected.Settings
	}
	return s.Serving.Settings
}

// Slot returns a stage's slot.
func (c Connector) Slot(stage Stage) (Slot, bool) {
	i := c.index(stage)
	if i < 0 {
		return Slot{}, false
	}
	return c.Slots[i], true
}

func (c Connector) index(stage Stage) int {
	return slices.IndexFunc(c.Slots, func(s Slot) bool { return s.Stage.is(stage) })
}

// Is reports whether other is the same state, with no change in between.
func (c Connector) Is(other Connector) bool {
	return c.Generation == other.Generation && c.Created.Equal(other.Created)
}

// Held returns the crash for which the connector waits, or "" if it does not.
func (c Connector) Held() string {
	for _, s := range c.Slots {
		if s.Held != "" {
			return s.Held
		}
	}
	return ""
}

// Builds returns the builds that the stages run or may go back to, apart from the bundled ones. Some may be repeated.
func (c Connector) Builds() (builds []Build) {
	for _, s := range c.Slots {
		builds = append(builds, s.Serving.Build)
		for _, fallback := range s.Fallbacks {
			builds = append(builds, fallback.Build)
		}
		for _, past := range s.Earlier {
			builds = append(builds, past.Build)
		}
	}
	return slices.DeleteFunc(builds, func(b Build) bool { return b == Bundled })
}

// WithoutSettings returns the state for a place that must hold no secret. The next config supplies the settings again.
func (c Connector) WithoutSettings() Connector {
	c.Revision, c.Refusals = "", nil
	c.Slots = slices.Clone(c.Slots)
	for i := range c.Slots {
		c.Slots[i].assume(nil)
	}
	return c
}

// WithoutHistory returns the state with no event, and with no text of a crash, which may quote a record.
func (c Connector) WithoutHistory() Connector {
	const unknown = "the reason was lost with state.dir"
	c.Events = nil
	c.Bans, c.Slots = slices.Clone(c.Bans), slices.Clone(c.Slots)
	for i := range c.Bans {
		c.Bans[i].Reason = unknown
	}
	for i := range c.Slots {
		c.Slots[i].Held = ""
	}
	return c
}

// assume gives every version the same settings. What remains of a trial is the change of build.
func (s *Slot) assume(settings map[string]string) {
	s.Serving.Settings, s.Rejected = settings, nil
	var fallbacks []Version
	for _, fallback := range s.Fallbacks {
		if fallback.Build != s.Serving.Build {
			fallbacks = append(fallbacks, Version{Build: fallback.Build, Settings: settings})
		}
	}
	s.Fallbacks = slices.CompactFunc(fallbacks, Version.Equal)
}

func (c Connector) ban(build Build) (Ban, bool) {
	i := slices.IndexFunc(c.Bans, func(b Ban) bool { return b.Build.Hash == build.Hash })
	if i < 0 {
		return Ban{}, false
	}
	return c.Bans[i], true
}

func (c Connector) isBanned(build Build) bool {
	_, banned := c.ban(build)
	return banned
}

func (c Connector) refusal(d Deployment) (Refusal, bool) {
	i := slices.IndexFunc(c.Refusals, func(r Refusal) bool { return r.At.Equal(d.At) && r.Build == d.Build })
	if i < 0 {
		return Refusal{}, false
	}
	return c.Refusals[i], true
}
