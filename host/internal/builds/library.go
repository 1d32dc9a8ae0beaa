package builds

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrule-connect/ferrule/host/internal/rollout"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

const (
	// maxCompiles is how many modules are compiled at once, besides the files in the folders.
	maxCompiles = 2
	// idleLimit is how long a module that no stage runs stays in memory.
	idleLimit = time.Minute
)

// A library keeps compiled modules in memory, and loads each once however many callers want it.
type library struct {
	loadedOne func()
	compiling *semaphore.Weighted
	loading   sync.WaitGroup

	mu      sync.Mutex
	ctx     context.Context   // of the loads in the background; nil while there can be none
	entries map[string]*entry // by hash
}

type entry struct {
	done   chan struct{} // closed when the load has ended; nil if it has
	module *sandbox.Module
	err    error // while it is loaded again, this is why the last attempt failed
	ended  time.Time
	used   time.Time
	holds  int
}

type loader func(context.Context) (*sandbox.Module, error)

func newLibrary(loadedOne func()) *library {
	return &library{loadedOne: loadedOne, compiling: semaphore.NewWeighted(maxCompiles), entries: map[string]*entry{}}
}

// open allows loads in the background. stop waits for them, once ctx has ended.
func (l *library) open(ctx context.Context) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ctx = ctx
	return func() {
		l.mu.Lock()
		l.ctx = nil
		l.mu.Unlock()
		l.loading.Wait()
	}
}

func (l *library) limit(ctx context.Context, compile func() error) error {
	if err := l.compiling.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.compiling.Release(1)
	return compile()
}

// begin returns an entry, and reports whether the caller is to load it. The caller holds l.mu.
func (l *library) begin(key string) (e *entry, mustLoad bool) {
	e = l.entries[key]
	mustLoad = e == nil || e.done == nil && e.err != nil && time.Since(e.ended) >= retryInterval
	if e == nil {
		e = &entry{}
		l.entries[key] = e
	}
	if mustLoad {
		e.done = make(chan struct{})
		if !rollout.IsNotReady(e.err) {
			e.err = nil
		}
	}
	e.used = time.Now()
	return e, mustLoad
}

func (l *library) load(ctx context.Context, e *entry, load loader) {
	module, err := load(ctx)
	l.mu.Lock()
	if e.module == nil {
		e.module, e.err, e.ended = module, err, time.Now()
	}
	// An interrupted load says nothing of the module, so the next caller starts again.
	if e.err != nil && ctx.Err() != nil {
		e.err, e.ended = &rollout.NotReadyError{Reason: "loading a plugin was interrupted", IsBrief: true}, time.Time{}
	}
	close(e.done)
	e.done = nil
	l.mu.Unlock()
	l.loadedOne()
}

// poll returns a module if it is loaded. Otherwise it loads it in the background, and returns pending.
func (l *library) poll(key string, pending error, load loader) (*sandbox.Module, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx := l.ctx
	if ctx == nil {
		return nil, pending
	}
	e, mustLoad := l.begin(key)
	if mustLoad {
		l.loading.Go(func() { l.load(ctx, e, load) })
	}
	if e.done != nil && e.module == nil && e.err == nil {
		return nil, pending
	}
	return e.module, e.err
}

// await returns a module, and loads it first if need be.
func (l *library) await(ctx context.Context, key string, load loader) (*sandbox.Module, error) {
	l.mu.Lock()
	e, mustLoad := l.begin(key)
	done := e.done
	l.mu.Unlock()
	if mustLoad {
		l.load(ctx, e, load)
	} else if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return e.module, e.err
}

// hold adds modules, and keeps them until release is called, even if no state names them yet.
func (l *library) hold(modules ...*sandbox.Module) (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var held []*entry
	for _, module := range modules {
		e := l.entries[module.Hash]
		if e == nil {
			e = &entry{}
			l.entries[module.Hash] = e
		}
		e.module, e.err, e.used = module, nil, time.Now()
		e.holds++
		held = append(held, e)
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, e := range held {
			e.holds--
		}
	}
}

func (l *library) held() (hashes []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for hash, e := range l.entries {
		if e.holds > 0 {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// loaded returns nil unless a module is in memory.
func (l *library) loaded(hash string) *sandbox.Module {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[hash]; e != nil {
		return e.module
	}
	return nil
}

// trim drops the modules that the state does not use, and those that are idle and can be loaded again.
func (l *library) trim(current func() rollout.State, hasCopy func(hash string) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The state is read under the lock, because a hold ends only after the state has the module.
	state := current()
	used, needed := state.Uses(), running(state)
	maps.DeleteFunc(l.entries, func(hash string, e *entry) bool {
		isIdle := !needed[hash] && time.Since(e.used) > idleLimit
		_, isStored := state.Stored(hash)
		return e.holds == 0 && e.done == nil && (!used[hash] || isIdle && (isStored || hasCopy(hash)))
	})
}
