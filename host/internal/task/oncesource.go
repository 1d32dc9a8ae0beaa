package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

// A onceSource is a task that writes each input to Kafka exactly once, though the other side gives it at least once.
//
// Records and their inputs' ids are committed in one transaction, and the inputs are settled after
// it. If the task dies in between, they come again, and the ids say that they are only to be settled.
type onceSource struct {
	*intake
	*connector.Ledger

	client *kgo.Client
	known  *ids
	// pending outlives a session: the next one learns from the ids whether its last transaction was committed.
	pending []*job
}

// A job is one input with what is to be written for it.
type job struct {
	input       *connector.Input
	read        time.Time
	id, content digest
	hasID       bool
	messages    []connector.Message
	failure     error
	reported    bool // messages holds the dead letter, if there is one
}

func (s *onceSource) run(ctx context.Context) error {
	if err := s.createLedger(ctx); err != nil {
		return err
	}
	return s.kafka().Retry(ctx, func() error { return s.runSession(ctx) })
}

func (s *onceSource) runSession(ctx context.Context) (err error) {
	s.client, err = kgo.NewClient(slices.Concat(
		kafkawrite.Options(s.connector.Producer, s.Task.Task), transactional("connect-"+s.connector.Name+"-source"), []kgo.Opt{kafka.WatchRefusals(s.fail)},
	)...)
	if err != nil {
		return fmt.Errorf("the producer's settings do not allow transactions: %w", err)
	}
	defer s.client.Close()
	if _, _, err := s.client.ProducerID(ctx); err != nil {
		return kafkawrite.Classify(fmt.Errorf("starting transactions: %w", err))
	}
	if s.known, err = s.readLedger(ctx); err != nil {
		return err
	}
	s.kafka().Over()

	working, endWork := s.withGrace(ctx)
	defer endWork()
	for err == nil && ctx.Err() == nil {
		if len(s.pending) == 0 {
			err = s.fill(ctx)
		} else {
			err = s.write(working, len(s.pending))
		}
	}
	return err
}

func (s *onceSource) fill(ctx context.Context) error {
	entries, outcomes, err := s.read(ctx)
	for i, e := range entries {
		j := &job{input: e.Source, read: e.Read, messages: e.Messages, failure: e.Failure}
		if o := outcomes[i]; o != nil && len(o.ID) > 0 {
			j.id, j.content, j.hasID = digestOf(o.ID), digestOf(o.Decoded), true
		} else if j.failure == nil && len(j.messages) > 0 {
			j.failure = s.unidentified("it has no " + s.IDHeader)
		}
		s.pending = append(s.pending, j)
	}
	return err
}

func (s *onceSource) unidentified(problem string) error {
	return &pipeline.Failure{Stage: pipeline.TaskPoll, Class: s.connector.Class,
		Err: errors.New(problem + ", and exactly-once delivery needs an id of its own for each message; have the sender set one")}
}

// write commits and settles up to n of the pending jobs. A transaction that Kafka refuses is tried again in halves.
func (s *onceSource) write(ctx context.Context, n int) error {
	messages, added, n, err := s.gather(ctx, n)
	if err != nil {
		return err
	}
	sent := time.Now()
	err = s.kafka().Await(func() error { return s.commit(ctx, messages) })
	if len(messages) > 0 {
		s.stats.Committed(err)
	}
	if _, refused := errors.AsType[*connector.RecordError](err); refused {
		switch j := s.pending[0]; {
		case n > 1:
			return s.write(ctx, n/2)
		case j.failure != nil:
			return fmt.Errorf("%s: %s", s.deadLetters.Name, err.Error())
		default:
			j.failure = err
			return nil
		}
	}
	if err != nil {
		return err
	}
	letters := 0
	for _, j := range s.pending[:n] {
		if j.reported {
			letters += len(j.messages)
		}
		if content, ok := added[j.id]; ok && j.hasID {
			s.known.Add(j.id, content)
		}
		s.settle(j.input)
	}
	s.stats.DeadLetters.Add(int64(letters))
	s.acknowledged(len(messages)-len(added)-letters, s.pending[0].read, sent)
	s.pending = s.pending[n:]
	return nil
}

// gather returns what to write for the first n jobs, the ids among that, and how many jobs it covers:
// fewer, when one of them is to end the task, which it does once it is the first.
func (s *onceSource) gather(ctx context.Context, n int) (messages []connector.Message, added map[digest]digest, _ int, _ error) {
	added = map[digest]digest{}
	for i, j := range s.pending[:n] {
		content, seen := s.known.Peek(j.id)
		if !seen {
			content, seen = added[j.id]
		}
		if seen = seen && j.hasID; seen && content == j.content {
			continue
		} else if seen && j.failure == nil {
			j.failure = s.unidentified("its " + s.IDHeader + " is that of an earlier message with another body")
		}

		if j.failure != nil && !j.reported {
			if i > 0 {
				return messages, added, i, nil
			}
			letter, fatal := s.reportInput(j.input, j.failure)
			if fatal != nil {
				err := s.writeAlone(ctx, letter)
				if err == nil {
					s.settle(j.input)
				}
				return nil, nil, 0, errors.Join(fatal, err)
			}
			if j.messages, j.reported = nil, true; s.deadLetters.Writer != nil {
				j.messages = []connector.Message{letter}
			}
		}
		messages = append(messages, j.messages...)
		// A message that failed keeps its id free, so that it can be sent again once the cause is mended.
		if j.failure == nil && len(j.messages) > 0 {
			messages, added[j.id] = append(messages, s.ledgerEntry(j.id, j.content)), j.content
		}
	}
	return messages, added, n, nil
}

// commit returns a RecordError only when the transaction is known to be aborted.
func (s *onceSource) commit(ctx context.Context, messages []connector.Message) error {
	if len(messages) == 0 {
		return nil
	}
	if err := s.client.BeginTransaction(); err != nil {
		return unsure(err)
	}
	kafkawrite.Unsend(messages)
	err := kafkawrite.Send(ctx, s.client, messages)
	if _, refused := errors.AsType[*connector.RecordError](err); err != nil && !refused {
		return unsure(err)
	}
	if endErr := s.client.EndTransaction(ctx, err == nil); endErr != nil {
		return unsure(endErr)
	}
	return err
}
