//go:build !cgo

package main

import (
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestRelaxingTimersReachesAThreadThatIsRunningAlready(t *testing.T) {
	started, relaxed, slack := make(chan struct{}), make(chan struct{}), make(chan int)
	go func() {
		runtime.LockOSThread()
		close(started)
		<-relaxed
		nanoseconds, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		if err != nil {
			t.Error(err)
		}
		slack <- nanoseconds
	}()
	<-started
	relaxTimers()
	close(relaxed)
	if got := time.Duration(<-slack); got != timerSlack {
		t.Errorf("the thread's timer slack is %v", got)
	}
}
