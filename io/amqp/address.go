package amqp

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	durableSetting      = "amqp.consumer.durable"
	capabilitiesSetting = "amqp.source.capabilities"

	durableAdvice = "a subscription that is not durable loses what is sent while the task is paused, moved or down; " +
		"remove " + durableSetting + ", or accept that with amqp.consumer.qos=" + atMostOnce
)

var eventHubsAddress = regexp.MustCompile(`(?i)/ConsumerGroups/[^/]+/Partitions/[^/]+/?$`)

// checkAddress refuses an address that cannot give the guarantee, as far as the config shows that.
func (s *source) checkAddress(problems *settings.Problems) {
	address := s.settings.String("amqp.source")
	if eventHubsAddress.MatchString(address) {
		problems.Errorf("amqp.source", "is a partition of Azure Event Hubs, which keeps no position for an AMQP link, so each start would read it all again; "+
			"read the hub through its Kafka endpoint with KafkaSink")
	}
	isTopic := slices.Contains(s.settings.List(capabilitiesSetting), "topic") || strings.HasPrefix(address, "topic://")
	if isTopic && s.needsQueue() {
		problems.Errorf(durableSetting, "is false for a topic, and %s", durableAdvice)
	}
}

// isDurable reports whether the link asks for a durable subscription. That has no effect on a queue.
func (s *source) isDurable() bool {
	if s.settings.Has(durableSetting) {
		return s.settings.Bool(durableSetting)
	}
	return s.qos != atMostOnce
}

// needsQueue reports whether the guarantee would not hold if the address were a topic.
func (s *source) needsQueue() bool { return !s.isDurable() && s.qos != atMostOnce }

// capabilities returns what the link asks of its address. Artemis subscribes to a multicast address without saying so,
// but refuses it when it is asked for a queue.
func (s *source) capabilities(conn *connection) []string {
	capabilities := s.settings.List(capabilitiesSetting)
	namesQueue := strings.Contains(s.settings.String("amqp.source"), "::")
	if conn.isProduct("artemis") && s.needsQueue() && !namesQueue && !slices.Contains(capabilities, "queue") {
		return append(slices.Clip(capabilities), "queue")
	}
	return capabilities
}

// checkRabbitAddress refuses the addresses for which RabbitMQ makes a new queue for each link, durable or not.
func (s *source) checkRabbitAddress() error {
	address := s.settings.String("amqp.source")
	if s.qos == atMostOnce || !strings.HasPrefix(address, "/exchange/") && !strings.HasPrefix(address, "/topic/") {
		return nil
	}
	return errors.New("RabbitMQ gives each link to " + address + " a new queue, so what is sent while the task is paused, moved or down would be lost; " +
		"bind a durable queue to the exchange, and set amqp.source=/queues/NAME")
}
