package supervisor

import (
	"errors"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/config"
)

// hide returns err itself, unless its text holds a secret of the connector. Either may be nil.
func hide(c *config.Connector, err error) error {
	if c != nil && err != nil {
		if text := c.Hide(err.Error()); text != err.Error() {
			return errors.New(text)
		}
	}
	return err
}

func (s *supervisor) hidden(err error) error { return hide(s.connector, err) }

// A hidingLog passes each error through hide. Tasks and their clients log what servers answer, which may quote a secret.
type hidingLog struct {
	hclog.Logger
	hide func(error) error
}

func (l hidingLog) With(args ...any) hclog.Logger { return hidingLog{l.Logger.With(args...), l.hide} }

func (l hidingLog) Log(level hclog.Level, msg string, args ...any) {
	if level < l.GetLevel() {
		return
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if err, ok := arg.(error); ok {
			args[i] = l.hide(err)
		}
	}
	l.Logger.Log(level, msg, args...)
}

func (l hidingLog) Trace(msg string, args ...any) { l.Log(hclog.Trace, msg, args...) }
func (l hidingLog) Debug(msg string, args ...any) { l.Log(hclog.Debug, msg, args...) }
func (l hidingLog) Info(msg string, args ...any)  { l.Log(hclog.Info, msg, args...) }
func (l hidingLog) Warn(msg string, args ...any)  { l.Log(hclog.Warn, msg, args...) }
func (l hidingLog) Error(msg string, args ...any) { l.Log(hclog.Error, msg, args...) }
