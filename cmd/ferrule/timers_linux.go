package main

import (
	"syscall"
	"time"
)

// timerSlack is how late Linux may end a thread's sleep. Go's own timers are no finer than this while it waits for the network.
const timerSlack = time.Millisecond

// relaxTimers saves wake-ups. Each time that a worker has been idle, the runtime's monitor thread starts over with sleeps of 20 µs.
// A worker waits for the network many times a second, so those sleeps would take about a twentieth of its CPU time.
func relaxTimers() {
	// The monitor is running already, so the call must reach every thread. If it is refused, only the saving is lost.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(timerSlack.Nanoseconds()), 0)
}
