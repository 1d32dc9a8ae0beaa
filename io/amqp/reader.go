package amqp

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/Azure/go-amqp"
	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
)

const (
	// batchBytes is the size at which a batch of messages is cut.
	batchBytes = 1 << 20
	// maxLogged is how many bytes of a message are logged.
	maxLogged = 64 << 10
	// maxReason is how many bytes of an error are sent with a rejection.
	maxReason = 200
)

// A reader reads a task's messages, and opens a new link whenever the current one closes.
type reader struct {
	source     *source
	task       connector.Task
	refusals   hclog.Logger
	dropped    atomic.Int64
	attempts   []attempts // of the task's earlier runs
	settledAny atomic.Bool

	link  *link
	count int64
	last  *streamPosition // nil unless the source is a stream
}

var (
	_ connector.Settler  = (*reader)(nil)
	_ connector.Finisher = (*reader)(nil)
)

func (r *reader) Read(ctx context.Context) ([]connector.Input, error) {
	inputs, err := r.read(ctx)
	if r.task.ID != 0 && r.last != nil {
		return nil, r.standBy(ctx)
	}
	return inputs, err
}

func (r *reader) read(ctx context.Context) ([]connector.Input, error) {
	for {
		if r.link != nil && r.link.alive.Err() != nil {
			if stranded := r.link.close(); len(stranded) > 0 {
				return r.inputs(stranded), nil
			}
			// Wait until Kafka has the previous messages. Otherwise they would be received and released repeatedly, and
			// a broker discards a message that has been redelivered too often.
			if err := r.link.awaitHost(ctx); err != nil {
				return nil, err
			}
			r.link = nil
		}
		if r.link == nil {
			return r.open(ctx)
		}
		if messages, err := r.receive(ctx); err != nil || len(messages) > 0 {
			inputs := r.inputs(messages)
			if refusal := r.checkRabbit3Stream(inputs); refusal != nil {
				return nil, refusal
			}
			return inputs, err
		}
	}
}

func (r *reader) open(ctx context.Context) ([]connector.Input, error) {
	link, err := r.source.openLink(ctx, r.task, r.startOffset())
	if err != nil {
		return nil, err
	}
	r.link = link
	r.task.Log.Info("attached", "broker", r.source.broker.address, "source", r.source.settings.String("amqp.source"))
	if r.last != nil && r.last.checksum != "" {
		return r.checkResume(ctx)
	}
	return nil, nil
}

// receive returns no messages and no error when it has ended the link to renew its login.
func (r *reader) receive(ctx context.Context) ([]*amqp.Message, error) {
	l := r.link
	linked, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.alive, cancel)()
	waiting := linked
	if !l.conn.renewAt.IsZero() {
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(linked, l.conn.renewAt)
		defer cancel()
	}

	var m *amqp.Message
	err := waiting.Err()
	if err == nil {
		m, err = l.receiver.Receive(waiting, nil)
	}
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(waiting.Err(), context.DeadlineExceeded) && l.awaitHost(linked) == nil:
		l.end(errStopped)
		return nil, nil
	default:
		l.end(err)
		return nil, r.source.broker.outage(context.Cause(l.alive))
	}

	messages := []*amqp.Message{m}
	for size := 0; size < batchBytes; {
		for _, section := range m.Data {
			size += len(section)
		}
		m = l.receiver.Prefetched()
		if m == nil {
			break
		}
		messages = append(messages, m)
	}
	return messages, nil
}

func (r *reader) inputs(messages []*amqp.Message) []connector.Input {
	inputs := make([]connector.Input, len(messages))
	deliveries := r.link.track(messages)
	address := r.source.settings.String("amqp.source")
	for i := range deliveries {
		d, in := &deliveries[i], &inputs[i]
		r.count++
		*in = connector.Input{Raw: d.raw, Origin: address + "#" + strconv.FormatInt(r.count, 10), Handle: d}
		if d.tooLarge {
			in.Err = fmt.Errorf("the message is larger than %d bytes; raise record.max.bytes in the worker's file, or set amqp.error.handling=BROKER_REJECT "+
				"if the queue has a dead letter address", r.source.broker.maxMessage)
		}
		if !r.link.isRabbit || r.link.isRabbit3 {
			continue
		}
		if position := positionOf(d.message, d.raw); position != nil {
			r.last = position
			in.Origin = address + "@" + strconv.FormatUint(position.offset, 10)
			in.Partition, in.Offset = r.source.streamPartition(), position.String()
		}
	}
	return inputs
}

// Judge implements [connector.Settler].
func (r *reader) Judge(in *connector.Input, f connector.Failure) (proceed bool) {
	tooLarge := in.Err != nil
	var handling string
	if f.Declared || tooLarge {
		handling = r.source.onRefusal
	}
	proceed = handling == drop || handling == brokerReject || handling != fail && f.Tolerated

	var result outcome
	switch {
	case handling == drop && !tooLarge:
		result = accept
		r.dropped.Add(1)
	case handling == brokerReject, r.source.settings.Bool("amqp.consumer.reject.on.error"):
		result = reject
	case !proceed:
		result = release
	case f.DeadLettered && !tooLarge:
		result = accept
	default:
		// Kafka will not have the message's bytes, so only the broker's dead letter address can keep it.
		result = reject
	}
	in.Handle.(*delivery).decide(result, shorten(f.Err.Error(), maxReason))

	if tooLarge && result == reject {
		r.task.Log.Warn("message rejected", "message", in.Origin, "error", f.Err)
	}
	if f.Declared && r.source.settings.Bool("amqp.unsupported.type.log") {
		args := []any{"message", in.Origin, "handling", cmp.Or(handling, "errors.tolerance"), "dropped_so_far", r.dropped.Load(), "error", f.Err}
		if r.source.settings.Bool("amqp.unsupported.type.log.include.body") {
			args = append(args, "base64", base64.StdEncoding.EncodeToString(in.Raw[:min(len(in.Raw), maxLogged)]))
		}
		r.refusals.Warn("message cannot be converted", args...)
	}
	return proceed
}

// Settle implements [connector.Settler].
func (r *reader) Settle(in *connector.Input) {
	r.settledAny.Store(true)
	in.Handle.(*delivery).settle()
}

// Refuse implements [connector.Settler]. Judge has chosen whether the broker gets the message back, or rejects it.
func (r *reader) Refuse(in *connector.Input) { in.Handle.(*delivery).settle() }

func (r *reader) Close() error {
	if r.link != nil {
		if lost := len(r.link.close()); lost > 0 {
			r.task.Log.Warn("messages that were in transit are lost, as AT_MOST_ONCE allows", "count", lost)
		}
	}
	if n := r.dropped.Load(); n > 0 {
		r.task.Log.Warn("messages were dropped by amqp.error.handling=DROP", "count", n)
	}
	return nil
}
