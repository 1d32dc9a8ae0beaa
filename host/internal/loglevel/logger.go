package loglevel

import (
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"
)

// A logger drops the lines that are below the current level for its name.
type logger struct {
	hclog.Logger
	levels *Levels
	name   string
	hide   func(error) error // may be nil; see [Levels.HidingLogger]
}

func (l logger) With(args ...any) hclog.Logger {
	for pair := range slices.Chunk(args, 2) {
		switch {
		case pair[0] == "connector" && len(pair) == 2:
			l.name = ofConnector(fmt.Sprint(pair[1]))
		case pair[0] == "plugin" && l.name == Root:
			l.name = Plugins
		}
	}
	l.Logger = l.Logger.With(args...)
	return l
}

func (l logger) Named(name string) hclog.Logger {
	return logger{l.Logger.Named(name), l.levels, name, l.hide}
}

func (l logger) GetLevel() hclog.Level { return l.levels.Get(l.name).level }

func (l logger) Log(level hclog.Level, msg string, args ...any) {
	if level < l.GetLevel() {
		return
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if err, ok := arg.(error); ok && l.hide != nil {
			args[i] = l.hide(err)
		}
	}
	l.Logger.Log(level, msg, args...)
}

func (l logger) Trace(msg string, args ...any) { l.Log(hclog.Trace, msg, args...) }
func (l logger) Debug(msg string, args ...any) { l.Log(hclog.Debug, msg, args...) }
func (l logger) Info(msg string, args ...any)  { l.Log(hclog.Info, msg, args...) }
func (l logger) Warn(msg string, args ...any)  { l.Log(hclog.Warn, msg, args...) }
func (l logger) Error(msg string, args ...any) { l.Log(hclog.Error, msg, args...) }

func (l logger) IsTrace() bool { return l.GetLevel() <= hclog.Trace }
func (l logger) IsDebug() bool { return l.GetLevel() <= hclog.Debug }
func (l logger) IsInfo() bool  { return l.GetLevel() <= hclog.Info }
func (l logger) IsWarn() bool  { return l.GetLevel() <= hclog.Warn }
func (l logger) IsError() bool { return l.GetLevel() <= hclog.Error }
