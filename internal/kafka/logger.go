package kafka

import (
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kgo"
)

// warningInterval is how often one kind of warning is logged. In an outage, franz-go has several for each attempt and partition.
const warningInterval = 10 * time.Second

// earlyCommit starts a warning that is wrong here. A task causes it by committing its partitions' starts before it has read anything.
const earlyCommit = "received an OffsetCommitResponse after our group session has ended"

// newLogger passes franz-go's log to log. Its info, which tells of every step of
// a rebalance, goes to debug, as do warnings that repeat, and its debug to trace.
func newLogger(log hclog.Logger) kgo.Logger {
	return logger{log, new(sync.Map)}
}

type logger struct {
	log    hclog.Logger
	warned *sync.Map // when, by franz-go's message, which is a constant
}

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
		if at, ok := l.warned.Load(msg); ok && time.Since(at.(time.Time)) < warningInterval || strings.HasPrefix(msg, earlyCommit) {
			l.log.Debug(msg, keyvals...)
			return
		}
		l.warned.Store(msg, time.Now())
		l.log.Warn(msg, keyvals...)
	case kgo.LogLevelInfo:
		l.log.Debug(msg, keyvals...)
	default:
		l.log.Trace(msg, keyvals...)
	}
}
