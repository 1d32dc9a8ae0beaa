package kafka

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A value is a setting's trimmed text, and its key as the user wrote it.
type value struct {
	key, text string
}

// values holds settings by Kafka's name for them, which has no prefix.
type values map[string]value

func under(prefix string, props map[string]string) values {
	vs := values{}
	for key, text := range props {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			vs[name] = value{key: key, text: strings.TrimSpace(text)}
		}
	}
	return vs
}

// A reader gives typed access to one client's settings and collects their
// problems. Every name that it is asked for counts as known, so code must ask
// for its settings whatever the values of the others.
type reader struct {
	values   values
	asked    []string
	problems settings.Problems

	// loginMayFollow holds while a worker's file is checked alone: it may
	// leave the SASL mechanism and credentials to each connector.
	loginMayFollow bool
	// ofWorker says that the values are the worker's, but for the overrides. A connector's may name only tokenFiles.
	ofWorker   bool
	tokenFiles []string
	// otherBrokers and otherTokenServer say that the overrides name addresses which the worker's file does not.
	otherBrokers, otherTokenServer bool
}

func (r *reader) key(name string) string {
	return cmp.Or(r.values[name].key, name)
}

func (r *reader) errorf(name, format string, args ...any) {
	r.problems.Errorf(r.key(name), format, args...)
}

func (r *reader) warnf(name, format string, args ...any) {
	r.problems.Warnf(r.key(name), format, args...)
}

// text returns "" for a setting that is not there. An empty one means the same.
func (r *reader) text(name string) string {
	r.asked = append(r.asked, name)
	return r.values[name].text
}

func (r *reader) list(name string) []string {
	return strings.Fields(strings.ReplaceAll(r.text(name), ",", " "))
}

// choice returns the one of the choices that is set, in whatever case. The first is the default.
func (r *reader) choice(name string, choices ...string) string {
	text := cmp.Or(r.text(name), choices[0])
	for _, c := range choices {
		if strings.EqualFold(c, text) {
			return c
		}
	}
	r.errorf(name, "%q is not one of %s", text, strings.Join(choices, ", "))
	return choices[0]
}

func (r *reader) boolean(name string, fallback bool) bool {
	return r.choice(name, strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}

// number returns a setting that may not be negative. Kafka allows a wider
// range than franz-go does, so a value outside [lo, hi] is moved into it.
func (r *reader) number(name string, fallback, lo, hi int32) int32 {
	text := r.text(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		r.errorf(name, "%q is not a whole number, zero or more", text)
		return fallback
	}
	used := min(max(n, int64(lo)), int64(hi))
	if used != n {
		r.warnf(name, "must be from %d to %d here; using %d", lo, hi, used)
	}
	return int32(used)
}

func (r *reader) millis(name string, fallback, lo, hi int32) time.Duration {
	return time.Duration(r.number(name, fallback, lo, hi)) * time.Millisecond
}

// warnOfRest warns of each setting that has no effect, or that nothing asked for.
func (r *reader) warnOfRest(noEffect []string) {
	known := slices.Concat(r.asked, securityNames, noEffect)
	for _, name := range slices.Sorted(maps.Keys(r.values)) {
		key := r.key(name)
		switch {
		case slices.Contains(noEffect, name):
			r.problems.Warnf(key, "has no effect in Ferrule")
		case slices.Contains(known, name):
		case settings.Suggest(name, known) == "": // with their shared prefix, any two names would look near
			r.problems.Unknown(key, nil)
		default:
			r.problems.Unknown(key, prefixed(strings.TrimSuffix(key, name), known...))
		}
	}
}
