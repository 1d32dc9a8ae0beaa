// Package pipeline takes batches of records through converters, predicates,
// transforms and a mapper or a sink. It writes nothing anywhere, so a task and `ferrule try` share it.
package pipeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/lookup"
	"github.com/ferrule-connect/ferrule/host/internal/narrow"
)

// A Spec is what a connector's config asks of its pipeline.
type Spec struct {
	// In reads what comes from a topic, and Out writes the results. They differ only from topic to topic.
	In, Out    Converters
	Steps      []Step
	Predicates []*Stage // all that the config defines, in use or not
	// Connector is the stage of a connector that is a Wasm module, or nil. A sink's is the last of Steps too.
	Connector *Stage
	Lookups   lookup.Set
	// Encode has Out write each result.
	Encode bool
	// Route, if set, gives each result its topic before that.
	Route func(topic string) string
	// Decode is the parts of each result that must be there as values.
	Decode abi.Parts
	// IDHeader, if set, is the header in which the decoder identifies each record; see [Outcome].
	IDHeader string
	// Origin is the stage that records come from.
	Origin string
	Policy Policy
	// MaxResultBytes returns how much of one stage's results a task may hold before it must deliver them.
	MaxResultBytes func() int
	Log            hclog.Logger
	// Hide takes the secrets out of what a plugin logs.
	Hide func(string) string
	// MutePlugins discards what the plugins log.
	MutePlugins bool
}

// Converters are those for a record's three parts.
type Converters struct{ Key, Value, Headers convert.Config }

// Policy holds the limits of a pipeline.
type Policy struct {
	MaxRecordBytes int
	MaxDepth       int
	CallTimeout    time.Duration
	MaxCrashes     int           // see crashCounter
	RetryTimeout   time.Duration // for failures that a plugin calls temporary; negative means forever
	RetryMaxDelay  time.Duration
	// StopAtFailure says that no record after a failed one will be used, so the chain need not search them for crashes.
	StopAtFailure bool
}

// A Step is a transform or mapper, and the predicate that says which records it applies to.
type Step struct {
	Stage  *Stage
	Guard  *Stage
	Negate bool
}

// A Stage is one use of a plugin in a config.
type Stage struct {
	Role        abi.Role
	Alias       string
	Type        string
	Version     string            // that the config pins, if any
	TypeSetting string            // where the config gives Type
	Prefix      string            // of its settings in the config
	Raw         map[string]string // those settings, without the prefix
	// Fields, if set, are all that the stage may see of the value. They are not in Raw, so no rollback changes them.
	Fields *narrow.Fields
	// Variables are those that a sink or a source is to fill.
	Variables []abi.Variable
	// Surroundings are shown to a sink or a source.
	Surroundings abi.Surroundings
	// IsReserved, if set, reports whether a name under Prefix belongs to the host or the connector. Raw has no such name.
	IsReserved func(name string) bool
}

func (s *Stage) String() string {
	if s.Prefix == "" {
		return string(s.Role)
	}
	return fmt.Sprintf("%s %q", s.Role, s.Alias)
}

// Stages returns the predicates, and then the other stages in the order in which a record meets them.
func (s *Spec) Stages() []*Stage {
	stages := slices.Clone(s.Predicates)
	if s.Connector != nil && s.Connector.Role == abi.Source {
		stages = append(stages, s.Connector)
	}
	for _, step := range s.Steps {
		stages = append(stages, step.Stage)
	}
	return stages
}
