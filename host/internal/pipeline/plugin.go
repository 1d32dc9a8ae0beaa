package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// A Plugin is the [connector.Plugin] of a chain whose connector is a Wasm module. It has an instance of its own,
// because a sink's writers call it while the chain works on the next batch. It still works after the chain is closed,
// since the build that has made a request also judges its response.
type Plugin struct {
	program *Program
	stage   *Stage
	traits  abi.Traits
	stats   *metrics.Task // nil outside a task
	trial   *Trial        // nil unless the chain was put on trial

	mu       sync.Mutex
	guest    *guest
	isClosed bool
}

// newPlugin returns nil unless the connector is a module. Call it once the chain's guests have started.
func (c *Chain) newPlugin() *Plugin {
	stage := c.program.Spec.Connector
	if stage == nil {
		return nil
	}
	g := c.guestOf(stage)
	if stage.Role == abi.Source && len(g.stages) == 1 {
		g.stop() // A source is no step of the chain.
	}
	own := &guest{program: c.program, module: g.module, stages: []*Stage{stage}, configured: map[*Stage]sandbox.Stage{}}
	return &Plugin{program: c.program, stage: stage, traits: g.configured[stage].Traits, stats: c.stats, guest: own}
}

// Plugin implements [Processor].
func (c *Chain) Plugin() (*Plugin, error) {
	if c.trial.Verdict() != nil {
		return c.plugin, ErrHeld
	}
	return c.plugin, nil
}

// Build returns the hash of the plugin's module.
func (p *Plugin) Build() string { return p.guest.module.Hash }

// Traits implements [connector.Plugin].
func (p *Plugin) Traits() abi.Traits { return p.traits }

// Judge implements [connector.Plugin].
func (p *Plugin) Judge(ctx context.Context, response *abi.Response, judgements []abi.Judgement) error {
	err := p.call(ctx, "judged a response", func(in *sandbox.Instance, handle uint32) error {
		return in.Judge(ctx, handle, response, judgements)
	})
	if err == nil {
		p.trial.count(p.stage, int64(len(judgements)))
	}
	return err
}

// Next implements [connector.Plugin].
func (p *Plugin) Next(ctx context.Context, offset abi.Value) (poll abi.Poll, _ error) {
	err := p.call(ctx, "chose the next request", func(in *sandbox.Instance, handle uint32) (err error) {
		poll, err = in.Next(ctx, handle, offset)
		return err
	})
	return poll, err
}

// Parse implements [connector.Plugin].
func (p *Plugin) Parse(ctx context.Context, offset abi.Value, response *abi.Response) (page abi.Page, _ error) {
	err := p.call(ctx, "parsed a response", func(in *sandbox.Instance, handle uint32) (err error) {
		page, err = in.Parse(ctx, handle, offset, response)
		return err
	})
	if err == nil {
		p.trial.count(p.stage, int64(len(page.Entries)))
	}
	return page, err
}

// An exchange is one call into a connector's stage.
type exchange func(in *sandbox.Instance, handle uint32) error

// call makes an exchange. No record is to blame for a crash here, so that ends the trial, or else fails the task.
func (p *Plugin) call(ctx context.Context, doing string, f exchange) error {
	err := p.attempt(ctx, f)
	if err == nil {
		return nil
	}
	err = fmt.Errorf("plugin %v, as it %s: %w", p.guest.module, doing, err)
	if !isCrash(err) {
		return err
	}
	if p.trial.Verdict() != nil {
		return ErrHeld
	}
	replay := func(other *Chain) (survives bool) { return other.plugin.attempt(ctx, f) == nil }
	if held := p.trial.judge(ctx, p.program, p.stage, replay, err); held != nil {
		return held
	}
	return fmt.Errorf("%w; fix or replace it", err)
}

// attempt makes an exchange. If an instance that has been used is lost, it tries again with a fresh one.
func (p *Plugin) attempt(ctx context.Context, f exchange) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.guest
	if p.isClosed {
		defer g.stop()
	}
	for {
		if err := g.start(ctx); err != nil {
			return err
		}
		isFresh, began := !g.used, time.Now()
		g.used = true
		err := f(g.instance, g.configured[p.stage].Handle)
		isLost := isCrash(err) || errors.Is(err, memory.ErrExhausted)
		if p.stats != nil {
			p.stats.Called(g.module.Manifest.Name, time.Since(began), g.instance.MemoryBytes(), isLost)
		}
		if isLost || ctx.Err() != nil {
			g.stop()
		}
		if !isLost || isFresh {
			return err
		}
	}
}

func (p *Plugin) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isClosed = true
	p.guest.stop()
}
