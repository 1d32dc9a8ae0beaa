package task

import (
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/input"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// A Preparer turns what was read into the pipeline's items, and their results into the connector's messages.
// It is not safe for concurrent use.
type Preparer struct {
	Connector *config.Connector

	memory itemMemory
	record connector.Record // A sink is handed its address, so a new one would be allocated each time.
}

// An itemMemory holds one batch's items. A task borrows it only for as long as it works on them.
type itemMemory struct {
	batch   []pipeline.Item
	headers []connector.WireHeader
}

var spareItemMemory = sync.Pool{New: func() any { return &itemMemory{} }}

// isMarker reports whether r only marks the end of a transaction, or moves a source's offset on. Its offset is committed like any other.
func isMarker(r *delivery.Record) bool {
	if r.Kafka != nil {
		return r.Kafka.Attrs.IsControl()
	}
	return r.Input.IsOffsetOnly
}

// items returns an item for each of the batch's records, and counts them as read.
func (p *Preparer) items(batch *delivery.Batch, stats *metrics.Task) []pipeline.Item {
	p.memory = *spareItemMemory.Get().(*itemMemory)
	var records, bytes int
	for i := range batch.Records {
		r := &batch.Records[i]
		switch {
		case isMarker(r):
			p.memory.batch = append(p.memory.batch, pipeline.Empty())
			continue
		case r.Kafka != nil:
			p.memory.batch = slices.Grow(p.memory.batch, 1)[:i+1]
			p.fill(&p.memory.batch[i], r.Kafka)
			p.memory.batch[i].Incarnation = r.Stream.Incarnation
			r.Size = p.memory.batch[i].Wire.Size()
		default:
			p.memory.batch = append(p.memory.batch, p.Admit(r.Input))
			r.Size = len(r.Input.Raw)
		}
		records++
		bytes += r.Size
	}
	stats.Read.Add(int64(records))
	stats.ReadBytes.Add(int64(bytes))
	return p.memory.batch
}

// forget drops the references to the last batch, and gives its memory back.
func (p *Preparer) forget() {
	clear(p.memory.batch)
	clear(p.memory.headers)
	spareItemMemory.Put(&itemMemory{p.memory.batch[:0], p.memory.headers[:0]})
	*p = Preparer{Connector: p.Connector}
}

// FromKafka turns what a sink has read into an item.
func (p *Preparer) FromKafka(r *kgo.Record) (item pipeline.Item) {
	p.fill(&item, r)
	return item
}

// fill is FromKafka for an item that is in its place already, and is empty.
func (p *Preparer) fill(item *pipeline.Item, r *kgo.Record) {
	first := len(p.memory.headers)
	for _, h := range r.Headers {
		p.memory.headers = append(p.memory.headers, connector.WireHeader{Name: h.Key, Value: h.Value})
	}
	item.Topic, item.Partition, item.Offset = r.Topic, r.Partition, r.Offset
	item.Timestamp = max(r.Timestamp.UnixMilli(), abi.None)
	item.Wire.Key, item.Wire.Value, item.Wire.Headers = r.Key, r.Value, p.memory.headers[first:]
	item.MarkAsRead()
}

// Admit turns what a source has read into an item.
func (p *Preparer) Admit(in *connector.Input) pipeline.Item {
	var r abi.Record
	err := in.Err
	switch {
	case err != nil:
	case in.Record != nil:
		r = *in.Record
	default:
		r, err = p.Connector.Source.Prepare(in.Raw)
	}
	if err != nil {
		return pipeline.Failed(&pipeline.Failure{Stage: pipeline.TaskPoll, Class: p.Connector.Class, Err: err})
	}
	return pipeline.FromValues(r)
}

// messages gives r its messages, or returns why it has failed.
func (p *Preparer) messages(batch *delivery.Batch, r *delivery.Record, o *pipeline.Outcome) (err error) {
	p.record.Arena = &batch.Arena
	if read := r.Kafka; read != nil {
		origin := &p.record.Origin
		origin.Topic, origin.Partition, origin.Offset, origin.Incarnation = read.Topic, read.Partition, read.Offset, r.Stream.Incarnation
		p.record.ReadKey, p.record.ReadValue = read.Key, read.Value
		p.record.EndAtStart = r.Stream.EndAtStart
	}
	if len(o.ID) > 0 {
		r.Identity = input.Identify(o.ID, o.Decoded)
	}
	first := len(batch.Messages)
	batch.Messages, err = p.appendMessages(batch.Messages, o)
	r.Messages = slices.Clip(batch.Messages[first:])
	return err
}

// Prepare appends the messages for one record's results. When the record has
// failed, or one of its results fails, it appends none and returns a *pipeline.Failure.
func (p *Preparer) Prepare(messages []connector.Message, origin connector.Position, o *pipeline.Outcome) ([]connector.Message, error) {
	p.record.Origin = origin
	return p.appendMessages(messages, o)
}

func (p *Preparer) appendMessages(messages []connector.Message, o *pipeline.Outcome) ([]connector.Message, error) {
	if o.Failure != nil {
		return messages, o.Failure
	}
	if o.Plugin != nil {
		p.record.Plugin = o.Plugin
	}
	first := len(messages)
	for i := range o.Results {
		p.record.Record = o.Results[i].Record
		p.record.Wire = o.Results[i].Wire
		p.record.Mapped = o.Results[i].Mapped()
		p.record.Sequence = i
		m, err := p.message()
		if err != nil {
			return slices.Delete(messages, first, len(messages)), writeFailure(p.Connector, err)
		}
		messages = append(messages, m)
	}
	return messages, nil
}

// message makes the message for p.record.
func (p *Preparer) message() (connector.Message, error) {
	r := &p.record
	if p.Connector.Sink != nil {
		return p.Connector.Sink.Prepare(r)
	}
	if err := kafka.CheckTopic(r.Topic); err != nil {
		return connector.Message{}, fmt.Errorf("its topic: %w", err)
	}
	return r.KafkaMessage("", r.Topic, r.Partition), nil
}

// writeFailure is a record's failure after the pipeline.
func writeFailure(c *config.Connector, err error) *pipeline.Failure {
	if c.Source != nil {
		return &pipeline.Failure{Stage: pipeline.KafkaProduce, Class: c.Class, Err: err}
	}
	return &pipeline.Failure{Stage: pipeline.TaskPut, Class: c.Class, Err: err}
}

// noteTopics records the topics that a source writes to.
func noteTopics(stats *metrics.Task, messages []connector.Message) {
	last := ""
	for _, m := range messages {
		if topic := m.Payload.(*kgo.Record).Topic; topic != last {
			stats.Used(topic)
			last = topic
		}
	}
}
