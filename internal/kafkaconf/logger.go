package kafkaconf

import (
	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Logger passes franz-go's log to log. Its info, which tells of every step of
// a rebalance, goes to debug, and its debug to trace.
func Logger(log hclog.Logger) kgo.Logger {
	return logger{log}
}

type logger struct{ log hclog.Logger }

func (l logger) Level() kgo.LogLevel {
	switch {
	case l.log.IsTrace():
		return kgo.LogLevelDebug
	case l.log.IsDebug():
		return kgo.LogLevelInfo
	default:
		return kgo.LogLevelWarn
	}
}

func (l logger) Log(level kgo.LogLevel, msg string, keyvals ...any) {
	switch level {
	case kgo.LogLevelError:
		l.log.Error(msg, keyvals...)
	case kgo.LogLevelWarn:
		l.log.Warn(msg, keyvals...)
	case kgo.LogLevelInfo:
		l.log.Debug(msg, keyvals...)
	default:
		l.log.Trace(msg, keyvals...)
	}
}
