package zeebe

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// longLock never ends within a test, and is never renewed.
const longLock = time.Hour

// A cluster is a stand-in whose replies a test can replace, and whose requests it can count.
type cluster struct {
	*gateway.Server
	t *testing.T

	mu       sync.Mutex
	replies  map[gateway.Command]error
	requests map[gateway.Command]int
}

func newCluster(t *testing.T, o gateway.Options) *cluster {
	c := &cluster{t: t, replies: map[gateway.Command]error{}, requests: map[gateway.Command]int{}}
	if o.InterceptJob == nil {
		o.InterceptJob = func(_ context.Context, command gateway.Command, _ int64) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.requests[command]++
			return c.replies[command]
		}
	}
	c.Server = startStandIn(t, o)
	return c
}

// reply sets the reply to a command. With nil, the stand-in carries the command out.
func (c *cluster) reply(command gateway.Command, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replies[command] = err
}

func (c *cluster) count(command gateway.Command) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests[command]
}

// create makes n jobs of a type, for the topic orders.
func (c *cluster) create(jobType string, n int, variables string) {
	c.t.Helper()
	for range n {
		j := gateway.Job{Type: jobType, CustomHeaders: map[string]string{"kafka-topic": "orders"}, Variables: json.RawMessage(variables)}
		if err := c.CreateJob(j); err != nil {
			c.t.Fatal(err)
		}
	}
}

// awaitFirst waits until something holds of the oldest job that is not completed, and returns that job.
func (c *cluster) awaitFirst(what string, holds func(gateway.JobStatus) bool) (j gateway.JobStatus) {
	c.t.Helper()
	kafkatest.Eventually(c.t, "the job "+what, func() bool {
		jobs := c.Jobs()
		if len(jobs) == 0 {
			c.t.Fatal("the job is completed")
		}
		j = jobs[0]
		return holds(j)
	})
	return j
}

func (c *cluster) awaitOpen(n int) {
	c.t.Helper()
	kafkatest.Eventually(c.t, "the jobs are completed", func() bool { return len(c.Jobs()) == n })
}

// A worker is an open reader. The test takes the host's part.
type worker struct {
	connector.Settler
	t       *testing.T
	close   func()
	notice  atomic.Pointer[string]
	skipped atomic.Int64 // how far its clock is ahead
}

// open opens a reader: in plaintext and with generous timeouts, unless the layers say otherwise.
func (c *cluster) open(layers ...props) *worker {
	c.t.Helper()
	base := props{gatewayAddress: c.Addr(), plaintext: "true", requestTimeout: "60000", jobTimeout: "3600000"}
	s := mustConfigureSource(c.t, append([]props{base}, layers...)...)
	w := &worker{t: c.t}
	s.to.now = func() time.Time { return time.Now().Add(time.Duration(w.skipped.Load())) }
	r, err := s.Open(connector.Task{Count: 1, Log: hclog.NewNullLogger(), Notice: func(_, message string) { w.notice.Store(&message) }}, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	w.Settler = r.(connector.Settler)
	w.close = sync.OnceFunc(func() { r.Close() })
	c.t.Cleanup(w.close)
	return w
}

// readUntil reads until done returns true for the inputs so far and the latest error.
func (w *worker) readUntil(done func([]connector.Input, error) bool) (all []connector.Input, err error) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), kafkatest.Timeout)
	defer cancel()
	for {
		var inputs []connector.Input
		inputs, err = w.Read(ctx)
		all = append(all, inputs...)
		if ctx.Err() != nil {
			w.t.Fatalf("gave up reading, with %d inputs", len(all))
		}
		if done(all, err) {
			return all, err
		}
		if class(err) == "fatal" {
			w.t.Fatal(err)
		}
	}
}

// take reads through outages, until it has n inputs. More is an error.
func (w *worker) take(n int) []connector.Input {
	w.t.Helper()
	inputs, _ := w.readUntil(func(inputs []connector.Input, _ error) bool { return len(inputs) >= n })
	if len(inputs) != n {
		w.t.Fatalf("got %d inputs, want %d", len(inputs), n)
	}
	return inputs
}

func (w *worker) nextError() error {
	w.t.Helper()
	_, err := w.readUntil(func(_ []connector.Input, err error) bool { return err != nil })
	return err
}

func (w *worker) settleAll(inputs []connector.Input) {
	for i := range inputs {
		w.Settle(&inputs[i])
	}
}
