// Package loglevel gives each part of a worker its own log level, which can change while the worker runs.
package loglevel

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

// These are the loggers' names. Each connector also has a logger, named by ofConnector.
const (
	Root       = "root"
	Connectors = "connectors"
	Plugins    = "plugins" // what plugins log themselves
	REST       = "rest"
)

const (
	maxSettings   = 4096
	maxNameLength = 512
)

// ofConnector returns the name of a connector's logger.
func ofConnector(name string) string { return Connectors + "." + name }

// byName holds Kafka Connect's names for levels. Nothing is logged as FATAL.
var byName = map[string]hclog.Level{
	"ALL": hclog.Trace, "TRACE": hclog.Trace, "DEBUG": hclog.Debug, "INFO": hclog.Info, "WARN": hclog.Warn, "ERROR": hclog.Error, "FATAL": hclog.Off, "OFF": hclog.Off,
}

// IsLevel reports whether name, which must be in upper case, is one of Connect's levels.
func IsLevel(name string) bool { return byName[name] != hclog.NoLevel }

// A Setting is a logger's level.
type Setting struct {
	Level    string
	Modified time.Time // zero if the level has not changed since the worker started
	level    hclog.Level
}

// Levels holds the level of each logger. It is safe for concurrent use.
type Levels struct {
	base     hclog.Logger
	changing sync.Mutex
	settings atomic.Pointer[map[string]Setting] // copied on write, because every log line reads it
}

// New gives the root logger the level of base. From then on, base is kept at the lowest level of any logger.
func New(base hclog.Logger) *Levels {
	l := &Levels{base: base}
	level := cmp.Or(base.GetLevel(), hclog.Off) // The null logger has no level.
	l.settings.Store(&map[string]Setting{Root: {Level: strings.ToUpper(level.String()), level: level}})
	return l
}

// Logger returns the root logger. Calling Named on it, or With with the key "connector" or "plugin", selects another logger.
func (l *Levels) Logger() hclog.Logger { return l.HidingLogger(nil) }

// HidingLogger is [Levels.Logger] for lines whose errors may quote a secret, as a server's answer may. Each error goes through hide.
func (l *Levels) HidingLogger(hide func(error) error) hclog.Logger {
	return logger{l.base, l, Root, hide}
}

// Get returns a logger's own setting, or else the one that it inherits.
func (l *Levels) Get(name string) Setting {
	settings := *l.settings.Load()
	if s, ok := settings[name]; ok {
		return s
	}
	if s, ok := settings[Connectors]; ok && isUnder(name, Connectors) {
		return s
	}
	return settings[Root]
}

func isUnder(name, parent string) bool {
	return name == parent || parent == Root || parent == Connectors && strings.HasPrefix(name, Connectors+".")
}

// Names returns the fixed loggers, the loggers of these connectors, and any other logger that has been given a level.
func (l *Levels) Names(connectors []string) []string {
	names := slices.AppendSeq([]string{Connectors, Plugins, REST}, maps.Keys(*l.settings.Load()))
	for _, c := range connectors {
		names = append(names, ofConnector(c))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Set gives a level to a logger and to those under it. As in Connect, any name is accepted, because tools send Java class names.
func (l *Levels) Set(name, level string) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	next := maps.Clone(*l.settings.Load())
	maps.DeleteFunc(next, func(other string, _ Setting) bool { return isUnder(other, name) })
	switch {
	case !IsLevel(level):
		return errors.New("there is no such level")
	case len(name) > maxNameLength:
		return errors.New("the logger's name is too long")
	case len(next) >= maxSettings:
		return errors.New("too many loggers have a level of their own; set the level of root to clear them")
	}
	next[name] = Setting{level, time.Now(), byName[level]}
	lowest := hclog.Off
	for _, s := range next {
		lowest = min(lowest, s.level)
	}
	l.settings.Store(&next)
	l.base.SetLevel(lowest)
	return nil
}
