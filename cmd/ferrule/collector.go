package main

import (
	"os"
	"runtime/debug"
)

// gcPercent is lower than Go's default, to save memory. The heap is mostly buffers without pointers, so frequent
// collections cost little.
const gcPercent = 25

// ballast is never touched, so it takes no memory. The collector counts it as live, and so leaves 10 MiB more room
// for garbage. Without it, a worker whose heap is small collects after every few fetches, and is much slower.
var ballast []byte

// tuneCollector sets up the garbage collector, unless the user has.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		ballast = make([]byte, 40<<20)
	}
}
