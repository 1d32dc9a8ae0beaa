package amqp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/host/connector"
)

// A transfer is a message that is sent, and whose outcome has not been read yet.
type transfer struct {
	outgoing *outgoing
	receipt  amqp.SendReceipt
}

// A window holds the transfers of one attempt, oldest first.
//
// Messages go out in their order, without waiting for outcomes. Only a message whose key is in the window waits,
// because a link alone does not keep the order of a key:
//
//  1. A full queue rejects message 1.
//  2. A consumer makes room, and the queue accepts message 2, which was already on its way.
//  3. Message 1 is sent again, and is now behind message 2.
type window struct {
	sender    *sender
	transfers []transfer
	perKey    map[string]int // counts the transfers of each key
	watchdog  *time.Timer    // ends the attempt, unless it is reset in time
	// failure is the reason to send nothing more. It is the first outcome other than accepted, or the link's error.
	failure error
}

var errTimeout = errors.New("the broker is silent")

// send makes one attempt at the messages, and notes the outcome in each. If the connection must be renewed, it sends
// only the first ones, and returns nil.
func (s *sender) send(ctx context.Context, messages []*outgoing) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	w := &window{sender: s, perKey: map[string]int{}}
	w.watchdog = time.AfterFunc(s.sink.timeout, func() { cancel(errTimeout) })
	defer w.watchdog.Stop()
	// The library does not watch the context while it writes to the socket.
	keepOpen := context.AfterFunc(ctx, s.conn.abort)

	for i, o := range messages {
		// After a failure, one message shows whether the broker takes any. An exchange may copy each attempt to the
		// queues that are not full.
		alone := o.isSuspect || i == 0 && o.wasSent
		w.add(ctx, o, alone)
		if w.failure != nil || s.conn.needsRenewal() {
			break
		}
	}
	w.drain(ctx)
	if !keepOpen() {
		s.isBroken = true
	}
	return w.failure
}

// add sends a message as soon as it may. A message that goes alone is the only one in the window until it has its outcome.
func (w *window) add(ctx context.Context, o *outgoing, alone bool) {
	if alone {
		w.drain(ctx)
	}
	for o.hasKey && w.perKey[o.key] >= w.sender.sink.perKey {
		w.settleOldest(ctx)
	}
	if w.failure != nil {
		return
	}

	receipt, err := w.sender.link.SendWithReceipt(ctx, o.message, nil)
	if isTooLarge(err) {
		w.refuse(o, fmt.Errorf("the message is larger than the %d bytes that the broker takes; raise that limit on the broker, or make the record smaller", w.sender.link.MaxMessageSize()))
		return
	}
	o.wasSent = true
	if err != nil {
		w.breakLink(ctx, o, err, "has given no credit")
		return
	}
	w.watchdog.Reset(w.sender.sink.timeout)
	w.transfers = append(w.transfers, transfer{o, receipt})
	if o.hasKey {
		w.perKey[o.key]++
	}
	if alone {
		w.drain(ctx)
	}
}

// drain reads every outcome. It does so after a failure too, so that what the broker has accepted is not sent again.
func (w *window) drain(ctx context.Context) {
	for len(w.transfers) > 0 {
		w.settleOldest(ctx)
	}
}

// settleOldest waits for the outcome of the oldest transfer, and takes that out of the window.
func (w *window) settleOldest(ctx context.Context) {
	o, receipt := w.transfers[0].outgoing, w.transfers[0].receipt
	w.transfers = w.transfers[1:]
	if o.hasKey {
		w.perKey[o.key]--
	}
	state, err := awaitOutcome(ctx, receipt)
	if err != nil {
		w.breakLink(ctx, o, err, "has not answered")
		return
	}
	w.watchdog.Reset(w.sender.sink.timeout)

	switch state := state.(type) {
	case *amqp.StateAccepted:
		o.accepted = true
	case *amqp.StateRejected:
		w.reject(o, state.Error)
	default:
		w.fail(w.sender.sink.broker.outage(fmt.Errorf("it has not taken a message for %s; check that the target leads to a queue", w.sender.sink.target)))
	}
}

// awaitOutcome waits for a transfer's outcome. When the outcome has arrived and the link has closed too, the library
// returns either of them at random. Asking again makes it unlikely that an accepted message is repeated.
func awaitOutcome(ctx context.Context, receipt amqp.SendReceipt) (state amqp.DeliveryState, err error) {
	const tries = 32
	for range tries {
		state, err = receipt.Wait(ctx)
		if err == nil {
			break
		}
	}
	return state, err
}

// reject handles the outcome rejected, whose reason may be nil.
func (w *window) reject(o *outgoing, reason *amqp.Error) {
	target := w.sender.sink.target
	// Unless a queue is merely full, the broker may be about to close the link, or may have to look the target up again.
	if reason != nil && reason.Condition != amqp.ErrCondResourceLimitExceeded {
		w.sender.isBroken = true
	}
	switch {
	case reason == nil:
		w.fail(w.sender.sink.broker.outage(fmt.Errorf("it has rejected a message for %s and gives no reason; check whether a queue is full or down", target)))
	case blamesMessage(reason):
		w.refuse(o, fmt.Errorf("it has rejected the message: %w", redacted{reason}))
	default:
		w.fail(w.sender.classify(fmt.Errorf("it has rejected a message for %s: %w", target, redacted{reason})))
	}
}

// breakLink handles an error that has kept a message from getting an outcome. silence says what a timeout would mean.
func (w *window) breakLink(ctx context.Context, o *outgoing, err error, silence string) {
	s := w.sender
	s.isBroken = true
	reason, isRemote := errors.AsType[*amqp.Error](err)
	switch {
	case errors.Is(context.Cause(ctx), errTimeout):
		w.fail(s.sink.broker.outage(fmt.Errorf("it %s for %v; check whether %s is full, or the broker is short of memory or disk", silence, s.sink.timeout, s.sink.target)))
	case ctx.Err() != nil:
		w.fail(s.sink.broker.outage(ctx.Err()))
	case !isRemote:
		w.fail(s.classify(fmt.Errorf("sending to %s: %w", s.sink.target, err)))
	case !blamesMessage(reason):
		w.fail(s.classify(fmt.Errorf("sending to %s: %w", s.sink.target, redacted{reason})))
	case o.isSuspect:
		w.refuse(o, fmt.Errorf("it has closed the link because of the message: %w", redacted{reason}))
	default:
		// The broker does not say which message it means. A suspect is sent alone, so the next attempt finds out.
		o.isSuspect = true
		w.fail(s.sink.broker.outage(fmt.Errorf("it has closed the link because of some message: %w", redacted{reason})))
	}
}

// refuse notes that the broker will never take a message.
func (w *window) refuse(o *outgoing, reason error) {
	o.refusal = fmt.Errorf("broker %s: %w", w.sender.sink.broker.address, reason)
	w.fail(&connector.RecordError{Err: o.refusal})
}

func (w *window) fail(err error) {
	if w.failure == nil {
		w.failure = err
	}
}

// classify is [broker.classify] for a link that was attached. A broker answers an expired token as it does a missing
// right, so no failure is fatal on a connection that is due for renewal.
func (s *sender) classify(err error) error {
	if s.conn.needsRenewal() {
		return s.sink.broker.outage(err)
	}
	return s.sink.broker.classify(err)
}
