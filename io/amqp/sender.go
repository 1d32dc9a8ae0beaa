package amqp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Azure/go-amqp"
)

// goodbyeTimeout limits how long a sender takes to tell the broker that it closes. No message depends on that.
const goodbyeTimeout = time.Second

// A sender is one connection with its one sending link.
type sender struct {
	sink     *sink
	conn     *connection
	link     *amqp.Sender
	isBroken bool
}

// openSender connects and attaches. The name is both the container id and the link's name.
func (s *sink) openSender(ctx context.Context, name string) (*sender, error) {
	conn, err := s.broker.connect(ctx, name)
	if err != nil {
		return nil, err
	}
	opened := &sender{sink: s, conn: conn}
	if conn.isProduct("artemis") && strings.Contains(s.target, "::") && len(s.capabilities) == 0 {
		opened.close()
		return nil, errors.New(targetSetting + " names one queue of an address, and Artemis discards messages if it takes that queue for the wrong kind; " +
			"set " + targetCapabilitiesSetting + " to queue for an anycast queue, or to topic for a multicast one")
	}
	if err := opened.attach(ctx, name); err != nil {
		opened.close()
		return nil, s.broker.classify(fmt.Errorf("attaching to %s: %w", s.target, err))
	}
	return opened, nil
}

func (s *sender) attach(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.conn.abort)()
	session, err := s.conn.client.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	s.link, err = session.NewSender(ctx, s.sink.target, s.options(name))
	return err
}

// options returns what the link asks of the broker.
func (s *sender) options(name string) *amqp.SenderOptions {
	options := &amqp.SenderOptions{
		Name:               name,
		SettlementMode:     amqp.SenderSettleModeUnsettled.Ptr(),
		TargetCapabilities: s.sink.capabilities,
		TargetExpiryPolicy: amqp.ExpiryPolicySessionEnd,
	}
	// Left to itself, Artemis creates a missing address as a multicast one with no queue, which discards every message.
	if s.conn.isProduct("artemis") && len(s.sink.capabilities) == 0 && !s.sink.isTopic() {
		options.TargetCapabilities = []string{"queue"}
	}
	// For an address in its older format, RabbitMQ creates a missing queue, and makes it only as durable as the target.
	if s.conn.isProduct("rabbitmq") {
		options.TargetDurability = amqp.DurabilityConfiguration
	}
	return options
}

// isUsable reports whether the sender can take another write.
func (s *sender) isUsable() bool {
	select {
	case <-s.conn.client.Done():
		return false
	default:
		return !s.isBroken && !s.conn.needsRenewal()
	}
}

func (s *sender) close() {
	defer time.AfterFunc(goodbyeTimeout, s.conn.abort).Stop()
	_ = s.conn.client.Close() // A write has already reported whatever went wrong.
}
