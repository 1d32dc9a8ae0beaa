package task

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

// An intake is the reading side of a source task.
type intake struct {
	*reporter
	reader   connector.Reader
	upstream *outage.Outage
}

func runSource(ctx context.Context, t *Task) error {
	plan := t.connector.Source.Plan()
	s := &source{plan: plan}
	var offsets map[string]string
	if plan.StoresOffsets {
		if err := t.kafka().Retry(ctx, func() (err error) {
			s.cursor, offsets, err = t.cluster.OpenOffsets(ctx, t.connector.Name, t.ID)
			return err
		}); err != nil {
			return err
		}
		defer s.closeCursor()
	}
	reporter, err := t.openReporter(ctx)
	if err != nil {
		return err
	}
	defer reporter.close()
	reader, err := t.connector.Source.Open(t.Task, offsets)
	if err != nil {
		return err
	}
	defer reader.Close()
	reporter.settler, _ = reader.(connector.Settler)

	s.intake = &intake{reporter, reader, t.stats.Outages.For("source")}
	if plan.ExactlyOnce != nil {
		return (&onceSource{intake: s.intake, Ledger: plan.ExactlyOnce}).run(ctx)
	}
	return s.run(ctx)
}

// read returns the next batch, with the outcome of each input that was admitted, valid until the next call.
func (in *intake) read(ctx context.Context) (entries []delivery.Entry[*connector.Input], outcomes []*pipeline.Outcome, err error) {
	var inputs []connector.Input
	if err = in.upstream.Retry(ctx, func() (err error) {
		inputs, err = in.reader.Read(ctx)
		return err
	}); err != nil {
		return nil, nil, err
	}
	entries, outcomes = make([]delivery.Entry[*connector.Input], len(inputs)), make([]*pipeline.Outcome, len(inputs))
	items := make([]pipeline.Item, 0, len(inputs))
	now := time.Now()
	in.stats.Read.Add(int64(len(inputs)))
	for i := range inputs {
		in.stats.ReadBytes.Add(int64(len(inputs[i].Raw)))
		item, failure := Admit(in.connector, &inputs[i])
		if entries[i] = (delivery.Entry[*connector.Input]{Source: &inputs[i], Read: now, Size: len(inputs[i].Raw), Failure: failure}); failure == nil {
			items = append(items, item)
		}
	}
	processed, err := in.process(ctx, items)
	if err != nil {
		return nil, nil, err
	}
	messages := make([]connector.Message, 0, len(items))
	for i := range entries {
		if e, first := &entries[i], len(messages); e.Failure == nil {
			outcomes[i], processed = &processed[0], processed[1:]
			messages, e.Failure = in.preparer.Prepare(messages, in.connector, connector.Position{}, outcomes[i])
			e.Messages = slices.Clip(messages[first:])
		}
	}
	topic := ""
	for _, m := range messages {
		if r := m.Payload.(*kgo.Record); r.Topic != topic {
			topic = r.Topic
			in.stats.Used(topic)
		}
	}
	return entries, outcomes, nil
}

func (in *intake) settle(input *connector.Input) {
	if in.settler != nil {
		in.settler.Settle(input)
	}
}
