package amqp

import (
	"context"
	"fmt"
	"strings"

	"github.com/Azure/go-amqp"
)

// receiverOptions returns what a link asks of the broker. Credit is issued manually, so that it can be stopped before
// messages are released.
func (s *source) receiverOptions(conn *connection, task int, streamOffset uint64) *amqp.ReceiverOptions {
	options := &amqp.ReceiverOptions{
		Name:               s.nameFor(task, "amqp.consumer.link.name", "amqp.consumer.link.name.prefix"),
		Credit:             -1,
		SourceCapabilities: s.capabilities(conn),
		SourceExpiryPolicy: amqp.ExpiryPolicyLinkDetach,
	}
	// RabbitMQ 3 refuses an offset for a queue that is not a stream.
	if conn.isProduct("rabbitmq") && !conn.isRabbit3() {
		options.Filters = []amqp.LinkFilter{amqp.NewLinkFilter(streamFilter, 0, streamOffset)}
	}
	// RabbitMQ 3 has no subscriptions. It declares the queue as durable as the link, and refuses one that exists otherwise.
	if s.isDurable() && (!conn.isRabbit3() || s.settings.Has(durableSetting)) {
		options.SourceDurability = amqp.DurabilityConfiguration
		options.SourceExpiryPolicy = amqp.ExpiryPolicyNever
	}
	if s.qos == atMostOnce {
		options.RequestedSenderSettleMode = amqp.SenderSettleModeSettled.Ptr()
	} else {
		// By default a broker may settle each message as it sends it, and then a crash would lose messages.
		options.RequestedSenderSettleMode = amqp.SenderSettleModeUnsettled.Ptr()
	}
	return options
}

// attach starts receiving.
func (s *source) attach(ctx context.Context, conn *connection, task int, streamOffset uint64) (*amqp.Session, *amqp.Receiver, error) {
	if conn.isProduct("rabbitmq") {
		if err := s.checkRabbitAddress(); err != nil {
			return nil, nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	session, err := conn.client.NewSession(ctx, nil)
	if err != nil {
		return nil, nil, s.broker.classify(err)
	}
	receiver, err := session.NewReceiver(ctx, s.settings.String("amqp.source"), s.receiverOptions(conn, task, streamOffset))
	if err == nil {
		err = receiver.IssueCredit(firstWindow)
	}
	if err != nil {
		return nil, nil, s.broker.classify(fmt.Errorf("attaching to %s: %w", s.settings.String("amqp.source"), err))
	}
	return session, receiver, nil
}

// advise is the source's [adviser].
func (s *source) advise(condition amqp.ErrCond, text string) string {
	switch {
	case condition == amqp.ErrCondUnauthorizedAccess:
		return "give the user permission to read the source, or check amqp.virtual.host"
	case strings.Contains(text, "not configured for queue support") && s.needsQueue():
		return "the address is a topic, and " + durableAdvice
	case strings.Contains(text, "is not configured for"), condition == amqp.ErrCondInvalidField, condition == amqp.ErrCondNotImplemented:
		return "check amqp.source and amqp.source.capabilities"
	case strings.Contains(text, "settlement mode"):
		return "the broker cannot give this amqp.consumer.qos"
	default:
		return ""
	}
}
