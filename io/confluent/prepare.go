package confluent

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// An output is what one record of a stream becomes: no message, one, or two for an update.
// Keys and values that use a registry hold the schema id 0 until they are written.
type output struct {
	encoders *encoders
	topic    string
	records  []*kgo.Record
}

// Records returns the messages, for `ferrule try` to show.
func (o *output) Records() []*kgo.Record { return o.records }

func (s *sink) Prepare(r *connector.Record) (connector.Message, error) {
	st := cmp.Or(s.streams[r.Origin.Topic], s.others)
	if st == nil { // `ferrule try` takes records of any topic.
		return connector.Message{}, fmt.Errorf("the connector does not read the stream %q; add it to topics", r.Origin.Topic)
	}
	out := &output{topic: s.topicOf(st, r.Topic)}
	m := connector.Message{Lane: r.Origin.Topic + ":" + strconv.Itoa(int(r.Origin.Partition)), Payload: out}
	if err := kafka.CheckTopic(out.topic); err != nil {
		return m, fmt.Errorf("topic.template: %w", err)
	}
	if s.home && s.reads(out.topic) {
		return m, fmt.Errorf("topic.template: it would go to %s, which this connector reads", out.topic)
	}

	value, err := s.parse(r.Value)
	if err != nil || st.change && value.IsNull() { // The tombstone that follows a delete adds nothing.
		return m, err
	}
	c := change{op: 'c', after: value}
	schema := value.Schema
	if st.change {
		c, schema, err = readChange(value)
	} else if !value.Kind().IsObject() {
		err = fmt.Errorf("an append stream holds rows, but this is %v; filter such records out, or check value.converter", value.Kind())
	}
	if err == nil {
		err = st.checkColumns(c.after)
	}
	if err == nil {
		out.encoders, err = s.formats.encodersFor(st, schema)
	}
	if err == nil {
		b := builder{formats: &s.formats, stream: st, out: out, schemaless: st.declared == nil && schema == nil}
		err = b.add(c)
	}
	for _, record := range out.records {
		record.Topic = out.topic
		record.Partition = abi.None
		if r.Timestamp >= 0 {
			record.Timestamp = time.UnixMilli(r.Timestamp)
		}
		m.Size += len(record.Key) + len(record.Value)
		// Writing only the first half of an update would delete the row, so both halves must fit.
		if limit := s.target.client.MaxRequestSize; err == nil && len(out.records) > 1 && kafka.MayNotFit(record, limit) {
			err = fmt.Errorf("a row of this update is too large for %smax.request.size, which is %d", producerPrefix, limit)
		}
	}
	return m, err
}

// parse reads JSON that the converter has left as text or bytes, as the default one does.
func (s *sink) parse(d abi.Data) (abi.Data, error) {
	text := d.Bytes()
	if text == nil {
		return d, nil
	}
	parsed := make(abi.Builder, 0, 2*len(text))
	if err := (&jsonvalue.Reader{MaxDepth: s.maxDepth}).Read(&parsed, text); err != nil {
		return d, fmt.Errorf("the value: %w; set value.converter to the stream's format", err)
	}
	return abi.Data{Value: abi.Value(parsed)}, nil
}
