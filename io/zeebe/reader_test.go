package zeebe

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

var errDown = status.Error(codes.Unavailable, "down")

func TestAStopCompletesWhatIsSettledAndGivesTheRestBack(t *testing.T) {
	c := newCluster(t, gateway.Options{})
	c.create("kafka", 10, `{"a":1,"b":2}`)
	w := c.open(props{jobVariables: "b", workerName: "me"})
	inputs := w.take(10)
	if raw := string(inputs[0].Raw); !strings.Contains(raw, `"tenantId":"<default>","worker":"me"`) || !strings.HasSuffix(raw, `"variables":{"b":2}}`) {
		t.Errorf("got %s", raw)
	}
	w.settleAll(inputs[:6])
	w.close()

	left := c.Jobs()
	if len(left) != 4 {
		t.Fatalf("%d jobs are left, want 4", len(left))
	}
	for i, j := range left {
		if j.Key != inputs[6+i].Record.Key.Int() || j.State != gateway.Activatable || j.Retries != 3 {
			t.Errorf("got %+v, want it available with all of its retries", j)
		}
	}
}

func TestAStopLeavesAJobWhoseLockIsOverToItsNewWorker(t *testing.T) {
	c := newCluster(t, gateway.Options{})
	c.create("kafka", 1, "")
	first := c.open(props{maxJobsActive: "1"})
	first.take(1)
	first.skipped.Store(int64(longLock))
	c.SkipTime(longLock)
	c.open().take(1)
	first.close()
	if n := c.count(gateway.Fail); n != 0 {
		t.Errorf("the job was failed %d times", n)
	}
}

func TestAStopDoesNotWaitForeverForZeebe(t *testing.T) {
	t.Parallel()
	c := newCluster(t, gateway.Options{})
	c.reply(gateway.Complete, errDown)
	c.create("kafka", 1, "")
	w := c.open()
	w.settleAll(w.take(1))
	w.close()
	if n := c.count(gateway.Complete); n < 2 || c.count(gateway.Fail) != 0 {
		t.Errorf("got %d attempts to complete the job and %d to fail it, want several and none", n, c.count(gateway.Fail))
	}
}

func TestEachTypeHasItsOwnLimit(t *testing.T) {
	c := newCluster(t, gateway.Options{})
	c.create("a", 5, "")
	c.create("other", 1, "")
	w := c.open(props{jobTypes: "a,b", maxJobsActive: "3"})
	held := w.take(3)
	c.create("b", 1, "")
	if got := w.take(1)[0]; !strings.Contains(string(got.Raw), `"type":"b"`) {
		t.Errorf("got %s, although the task holds its limit of type a", got.Raw)
	}
	w.Settle(&held[0])
	w.take(1)
	var states []gateway.JobState
	for _, j := range c.Jobs() {
		states = append(states, j.State)
	}
	if got, want := fmt.Sprint(states), "[ACTIVATED ACTIVATED ACTIVATED ACTIVATABLE ACTIVATABLE ACTIVATED]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestALockIsRenewedWhileItsJobWaits(t *testing.T) {
	t.Parallel()
	c := newCluster(t, gateway.Options{})
	c.create("kafka", 1, "")
	w := c.open(props{jobTimeout: "1500"})
	inputs := w.take(1)
	// A job that comes again also has a later lock, so only a later lock of the same activation shows a renewal.
	last := c.Jobs()[0]
	renewed := c.awaitFirst("has its lock renewed", func(j gateway.JobStatus) bool {
		isRenewed := j.Activations == last.Activations && j.Until.After(last.Until)
		last = j
		return isRenewed
	})
	if renewed.Retries != 3 {
		t.Errorf("the job has %d retries left", renewed.Retries)
	}
	w.settleAll(inputs)
	c.awaitOpen(0)
}

func TestAHeldJobIsReadOnceOnAGatewayThatRenewsNoLocks(t *testing.T) {
	for reply, reason := range map[codes.Code]string{codes.Unimplemented: "Zeebe 8.4", codes.PermissionDenied: "not allowed"} {
		c := newCluster(t, gateway.Options{})
		c.reply(gateway.UpdateTimeout, status.Error(reply, ""))
		c.create("kafka", 1, "")
		w := c.open(props{jobTimeout: "20"})
		inputs, _ := w.readUntil(func([]connector.Input, error) bool { return c.Jobs()[0].Activations >= 3 && w.notice.Load() != nil })
		if len(inputs) != 1 || c.count(gateway.UpdateTimeout) != 1 || !strings.Contains(*w.notice.Load(), reason) {
			t.Fatalf("got %d inputs, %d renewals and the notice %q", len(inputs), c.count(gateway.UpdateTimeout), *w.notice.Load())
		}
		w.settleAll(inputs)
		c.awaitOpen(0)
	}
}

func TestWhatBecomesOfAJobThatFails(t *testing.T) {
	const completed, givenBack = "", "no retry is used up"
	missing := &connector.RecordError{Err: fmt.Errorf("topic orders: %w", kerr.UnknownTopicOrPartition)}
	tooLarge := &connector.RecordError{Err: kerr.MessageTooLarge}
	plugin := errors.New("the key " + private + " is wrong")
	for name, row := range map[string]struct {
		failure connector.Failure
		message string
	}{
		"no topic":                       {connector.Failure{Err: errNoTopic}, "names no topic"},
		"an illegal topic":               {connector.Failure{Err: kafka.CheckTopic("a b")}, "custom header kafka-topic: a topic's name must"},
		"a missing topic":                {connector.Failure{Err: missing}, "topic orders: UNKNOWN_TOPIC"},
		"a missing topic, with a DLQ":    {connector.Failure{Err: missing, Tolerated: true, DeadLettered: true}, "topic orders"},
		"too large, tolerated":           {connector.Failure{Err: tooLarge, Tolerated: true}, "MESSAGE_TOO_LARGE"},
		"a plugin's error, tolerated":    {connector.Failure{Err: plugin, Tolerated: true}, "errors.log.enable"},
		"a plugin's error, with a DLQ":   {connector.Failure{Err: plugin, Tolerated: true, DeadLettered: true}, completed},
		"not tolerated":                  {connector.Failure{Err: plugin}, givenBack},
		"not tolerated, although in DLQ": {connector.Failure{Err: tooLarge, DeadLettered: true}, givenBack},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, gateway.Options{})
			c.create("kafka", 1, "")
			w := c.open(props{retryBackoff: "3600000"})
			in := &w.take(1)[0]
			goOn := w.Judge(in, row.failure)
			if goOn {
				w.Settle(in)
			} else {
				w.Refuse(in)
			}
			w.close()

			left := c.Jobs()
			if goOn != (row.message != givenBack) || (len(left) == 0) != (row.message == completed) {
				t.Fatalf("the task goes on: %v; the jobs that are left: %+v", goOn, left)
			}
			state, retries := gateway.Failed, int32(2)
			if !goOn {
				state, retries = gateway.Activatable, 3
			}
			for _, j := range left {
				if j.State != state || j.Retries != retries || !strings.Contains(j.ErrorMessage, row.message) || strings.Contains(j.ErrorMessage, private) {
					t.Errorf("got %+v, want %s with %d retries and %q", j, state, retries, row.message)
				}
			}
		})
	}
}

func TestAJobThatKeepsFailingUsesUpItsRetries(t *testing.T) {
	c := newCluster(t, gateway.Options{})
	if err := c.CreateJob(gateway.Job{Type: "kafka", Retries: 20}); err != nil {
		t.Fatal(err)
	}
	w := c.open(props{retryBackoff: "0"})
	for range 20 {
		in := &w.take(1)[0]
		w.Judge(in, connector.Failure{Err: in.Err})
		w.Settle(in)
	}
	c.awaitFirst("has an incident", func(j gateway.JobStatus) bool { return j.State == gateway.Failed && j.Retries == 0 })
}

func TestACompletionOutlivesAnOutage(t *testing.T) {
	c := newCluster(t, gateway.Options{})
	c.reply(gateway.Complete, gateway.ErrBackpressure)
	c.create("kafka", 1, "")
	w := c.open()
	inputs := w.take(1)
	w.settleAll(inputs)
	expect(t, w.nextError(), "temporary", "completing "+inputs[0].Origin+": gateway "+c.Addr()+": RESOURCE_EXHAUSTED")

	c.SkipTime(longLock)
	again, _ := w.readUntil(func(_ []connector.Input, err error) bool { return err == nil })
	if len(again) > 0 || c.Jobs()[0].Activations != 2 {
		t.Errorf("got %d more inputs of %+v", len(again), c.Jobs())
	}
	c.reply(gateway.Complete, nil)
	c.awaitOpen(0)
}

func TestACompletionIsGivenUpInTheEnd(t *testing.T) {
	c := newCluster(t, gateway.Options{})
	c.reply(gateway.Complete, errDown)
	c.create("kafka", 2, "")
	w := c.open(props{maxJobsActive: "1"})
	w.settleAll(w.take(1))
	expect(t, w.nextError(), "temporary", "completing job")
	w.skipped.Store(int64(answerTimeout))
	w.take(1)
}

func TestRepliesToACompletion(t *testing.T) {
	rejection := func(code codes.Code, kind string) error {
		return status.Error(code, "Command 'COMPLETE' rejected with code '"+kind+"': "+private)
	}
	// With room for one job, the second is read only when the task is done with the first.
	run := func(reply error) (*cluster, *worker) {
		c := newCluster(t, gateway.Options{})
		c.reply(gateway.Complete, reply)
		c.create("kafka", 2, "")
		w := c.open(props{maxJobsActive: "1"})
		w.settleAll(w.take(1))
		return c, w
	}
	for _, reply := range []error{rejection(codes.NotFound, "NOT_FOUND"), rejection(codes.FailedPrecondition, "INVALID_STATE")} {
		c, w := run(reply)
		w.take(1)
		if c.count(gateway.Complete) != 1 || c.count(gateway.Fail) != 0 {
			t.Errorf("%v: the task has asked again", reply)
		}
	}
	for _, reply := range []error{rejection(codes.Internal, "PROCESSING_ERROR"), rejection(codes.Unknown, "EXCEEDED_BATCH_RECORD_SIZE")} {
		c, w := run(reply)
		w.take(1)
		if j := c.Jobs()[0]; j.State != gateway.Failed || j.Retries != 0 {
			t.Errorf("%v: got %+v, want an incident", reply, j)
		}
		expect(t, errors.New(c.Jobs()[0].ErrorMessage), "fatal", "Kafka has this job's record")
	}
	_, w := run(rejection(codes.PermissionDenied, "FORBIDDEN"))
	expect(t, w.nextError(), "fatal", "allow this client or user to activate, complete")
}

func TestOpenRequestsAreBoundedAndSettleDoesNotWait(t *testing.T) {
	var open atomic.Int32
	proceed := make(chan struct{})
	c := newCluster(t, gateway.Options{InterceptJob: func(ctx context.Context, command gateway.Command, _ int64) error {
		if command != gateway.Complete {
			return nil
		}
		if open.Add(1) > 2 {
			t.Error("more than 2 completions are open")
		}
		defer open.Add(-1)
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return nil
	}})
	c.create("kafka", 50, "")
	w := c.open(props{maxInFlight: "2"})
	w.settleAll(w.take(50))
	kafkatest.Eventually(t, "two completions are open", func() bool { return open.Load() >= 2 })
	close(proceed)
	c.awaitOpen(0)
}

func TestRepliesToAnActivation(t *testing.T) {
	for _, row := range []struct {
		reply       error
		class, text string
	}{
		{errDown, "temporary", "activating jobs of type kafka: gateway"},
		{gateway.ErrBackpressure, "temporary", "overloaded"},
		{status.Error(codes.Internal, private), "temporary", "INTERNAL"},
		{status.Error(codes.Unauthenticated, ""), "fatal", "the gateway wants a login"},
		{status.Error(codes.PermissionDenied, private), "fatal", "allow this client"},
		{status.Error(codes.Unimplemented, ""), "fatal", gatewayAddress},
		{status.Error(codes.InvalidArgument, private), "fatal", "INVALID_ARGUMENT"},
	} {
		c := newCluster(t, gateway.Options{})
		c.reply(gateway.Activate, row.reply)
		w := c.open()
		expect(t, w.nextError(), row.class, row.text)
		if row.class == "temporary" {
			// The end of the outage shows although there is no job.
			c.reply(gateway.Activate, nil)
			_, _ = w.readUntil(func(_ []connector.Input, err error) bool { return err == nil })
			c.create("kafka", 1, "")
			w.take(1)
		}
	}
}

func TestAReplyThatIsTooLargeLeadsToSmallerOnes(t *testing.T) {
	c := newCluster(t, gateway.Options{})
	c.create("kafka", 8, `{"pad":"`+strings.Repeat("x", 1000)+`"}`)
	w := c.open(props{maxMessageSize: "3000", maxJobsActive: "8", jobTimeout: "200"})
	expect(t, w.nextError(), "temporary", "raise "+maxMessageSize)
	// The jobs of a reply that is refused come again when their locks have ended.
	_, _ = w.readUntil(func(inputs []connector.Input, _ error) bool {
		w.settleAll(inputs)
		return len(inputs) >= 8
	})
	c.awaitOpen(0)
}

func TestAnIdleTaskWaitsInOneRequest(t *testing.T) {
	c := newCluster(t, gateway.Options{})
	w := c.open()
	w.take(0)
	kafkatest.Eventually(t, "the task asks again", func() bool { return c.count(gateway.Activate) >= 2 })
	c.create("kafka", 1, "")
	inputs, err := w.Read(t.Context())
	if len(inputs) != 1 {
		t.Errorf("the request that waited gave %d inputs (%v)", len(inputs), err)
	}
}

func TestTenantsOfASource(t *testing.T) {
	multi := newCluster(t, gateway.Options{Tenant: "shop"})
	multi.create("kafka", 1, "")
	expect(t, multi.open().nextError(), "fatal", tenantID)
	if got := multi.open(props{tenantID: "shop"}).take(1)[0].Raw; !strings.Contains(string(got), `"tenantId":"shop"`) {
		t.Errorf("got %s", got)
	}
	expect(t, newCluster(t, gateway.Options{}).open(props{tenantID: "shop"}).nextError(), "fatal", "multi-tenancy")
}

func TestEveryRequestOfASourceLogsIn(t *testing.T) {
	t.Parallel()
	server := newIdentity(t, "127.0.0.1")
	c := newCluster(t, gateway.Options{TLS: &tls.Config{Certificates: server.certificates}, Users: map[string]string{"demo": private}})
	c.create("kafka", 2, "")
	w := c.open(props{plaintext: "false", caPath: server.certFile, username: "demo", password: private, jobTimeout: "1500"})
	inputs := w.take(2)
	kafkatest.Eventually(t, "a renewal is let in", func() bool { return c.count(gateway.UpdateTimeout) > 0 })
	w.Judge(&inputs[1], connector.Failure{Err: errNoTopic})
	w.settleAll(inputs)
	c.awaitOpen(1)
	c.awaitFirst("is failed", func(j gateway.JobStatus) bool { return j.Retries == 2 })
}
