// Package loglevel gives the parts of a worker's log levels of their own, which can change while it runs.
package loglevel

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

// The loggers. Each connector has one too, named by ofConnector.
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

// IsLevel reports whether Connect has a level of that name, in upper case.
func IsLevel(name string) bool { return byName[name] != hclog.NoLevel }

// A Setting is a logger's level.
type Setting struct {
	Level    string
	Modified time.Time // zero while it is the one that the worker started with
	level    hclog.Level
}

// Levels is safe for concurrent use.
type Levels struct {
	base     hclog.Logger
	changing sync.Mutex
	settings atomic.Pointer[map[string]Setting] // replaced whole, as every line reads it
}

// New starts at the level of base, and from then on keeps that at the lowest that any logger has.
func New(base hclog.Logger) *Levels {
	l, level := &Levels{base: base}, base.GetLevel()
	if level == hclog.NoLevel {
		level = hclog.Off
	}
	l.settings.Store(&map[string]Setting{Root: {Level: strings.ToUpper(level.String()), level: level}})
	return l
}

// Logger returns the root. What is made from it with the key connector or plugin, or with Named, is that other logger.
func (l *Levels) Logger() hclog.Logger { return logger{l.base, l, Root} }

// Get returns a logger's own setting, or else the one that it inherits.
func (l *Levels) Get(name string) Setting {
	settings := *l.settings.Load()
	s, ok := settings[name]
	if !ok && isUnder(name, Connectors) {
		s, ok = settings[Connectors]
	}
	if !ok {
		s = settings[Root]
	}
	return s
}

func isUnder(name, parent string) bool {
	return name == parent || parent == Root || parent == Connectors && strings.HasPrefix(name, Connectors+".")
}

// Names returns the loggers that there are with these connectors, and any other that has been given a level.
func (l *Levels) Names(connectors []string) []string {
	names := slices.AppendSeq([]string{Connectors, Plugins, REST}, maps.Keys(*l.settings.Load()))
	for _, c := range connectors {
		names = append(names, ofConnector(c))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Set gives a level to a logger and those under it. Any name will do, as in Connect, whose tools set Java's.
func (l *Levels) Set(name, level string) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	next := maps.Clone(*l.settings.Load())
	maps.DeleteFunc(next, func(other string, _ Setting) bool { return isUnder(other, name) })
	switch {
	case !IsLevel(level):
		return errors.New("there is no such level")
	case len(name) > maxNameLength:
		return errors.New("no logger has so long a name")
	case len(next) >= maxSettings:
		return errors.New("too many loggers have a level of their own; setting that of root forgets them")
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
