package zeebe

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestASharedDeadlineIsNeverEarlyAndHardlyLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout = 10 * time.Second
		var d deadlines
		defer d.close()
		other, cancel := context.WithCancel(t.Context())
		cancel()
		distinct := map[context.Context]bool{}
		for range 3000 {
			ctx := d.after(t.Context(), timeout)
			distinct[ctx] = true
			at, _ := ctx.(untoldDeadline).Context.Deadline()
			if left := time.Until(at); left < timeout || left > timeout+timeout/deadlineSteps || ctx.Err() != nil {
				t.Fatalf("a request has %v, and the error %v", left, ctx.Err())
			}
			if d.after(other, timeout).Err() == nil {
				t.Fatal("a request of a stream that has ended may go on")
			}
			time.Sleep(10 * time.Millisecond)
		}
		if len(distinct) > 300 || len(d.pending) > 2*(deadlineSteps+2) {
			t.Errorf("there were %d deadlines, and %d are pending", len(distinct), len(d.pending))
		}
	})
}
