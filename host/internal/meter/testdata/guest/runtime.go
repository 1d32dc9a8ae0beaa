//go:build wasip1

package main

import (
	"runtime"
	"sync"
	"time"
)

// descend keeps pointers into its frame across calls that move the stack.
//
//go:noinline
func descend(depth uint32, outer *uint64, bottom func()) uint64 {
	var frame [24]uint64
	for i := range frame {
		frame[i] = mix(*outer, uint64(i))
	}
	if depth == 0 {
		bottom()
	} else {
		*outer += descend(depth-1, &frame[depth%24], bottom)
	}
	return mix(frame[depth%24], frame[(depth+1)%24])
}

// descendWidely has a frame that is too large to be given a fixed address.
//
//go:noinline
func descendWidely(depth uint32, outer *uint64) uint64 {
	var frame [1000]uint64
	frame[depth%1000] = *outer
	return descend(depth, &frame[depth%1000], runtime.GC) + frame[depth%1000]
}

// stacks grows the stack, and has the collector shrink it while frames are on it.
//
//go:wasmexport stacks
func stacks(n uint32) (h uint64) {
	for round := range uint32(3) {
		h = mix(h, descend(n, &h, runtime.GC))
		h = mix(h, descend(round, &h, func() {
			runtime.GC()
			runtime.GC()
		}))
		h = mix(h, descendWidely(n/2, &h))
	}
	return h
}

var nowhere *uint64

//go:noinline
func misbehave(how uint32) uint64 {
	switch how % 6 {
	case 0:
		return *nowhere
	case 1:
		return uint64(input[len(input)+int(how)])
	case 2:
		return uint64(7 / (how%6 - 2))
	case 3:
		var h uint64
		return descend(how%200, &h, func() { panic(how) })
	case 4:
		return any(how).(uint64)
	}
	return uint64(how)
}

// recoverOnce has one deferred call, which the compiler writes inline.
func recoverOnce(how uint32) (h uint64) {
	defer func() {
		if recover() != nil {
			h = mix(h, 1)
		}
	}()
	h = uint64(how)
	if how%5 == 0 {
		return h
	}
	return misbehave(how)
}

// recoverOften has deferred calls in a loop, which themselves panic and grow the stack.
func recoverOften(how uint32) (h uint64) {
	defer func() { _ = recover() }()
	for i := range how % 4 {
		defer func() {
			if recover() != nil {
				h = mix(h, descend(50, &h, runtime.Gosched))
			}
			h = mix(h, misbehave(how+i+1))
		}()
	}
	if how%7 == 0 {
		return 7
	}
	return misbehave(how)
}

//go:wasmexport panics
func panics(n uint32) (h uint64) {
	for how := range n / 4 {
		h = mix(mix(h, recoverOnce(how)), recoverOften(how))
	}
	return h
}

// concurrent has a result that does not depend on the order in which its goroutines run.
//
//go:wasmexport concurrent
func concurrent(n uint32) (h uint64) {
	jobs, results := make(chan uint32), make(chan uint64, 3)
	var workers sync.WaitGroup
	for range 8 {
		workers.Go(func() {
			for job := range jobs {
				seed := uint64(job)
				results <- descend(job%100, &seed, runtime.Gosched)
			}
			runtime.Goexit()
		})
	}
	time.AfterFunc(time.Millisecond, func() {
		for job := range n / 4 {
			jobs <- job
		}
		close(jobs)
		workers.Wait()
		close(results)
	})
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case result, ok := <-results:
			if !ok {
				return h
			}
			h += result
		case <-ticker.C:
			runtime.GC()
		}
	}
}
