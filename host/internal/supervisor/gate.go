package supervisor

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

// swapGrace is how long tasks may go on with a program after the worker has learnt that the cluster names another.
// The swap is normally over long before that, and the flow has no gap.
const swapGrace = time.Second

// A gate stops the chains of one program from taking more records. It never opens again. Any goroutine may use it.
type gate struct {
	epoch  int64 // of the rollout that the program follows
	closes atomic.Pointer[time.Time]
	// hasNewStages reports whether the config has other stages by now. It is nil for a gate that no task is behind.
	hasNewStages func() bool
}

// newGate returns an open gate for a program that follows the current order.
// It reads the config itself, because the supervisor may be busy when the worker learns of a change.
func (s *supervisor) newGate(epoch int64) *gate {
	followed := s.order
	hasNewStages := func() bool {
		d, exists := s.set.Cluster.Definition(s.name)
		return exists && d.Revision != followed.Revision && config.DifferOnlyInStages(d.Config, followed.Config)
	}
	return &gate{epoch: epoch, hasNewStages: hasNewStages}
}

func (g *gate) close() { g.closes.Store(new(time.Time)) }

// noteEpoch makes the gate close soon if the rollout has moved on. That holds even if the supervisor is busy.
func (g *gate) noteEpoch(epoch int64) {
	if g != nil && epoch > g.epoch {
		g.closes.CompareAndSwap(nil, new(time.Now().Add(swapGrace)))
	}
}

func (g *gate) isClosing() bool { return g.closes.Load() != nil }

func (g *gate) isClosed() bool {
	if closes := g.closes.Load(); closes != nil && time.Now().After(*closes) {
		return true
	}
	return g.hasNewStages != nil && g.hasNewStages()
}

// gated is a chain behind a gate.
type gated struct {
	chain *pipeline.Chain
	gate  *gate
}

func (g gated) Restart() { g.chain.Restart() }
func (g gated) Close()   { g.chain.Close() }

func (g gated) Process(ctx context.Context, batch []pipeline.Item, emit pipeline.Emit) error {
	if g.gate.isClosed() {
		return pipeline.ErrHeld
	}
	return g.chain.Process(ctx, batch, emit)
}

func (g gated) Plugin() (*pipeline.Plugin, error) {
	plugin, err := g.chain.Plugin()
	if g.gate.isClosed() {
		err = pipeline.ErrHeld
	}
	return plugin, err
}
