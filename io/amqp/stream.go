package amqp

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/host/connector"
)

// A RabbitMQ stream keeps no position for its consumers, so the host stores one. Nothing in the link's handshake says
// that a queue is a stream. So every link to RabbitMQ names an offset, which other queues ignore, and a stream is
// recognized by its messages.
const (
	streamFilter     = "rabbitmq:stream-offset-spec"
	streamAnnotation = "x-stream-offset"

	// resumeTimeout limits the wait for the message that a task has read last.
	resumeTimeout = 30 * time.Second

	resetAdvice = "if the stream was deleted and created again, stop the connector and delete its offsets (DELETE /connectors/NAME/offsets)"
)

// A streamPosition is the last message that has been read from a stream.
type streamPosition struct {
	offset   uint64
	checksum string // empty when an operator has set the offset
}

var positionPattern = regexp.MustCompile(`^offset=(\d{1,18})(?: checksum=([0-9a-f]{8}))?$`)

func (p *streamPosition) String() string {
	return "offset=" + strconv.FormatUint(p.offset, 10) + " checksum=" + p.checksum
}

// parsePosition returns nil for an empty text.
func parsePosition(text string) (*streamPosition, error) {
	if text == "" {
		return nil, nil
	}
	match := positionPattern.FindStringSubmatch(text)
	if match == nil {
		return nil, fmt.Errorf("the stream's stored offset is %q; set it to offset=N, where N is the last offset to skip", text)
	}
	offset, err := strconv.ParseUint(match[1], 10, 64)
	return &streamPosition{offset: offset, checksum: match[2]}, err
}

// streamPartition names the stream among the connector's offsets. It leaves out the host, since a cluster has many.
func (s *source) streamPartition() string {
	return "stream " + s.settings.String("amqp.virtual.host") + s.settings.String("amqp.source")
}

// positionOf returns the position of a message from RabbitMQ, or nil if it is not from a stream. A message that was
// moved from a stream to a queue may still have the annotation, but only a stream uses the offset as the delivery tag.
func positionOf(m *amqp.Message, raw []byte) *streamPosition {
	encoded := annotation(raw, streamAnnotation)
	if encoded == nil || bigEndian(encoded[1:]) != bigEndian(m.DeliveryTag) {
		return nil
	}
	return &streamPosition{offset: bigEndian(m.DeliveryTag), checksum: checksum(raw)}
}

func bigEndian(p []byte) (n uint64) {
	for _, b := range p {
		n = n<<8 | uint64(b)
	}
	return n
}

// startOffset returns the offset that a new link asks for. A stream starts at its oldest message if that is later.
func (r *reader) startOffset() uint64 {
	switch {
	case r.last == nil:
		return uint64(r.source.settings.Int("amqp.stream.start.offset"))
	case r.last.checksum == "":
		return r.last.offset + 1
	default:
		return r.last.offset // That message is read again, so that checkResume can compare it.
	}
}

// checkResume reads a new link's first message, and returns it unless it is the one that was read last.
// A stream that is created again counts from 0, so resuming it unchecked would skip its first messages.
func (r *reader) checkResume(ctx context.Context) ([]connector.Input, error) {
	last, address := r.last, r.source.settings.String("amqp.source")
	waiting, cancel := context.WithTimeout(ctx, resumeTimeout)
	defer cancel()
	m, err := r.link.receiver.Receive(waiting, nil)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s has not sent its message at the stored offset %d; %s", address, last.offset, resetAdvice)
	}
	if err != nil {
		r.link.end(err)
		return nil, r.source.broker.outage(err)
	}

	inputs := r.inputs([]*amqp.Message{m})
	switch {
	case inputs[0].Offset == "":
	case *r.last == *last:
		r.Settle(&inputs[0])
		return nil, nil
	case r.last.offset <= last.offset:
		return nil, fmt.Errorf("the message at the stored offset %d of %s is not the one that was read there; %s", last.offset, address, resetAdvice)
	case r.last.offset > last.offset+1:
		r.notify(fmt.Sprintf("the stream's retention removed the offsets %d to %d before they were read", last.offset+1, r.last.offset-1))
	}
	return inputs, nil
}

// standBy is for every task but the first, once it has found a stream. Each link to a stream gets all of its messages.
func (r *reader) standBy(ctx context.Context) error {
	r.link.close()
	r.link = nil
	r.notify("this task is idle, since task 0 reads the whole stream; set tasks.max=1")
	<-ctx.Done()
	return ctx.Err()
}

// checkRabbit3Stream refuses a stream of RabbitMQ 3, where each link starts at the stream's end.
// A message that was moved from a stream to a queue looks the same there, so the advice covers that too.
func (r *reader) checkRabbit3Stream(inputs []connector.Input) error {
	isFromStream := func(in connector.Input) bool { return annotation(in.Raw, streamAnnotation) != nil }
	if !r.link.isRabbit3 || r.source.qos == atMostOnce || !slices.ContainsFunc(inputs, isFromStream) {
		return nil
	}
	return errors.New("the messages come from a stream, which RabbitMQ 3 cannot resume for this task, so what is sent while it is paused, moved or down would be lost; " +
		"upgrade to RabbitMQ 4, or accept that with amqp.consumer.qos=" + atMostOnce + "; if they were moved to a queue, remove their header " + streamAnnotation)
}

func (r *reader) notify(message string) {
	r.task.Log.Warn(message)
	r.task.Notice("amqp.source", message)
}
