package sandbox

import (
	"bytes"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"
)

const (
	maxLogLine     = 4 << 10
	maxOutput      = 8 << 10 // of standard output or error, in one call
	linesPerSecond = 20
	linesAtOnce    = 200

	levelDebug, levelInfo, levelWarn, levelError = 0, 1, 2, 3
)

var levels = [...]hclog.Level{hclog.Debug, hclog.Info, hclog.Warn, hclog.Error}

// A guestLog passes on what a module's instances log, at a bounded rate.
type guestLog struct {
	log     hclog.Logger
	name    string // of the plugin, once that is known
	limiter *rate.Limiter
	skipped atomic.Int64
}

func newGuestLog(log hclog.Logger, source string) *guestLog {
	return &guestLog{log: log.With("file", source), limiter: rate.NewLimiter(linesPerSecond, linesAtOnce)}
}

func (g *guestLog) named(name string) *guestLog {
	return &guestLog{log: g.log, name: name, limiter: g.limiter}
}

func (in *Instance) log(guestLevel uint32, text []byte) {
	g, level := in.of.log, levels[min(guestLevel, uint32(len(levels)-1))]
	if in.Muted || level < g.log.GetLevel() {
		return
	}
	if !g.limiter.Allow() {
		g.skipped.Add(1)
		return
	}
	said := printable(text)
	if in.Hide != nil {
		said = in.Hide(said)
	}
	// The text is a field, which hclog quotes, so it cannot be mistaken for one of the host's lines.
	args := []any{"plugin", g.name, "text", said}
	if n := g.skipped.Swap(0); n > 0 {
		args = append(args, "lines_skipped", n)
	}
	g.log.Log(level, "plugin says", args...)
}

func printable(text []byte) string {
	return strings.ToValidUTF8(string(bytes.TrimSpace(text[:min(len(text), maxLogLine)])), "\uFFFD")
}

// An output keeps the start of what a guest prints during one call.
type output []byte

func (o *output) Write(p []byte) (int, error) {
	*o = append(*o, p[:min(len(p), maxOutput-len(*o))]...)
	return len(p), nil
}

func (o *output) flush(of *Instance, level uint32) {
	for line := range bytes.Lines(*o) {
		of.log(level, line)
	}
	*o = (*o)[:0]
}
