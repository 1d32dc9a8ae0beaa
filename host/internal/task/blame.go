package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

// A write is one message of a transaction.
type write struct {
	connector.Message
	of       *kgo.Record
	isLetter bool
}

func (t *transactor) send(ctx context.Context, session *kgo.GroupTransactSession, writes []write) error {
	messages := make([]connector.Message, len(writes))
	for i := range writes {
		messages[i] = writes[i].Message
	}
	kafkawrite.Unsend(messages)
	return t.kafka().Await(func() error { return kafkawrite.Send(ctx, session.Client(), messages) })
}

// blame looks among suspects for one that Kafka refuses alone, in transactions that it aborts. The largest goes first, and then
// half of the rest at a time. Reading them again would not do: after each rewind, another partition's records may come first.
func (t *transactor) blame(ctx context.Context, session *kgo.GroupTransactSession, suspects []write) error {
	slices.SortStableFunc(suspects, func(a, b write) int { return cmp.Compare(b.Size, a.Size) })
	for n := 1; len(suspects) > 0; n = max(1, len(suspects)/2) {
		if err := session.Begin(); err != nil {
			return unsure(err)
		}
		err := t.send(ctx, session, suspects[:n])
		if _, endErr := session.End(ctx, kgo.TryAbort); endErr != nil {
			return unsure(endErr)
		}
		switch _, refused := errors.AsType[*connector.RecordError](err); {
		case err == nil:
			suspects = suspects[n:]
		case !refused:
			return unsure(err)
		case n > 1:
			suspects = suspects[:n]
		case suspects[0].isLetter:
			return fmt.Errorf("%s: %s", t.reporter.deadLetters.Name, err.Error())
		default:
			t.refused[position(suspects[0].of)], t.limit, t.suspects = err, 0, 0
			return nil
		}
	}
	return nil
}
