//go:build real

package faults

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

const (
	rabbitMQ = "RabbitMQ"
	artemis  = "Artemis"
	// sinkQueue is the queue, on each broker, that its sink sends to.
	sinkQueue = "results"
)

// addAMQPSinks starts Artemis, and adds a sink for it and one for the RabbitMQ that addAMQPSources has started.
func (s *suite) addAMQPSinks() {
	s.artemis = peer.Artemis(s.t, sinkQueue)
	brokersProxy := newProxy(s.t)
	s.proxies = append(s.proxies, brokersProxy)
	s.outputProxies = append(s.outputProxies, brokersProxy)
	s.addAMQPSink(rabbitMQ, s.rabbit, brokersProxy)
	s.addAMQPSink(artemis, s.artemis, brokersProxy)
}

func (s *suite) addAMQPSink(name string, broker *peer.AMQPBroker, through *proxy) {
	r := s.addSink("amqp-sink-"+strings.ToLower(name), atLeastOnce, config{
		"connector.class":    "AmqpSink",
		"amqp.host":          "127.0.0.1",
		"amqp.port":          peer.Port(through.forward(broker.Addr)),
		"amqp.target":        broker.Prefix + sinkQueue,
		"amqp.auth.username": peer.AMQPUser,
		"amqp.auth.password": peer.AMQPPassword,
	})
	r.takesLarge = true
	r.sendsTo = name
	followed := &followedQueue{broker: broker, each: r.output.addResult, takenBy: map[any]*amqp.Conn{}}
	s.t.Cleanup(followed.disconnect)
	s.finishers = append(s.finishers, follow(s.t, followed.read))
}

func (s *suite) killArtemis(*rand.Rand) {
	s.artemis.Kill(s.t)
	s.artemis.Start(s.t)
}

// A followedQueue takes the messages of a sink's queue, and connects again when its broker has restarted.
type followedQueue struct {
	broker *peer.AMQPBroker
	each   func(body []byte)
	// takenBy has the connection that first took each message id. A broker that restarts gives out messages again
	// whose acceptance it had not stored. Those are not the sink's repeats, so only that connection counts an id.
	takenBy map[any]*amqp.Conn

	conn     *amqp.Conn // nil while there is none
	session  *amqp.Session
	receiver *amqp.Receiver
	isMarked bool // The message that marks the queue's end has been sent.
}

// read is the function for [follow].
func (q *followedQueue) read(ctx context.Context, ending bool) (atEnd bool) {
	atEnd, err := q.takeNext(ctx, ending)
	if err != nil {
		q.disconnect()
		time.Sleep(pollInterval)
	}
	return atEnd
}

// takeNext takes one message, if one comes soon.
func (q *followedQueue) takeNext(ctx context.Context, ending bool) (atEnd bool, err error) {
	if q.conn == nil {
		if err := q.connect(ctx); err != nil {
			return false, err
		}
	}
	if ending && !q.isMarked {
		if err := q.markEnd(ctx); err != nil {
			return false, err
		}
	}
	soon, cancel := context.WithTimeout(ctx, pollInterval)
	defer cancel()
	m, err := q.receiver.Receive(soon, nil)
	switch {
	case err != nil && soon.Err() == nil:
		return false, err
	case m == nil:
		return false, nil
	case m.Value == true:
		return true, nil
	}
	id := m.Properties.MessageID
	if q.takenBy[id] == nil {
		q.takenBy[id] = q.conn
	}
	if q.takenBy[id] == q.conn {
		q.each(m.GetData())
	}
	return false, q.receiver.AcceptMessage(ctx, m)
}

func (q *followedQueue) connect(ctx context.Context) (err error) {
	q.conn, err = q.broker.Dial(ctx)
	if err != nil {
		return err
	}
	q.session, err = q.conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	q.receiver, err = q.session.NewReceiver(ctx, q.broker.Prefix+sinkQueue, &amqp.ReceiverOptions{Credit: credit})
	return err
}

func (q *followedQueue) markEnd(ctx context.Context) error {
	sender, err := q.session.NewSender(ctx, q.broker.Prefix+sinkQueue, nil)
	if err != nil {
		return err
	}
	err = sender.Send(ctx, &amqp.Message{Value: true}, nil)
	q.isMarked = err == nil
	return err
}

func (q *followedQueue) disconnect() {
	if q.conn != nil {
		q.conn.Close()
		q.conn = nil
	}
}
