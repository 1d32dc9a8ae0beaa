package zeebe

import (
	"context"

	"google.golang.org/grpc/codes"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

// A writer publishes one task's messages.
type writer struct {
	client   *client
	failures failureHistory
}

func (w *writer) Write(ctx context.Context, messages []connector.Message) error {
	for _, m := range messages {
		if err := w.publish(ctx, m.Payload.(*message)); err != nil {
			return err
		}
	}
	return nil
}

// publish makes one attempt at a message, and judges the reply in the light of earlier ones.
func (w *writer) publish(ctx context.Context, m *message) error {
	to := w.client.to
	failuresAtSend := w.failures.count.Load()
	r, err := w.client.call(ctx, func(ctx context.Context) error {
		_, err := w.client.gateway.PublishMessage(ctx, &m.request)
		return err
	})
	if err != nil {
		return err
	}
	err = classifyPublish(to, r)
	switch {
	case err == nil:
		w.failures.passed(failuresAtSend)
	case !failure.IsTemporary(err) || !mayBeTheMessages(r):
		m.failures = failureRun{}
	case w.failures.failed(&m.failures, processingError.MatchString(r.Message()), to.now()):
		advice := "Zeebe keeps failing on this message while it takes others; the logs of the gateway and the broker have the cause"
		return &connector.RecordError{Err: to.explain(r, advice)}
	}
	return err
}

// classifyPublish turns the reply to a message into nil, a record error, a temporary error or a fatal error.
func classifyPublish(to *connection, r reply) error {
	refused := func(advice string) error { return &connector.RecordError{Err: to.explain(r, advice)} }
	code := r.Code()
	switch {
	case code == codes.OK, code == codes.AlreadyExists:
		to.logins.accepted()
		return nil
	case tooLarge.MatchString(r.Message()):
		return refused("the message is too large; send fewer variables, or raise the limit of Zeebe or of the proxy in front of it")
	case code == codes.InvalidArgument && !r.refusesTenant(), code == codes.Internal && unconvertible.MatchString(r.Message()):
		return refused("Zeebe cannot take this message's name, correlation key or variables")
	case code == codes.FailedPrecondition && wrongPartition.MatchString(r.Message()):
		return to.temporary(r, "the message reached the wrong partition, as happens while a cluster grows")
	default:
		return to.classify(r)
	}
}

// mayBeTheMessages reports whether a reply that looks like an outage can also be caused by one message.
// Some gateways answer an oversize request by resetting its stream.
func mayBeTheMessages(r reply) bool {
	return r.Code() == codes.Internal || r.Code() == codes.Canceled && streamReset.MatchString(r.Message())
}

func (w *writer) Close() error { return w.client.close() }
