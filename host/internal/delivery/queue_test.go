package delivery

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
)

var (
	errRefused = &connector.RecordError{Err: errors.New("refused")}
	errOutage  = &connector.TemporaryError{Err: errors.New("down")}
)

// A target is a writer that keeps what it accepts.
type target struct {
	answer func(ctx context.Context, payloads []string) error

	mu       sync.Mutex
	accepted []string
}

func (w *target) Write(ctx context.Context, messages []connector.Message) error {
	var payloads []string
	for _, m := range messages {
		payloads = append(payloads, string(m.Payload.(*kgo.Record).Value))
	}
	if w.answer != nil {
		if err := w.answer(ctx, payloads); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.accepted = append(w.accepted, payloads...)
	return nil
}

func (*target) Close() error { return nil }

func (w *target) got() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.accepted, " ")
}

// A rig is a delivery whose messages are named "lane/something", and whose dead letters are their records' offsets.
type rig struct {
	*Tracker
	t                 *testing.T
	task              Task
	delivery          Delivery
	sink, deadLetters target
	stream            *Stream
	added             int64
	failures          []error
	settled           []int64
}

func newRig(t *testing.T, tolerate bool) *rig {
	r := &rig{t: t, Tracker: NewTracker(func() int { return 10_000 })}
	r.stream = r.Open()
	r.task = Task{
		Tracker: r.Tracker,
		Stats:   metrics.NewTask(hclog.NewNullLogger()),
		Fail:    func(err error) { r.failures = append(r.failures, err) },
		Settle:  func(record *Record) { r.settled = append(r.settled, record.Kafka.Offset) },
		Reject: func(record *Record, cause error) {
			record.Failed, record.Fatal = true, !tolerate
			record.DeadLetter = &connector.Message{Payload: &kgo.Record{Topic: "dlq", Value: fmt.Append(nil, record.Kafka.Offset)}}
			if record.Fatal {
				r.failures = append(r.failures, cause)
			}
		},
	}
	return r
}

func run(t *testing.T, tolerate bool, batch int, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, tolerate)
		r.delivery = NewQueue(r.task, Outlet{Writer: &r.sink, InFlight: 4, Batch: batch}, Outlet{Writer: &r.deadLetters, Batch: 10})
		defer r.delivery.Close()
		test(r)
	})
}

// batch makes one record for each description: its messages with spaces between, or "!" for a failure.
func (r *rig) batch(records ...string) *Batch {
	b := NewBatch()
	for _, description := range records {
		record := Record{Stream: r.stream, Kafka: &kgo.Record{Offset: r.added}}
		for name := range strings.FieldsSeq(description) {
			if lane, _, _ := strings.Cut(name, "/"); name == "!" {
				r.task.Reject(&record, errors.New("bad record"))
			} else {
				record.Messages = append(record.Messages, connector.Message{Lane: lane, Payload: &kgo.Record{Value: []byte(name)}})
			}
		}
		b.Records = append(b.Records, record)
		r.added++
	}
	return b
}

func (r *rig) add(records ...string) { r.delivery.Deliver(r.batch(records...)) }

func (r *rig) expect(safe int64, sink, deadLetters string, failures int) {
	r.t.Helper()
	time.Sleep(time.Minute) // on the bubble's clock
	synctest.Wait()
	position, _ := r.Safe(r.stream)
	got := position.Offset - 1
	sorted := strings.Join(slices.Sorted(strings.FieldsSeq(r.sink.got())), " ")
	if got != safe || sorted != sink || r.deadLetters.got() != deadLetters || len(r.failures) != failures {
		r.t.Fatalf("safe up to %d, sink %q, dead letters %q, failures %v; want %d, %q, %q, %d", got, sorted, r.deadLetters.got(), r.failures, safe, sink, deadLetters, failures)
	}
}

// until answers err for the batches that hold name, until over is closed.
func until(over chan struct{}, name string, err error) func(context.Context, []string) error {
	return func(_ context.Context, payloads []string) error {
		select {
		case <-over:
		default:
			if slices.Contains(payloads, name) {
				return err
			}
		}
		return nil
	}
}

func TestOnlyTheUnbrokenRunIsSafe(t *testing.T) {
	run(t, true, 1, func(r *rig) {
		over := make(chan struct{})
		r.sink.answer = until(over, "b/2", errOutage)
		r.add("a/0", "", "a/2 b/2", "a/3", "b/4")
		r.expect(1, "a/0 a/2 a/3", "", 0)
		close(over)
		r.expect(4, "a/0 a/2 a/3 b/2 b/4", "", 0)
	})
}

func TestARecordIsSafeOnlyAfterItsDeadLetter(t *testing.T) {
	run(t, true, 1, func(r *rig) {
		over := make(chan struct{})
		r.deadLetters.answer = until(over, "1", errOutage)
		r.add("a/0", "!", "a/2")
		r.expect(0, "a/0 a/2", "", 0)
		close(over)
		r.expect(2, "a/0 a/2", "1", 0)
	})
}

func TestARefusedDeadLetterFailsTheTask(t *testing.T) {
	run(t, true, 1, func(r *rig) {
		r.deadLetters.answer = until(nil, "1", errRefused)
		r.add("a/0")
		r.expect(0, "a/0", "", 0)
		r.add("!", "")
		r.expect(0, "a/0", "", 1)
	})
}

func TestARefusedBatchIsSentSingly(t *testing.T) {
	run(t, true, 10, func(r *rig) {
		r.sink.answer = until(nil, "a/bad", errRefused)
		r.add("a/0", "a/bad a/bad", "a/2")
		r.expect(2, "a/0 a/2", "1", 0)
	})
}

func TestOneRefusedRecordCostsFewWrites(t *testing.T) {
	run(t, true, 1024, func(r *rig) {
		writes, refuse := 0, until(nil, "a/bad", errRefused)
		r.sink.answer = func(ctx context.Context, payloads []string) error {
			writes++
			return refuse(ctx, payloads)
		}
		var good []string
		for n := range 1023 {
			good = append(good, fmt.Sprintf("a/%04d", n))
		}
		r.add(slices.Concat(good[:700], []string{"a/bad"}, good[700:])...)
		r.expect(1023, strings.Join(good, " "), "700", 0)
		if writes > 21 {
			r.t.Errorf("it took %d writes, want one and then two for each of ten halvings", writes)
		}
	})
}

func TestWithoutToleranceNothingPassesTheFailedRecord(t *testing.T) {
	for _, bad := range []string{"!", "a/bad"} {
		run(t, false, 1, func(r *rig) {
			r.sink.answer = until(nil, "a/bad", errRefused)
			r.add("b/0", "a/1", bad, "a/3")
			r.expect(1, "a/1 b/0", "2", 1)
		})
	}
}

func TestAFatalErrorStopsItsLane(t *testing.T) {
	run(t, true, 1, func(r *rig) {
		r.sink.answer = until(nil, "a/1", errors.New("wrong password"))
		r.add("a/0", "a/1", "a/2")
		r.expect(0, "a/0", "", 1)
	})
}

func TestDrainIsBoundedAndSparesOtherStreams(t *testing.T) {
	run(t, true, 1, func(r *rig) {
		over := make(chan struct{})
		r.sink.answer = until(over, "a/kept", errOutage)
		kept := r.stream
		r.add("a/kept")
		r.stream = r.Open()
		r.add("b/1", "a/2", "b/3")

		ctx, cancel := context.WithTimeout(r.t.Context(), 5*time.Second)
		defer cancel()
		r.Drain(ctx, []*Stream{r.stream})
		r.add("b/late")
		close(over)
		r.expect(1, "a/kept b/1 b/3", "", 0)
		if safe, ok := r.Safe(kept); !ok || safe.Offset != 1 || r.bytes != 0 {
			r.t.Errorf("the other stream is safe up to %d (%v), with %d bytes pending", safe.Offset, ok, r.bytes)
		}
	})
}

func TestAnOutageHoldsTheReaderBack(t *testing.T) {
	run(t, true, 1, func(r *rig) {
		r.sink.answer = until(nil, "a/0", errOutage)
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Hour)
		defer cancel()
		for r.add("a/0"); ctx.Err() == nil && r.added < 1000; r.WaitForRoom(ctx) {
			r.add("") // Even a dropped record takes room while an earlier one is pending.
		}
		if r.added > 10_000/overhead+1 {
			r.t.Errorf("%d records were let in", r.added)
		}
	})
}

func TestTheReaderWaitsWhileEveryWriterHasEnoughLanes(t *testing.T) {
	run(t, true, 1, func(r *rig) {
		const inFlight = 4
		r.maxBytes = func() int { return 1 << 30 }
		over := make(chan struct{})
		r.sink.answer = func(context.Context, []string) error {
			<-over
			return nil
		}
		// One busy key must not stop the reading, since other keys may follow it.
		for range 100 {
			r.add("busy/0")
			r.WaitForRoom(r.t.Context())
		}
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Hour)
		defer cancel()
		for ctx.Err() == nil && r.added < 1000 {
			r.add(fmt.Sprint(r.added, "/0"))
			r.WaitForRoom(ctx)
		}
		if keys := r.added - 100; keys < readyLanesPerWriter*inFlight || keys > (readyLanesPerWriter+1)*inFlight {
			r.t.Errorf("%d keys were let in", keys)
		}
		close(over)
		r.WaitForRoom(r.t.Context())
	})
}

func TestLanesKeepTheirOrderAndLimitsThroughRetries(t *testing.T) {
	run(t, true, 3, func(r *rig) {
		var mu sync.Mutex
		random, busy, most := rand.New(rand.NewPCG(1, 2)), map[byte]bool{}, 0
		r.sink.answer = func(_ context.Context, payloads []string) error {
			mu.Lock()
			lane, delay, fails := payloads[0][0], random.IntN(50), random.IntN(3) == 0
			if busy[lane] {
				r.t.Errorf("lane %c is written twice at once", lane)
			}
			busy[lane] = true
			most = max(most, len(busy))
			mu.Unlock()
			time.Sleep(time.Duration(delay) * time.Millisecond)
			mu.Lock()
			defer mu.Unlock()
			delete(busy, lane)
			if fails {
				return errOutage
			}
			return nil
		}
		var all []string
		for i := range 300 {
			all = append(all, fmt.Sprintf("%c/%03d", 'a'+i*i%23, i))
		}
		r.add(all...)
		r.expect(299, strings.Join(slices.Sorted(slices.Values(all)), " "), "", 0)

		last := map[byte]string{}
		for name := range strings.FieldsSeq(r.sink.got()) {
			if name < last[name[0]] {
				r.t.Fatalf("%s came after %s", name, last[name[0]])
			}
			last[name[0]] = name
		}
		if most != 4 {
			r.t.Errorf("at most %d writes at once, want 4", most)
		}
	})
}

func TestSiblingStreamsShareAWrite(t *testing.T) {
	run(t, true, 100, func(r *rig) {
		writes := 0
		r.sink.answer = func(context.Context, []string) error {
			writes++
			return nil
		}
		b, other := r.batch("a/0", "a/1", "a/2", "a/3"), r.stream.Sibling()
		b.Records[0].Stream, b.Records[2].Stream = other, other
		r.delivery.Deliver(b)
		r.expect(3, "a/0 a/1 a/2 a/3", "", 0)
		if writes != 1 {
			r.t.Errorf("it took %d writes", writes)
		}
	})
}

func TestAStreamKeepsNoRecordOnceItIsSafe(t *testing.T) {
	run(t, true, 1, func(r *rig) {
		b := r.batch("a/0")
		read := weak.Make(b.Records[0].Kafka)
		r.delivery.Deliver(b)
		r.expect(0, "a/0", "", 0)
		runtime.GC()
		if read.Value() != nil {
			r.t.Error("the record is still in memory")
		}
	})
}

func TestABacklogIsWrittenTogetherAndNothingWaitsLong(t *testing.T) {
	run(t, true, 8, func(r *rig) {
		var writes []string
		r.sink.answer = func(_ context.Context, payloads []string) error {
			writes = append(writes, strings.Join(payloads, " "))
			return nil
		}
		add := func(moreFollows bool, wait time.Duration, records ...string) {
			b := r.batch(records...)
			b.MoreFollows = moreFollows
			r.delivery.Deliver(b)
			time.Sleep(wait)
			synctest.Wait()
		}
		add(true, 0, "a/1")
		add(false, 0, "a/2")
		add(true, lingerTime, "a/3") // The next batch does not come.
		add(true, 0, "a/4", "a/5", "a/6", "a/7", "a/8", "a/9")
		if want := []string{"a/1 a/2", "a/3", "a/4 a/5 a/6 a/7 a/8 a/9"}; !slices.Equal(writes, want) {
			r.t.Errorf("got the writes %q, want %q", writes, want)
		}
	})
}

// A Kafka client may go on sending a record after its write has been given up.
func TestTheMemoryOfAWriteThatWasGivenUpIsNotUsedAgain(t *testing.T) {
	run(t, true, 8, func(r *rig) {
		r.sink.answer = func(ctx context.Context, _ []string) error {
			<-ctx.Done()
			return ctx.Err()
		}
		b := r.batch("a/1")
		result := connector.Record{Wire: connector.Wire{Value: []byte("first")}, Arena: &b.Arena}
		b.Records[0].Messages[0] = result.KafkaMessage("a", "out", 0)
		held := b.Records[0].Messages[0].Payload.(*kgo.Record)
		r.delivery.Deliver(b)
		synctest.Wait()
		ended, end := context.WithCancel(r.t.Context())
		end()
		r.Drain(ended, []*Stream{r.stream})

		result.Wire.Value = []byte("other")
		result.KafkaMessage("a", "out", 0)
		if string(held.Value) != "first" {
			r.t.Errorf("the record that the client holds has become %q", held.Value)
		}
	})
}
