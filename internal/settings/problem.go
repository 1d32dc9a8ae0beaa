// Package settings turns a config's text into typed settings, and collects
// everything that is wrong with it, so that one pass reports every problem.
package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Problem is something wrong with one setting. Its message never holds a secret.
type Problem struct {
	Setting string
	Message string
	Warning bool // the config can still run
}

func (p Problem) Error() string {
	if p.Setting == "" {
		return p.Message
	}
	return p.Setting + ": " + p.Message
}

// Problems is what a check of a config found, in the order in which it found them.
type Problems []Problem

// Errorf adds a problem that stops the config from running.
func (ps *Problems) Errorf(setting, format string, args ...any) {
	ps.Add(Problem{Setting: setting, Message: fmt.Sprintf(format, args...)})
}

// Warnf adds a problem that the config can run with.
func (ps *Problems) Warnf(setting, format string, args ...any) {
	ps.Add(Problem{Setting: setting, Message: fmt.Sprintf(format, args...), Warning: true})
}

// maxProblems limits the list, because removing duplicates takes time that is quadratic in its length.
const maxProblems = 1000

// Add adds the problems that are not in the list yet. A full list takes only an error, and only if it has none so far.
func (ps *Problems) Add(more ...Problem) {
	for _, p := range more {
		if len(*ps) >= maxProblems && (p.Warning || ps.hasError()) {
			continue
		}
		if !slices.Contains(*ps, p) {
			*ps = append(*ps, p)
		}
	}
}

func (ps *Problems) hasError() bool {
	return slices.ContainsFunc(*ps, func(p Problem) bool { return !p.Warning })
}

// Unknown warns of a setting that nothing reads, and names the nearest of the known ones.
func (ps *Problems) Unknown(setting string, known []string) {
	if len(*ps) < maxProblems {
		ps.Warnf(setting, "unknown setting, ignored%s", Suggest(setting, known))
	}
}

// Under returns the problems with prefix put before each setting's name.
func (ps *Problems) Under(prefix string) Problems {
	out := slices.Clone(*ps)
	for i := range out {
		out[i].Setting = strings.TrimSuffix(prefix+out[i].Setting, ".")
	}
	return out
}

// Err joins the problems that are not warnings. It is nil when there are none.
func (ps *Problems) Err() error {
	var errs []error
	for _, p := range *ps {
		if !p.Warning {
			errs = append(errs, p)
		}
	}
	return errors.Join(errs...)
}

// FromError returns the problems that err joins; see [abi.SettingErrors].
func FromError(err error) Problems {
	var problems Problems
	for _, e := range abi.SettingErrors(err) {
		problems.Errorf(e.Setting, "%s", e.Message)
	}
	return problems
}

// Hand is the reverse of [FromError], for a connector that has read the settings under prefix itself. It passes each
// warning to warn, and returns the errors joined.
func (ps *Problems) Hand(prefix string, warn func(setting, message string)) error {
	var errs []error
	for _, p := range ps.Under(prefix) {
		if p.Warning {
			warn(p.Setting, p.Message)
		} else {
			errs = append(errs, &abi.SettingError{Setting: p.Setting, Message: p.Message})
		}
	}
	return errors.Join(errs...)
}

// Suggest returns "; did you mean X?" for the known name that is nearest to
// name, or an empty string when none is close enough to be a likely typo.
func Suggest(name string, known []string) string {
	best, bestDistance := "", max(3, len(name)/2)
	for _, k := range slices.Sorted(slices.Values(known)) {
		if len(name)-len(k) >= bestDistance { // The name is too long to be close, and the distance would be slow to compute.
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(k)); d < bestDistance {
			best, bestDistance = k, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %s?", best)
}
