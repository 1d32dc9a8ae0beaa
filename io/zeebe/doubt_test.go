package zeebe

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
)

// stopClock gives the sink a clock that moves only when the returned function is called.
func (c *publisher) stopClock() (advance func(time.Duration)) {
	now := time.Now()
	c.sink.to.now = func() time.Time { return now }
	return func(d time.Duration) { now = now.Add(d) }
}

func TestBasicAuthentication(t *testing.T) {
	addr := standIn(t, gateway.Options{Users: map[string]string{"demo": private + ":é"}})
	expect(t, connect(t, addr, props{username: "demo", password: private + ":é"}).write(), "ok", "")
	expect(t, connect(t, addr, props{username: "demo", password: private}).write(), "fatal", "Invalid credentials; check "+username)
	expect(t, connect(t, addr).write(), "fatal", "set "+username)
}

func TestALoginThatHasWorkedIsRetriedForABoundedTime(t *testing.T) {
	var hasNoKeys atomic.Bool
	addr := standIn(t, gateway.Options{Authorize: func(string) error {
		if hasNoKeys.Load() {
			return errors.New("Expected a valid token, see cause for details")
		}
		return nil
	}})
	c := connect(t, addr, login(tokenServer(t, issue(new(atomic.Int64)))))
	advance := c.stopClock()
	// The time starts anew with each outage.
	for range 2 {
		hasNoKeys.Store(false)
		expect(t, c.write(), "ok", "")
		hasNoKeys.Store(true)
		for range 5 {
			expect(t, c.write(), "temporary", "UNAUTHENTICATED")
			advance(time.Minute)
		}
	}
	expect(t, c.write(), "fatal", "a fresh token was refused too")
}

func TestWhichInternalErrorsAreTheMessages(t *testing.T) {
	internal := status.Error(codes.Internal, "near "+private)
	reset := status.Error(codes.Canceled, "stream terminated by RST_STREAM with error code: CANCEL")
	// In the steps, a and b are messages that get the reply, + is one that passes, and a dot is a minute. The last step is judged.
	for _, row := range []struct {
		name  string
		reply error
		steps string
		want  string
	}{
		{"it fails while another passes", gateway.ErrProcessing, "a+a.a", "record"},
		{"two such messages", gateway.ErrProcessing, "ab+ab.ba", "record"},
		{"it has not failed for long", gateway.ErrProcessing, "a+aaaa", "temporary"},
		{"nothing passes", gateway.ErrProcessing, "+a.a.a.a", "temporary"},
		{"an outage is just ending", gateway.ErrProcessing, "a.a.+a", "temporary"},
		{"it alone gets another internal error", internal, "a+a.a", "record"},
		{"its stream is reset", reset, "a+a.a", "record"},
		{"one partition is broken", internal, "ab+ab.+ab.+ba", "temporary"},
		{"backpressure", gateway.ErrBackpressure, "a+a.a", "temporary"},
	} {
		t.Run(row.name, func(t *testing.T) {
			c := connect(t, standIn(t, gateway.Options{Intercept: func(_ context.Context, m gateway.Message) error {
				if m.CorrelationKey == "+" {
					return nil
				}
				return row.reply
			}}))
			advance := c.stopClock()
			batches := map[rune][]connector.Message{}
			for _, key := range "ab+" {
				m, err := c.sink.Prepare(result("name", "n", "correlationKey", string(key)))
				expect(t, err, "ok", "")
				batches[key] = []connector.Message{m}
			}
			var last error
			for _, step := range row.steps {
				if step == '.' {
					advance(time.Minute)
				} else {
					last = c.Write(t.Context(), batches[step])
				}
			}
			expect(t, last, row.want, "")
		})
	}
}
