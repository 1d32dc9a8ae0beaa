package pipeline

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAnOwnerThatHasNotWorkedIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var releases atomic.Int32
		i := newIdleness(time.Minute, func() { releases.Add(1) })
		after := func(wait time.Duration, want int32) {
			t.Helper()
			time.Sleep(wait)
			synctest.Wait()
			if got := releases.Load(); got != want {
				t.Errorf("got %d releases, want %d", got, want)
			}
		}
		i.begin()
		after(time.Hour, 0)
		i.end()
		after(time.Minute-time.Second, 0)
		after(time.Hour, 1)
		i.begin()
		i.stop()
		after(time.Hour, 1)
	})
}
