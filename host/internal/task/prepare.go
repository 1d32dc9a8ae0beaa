package task

import (
	"fmt"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/kafkawrite"
)

// A Preparer makes a connector's messages. It is not safe for concurrent use.
type Preparer struct {
	record connector.Record // A sink is handed its address, so a new one would be allocated each time.
}

// Prepare appends the messages for one record's results. When the record has
// failed, or one result does, it appends none, and returns a *pipeline.Failure.
func (p *Preparer) Prepare(messages []connector.Message, c *config.Connector, origin connector.Position, o *pipeline.Outcome) ([]connector.Message, error) {
	if o.Failure != nil {
		return messages, o.Failure
	}
	first := len(messages)
	for i := range o.Results {
		r := &o.Results[i]
		var m connector.Message
		var err error
		if c.Sink != nil {
			p.record.Record, p.record.Wire, p.record.Origin, p.record.Sequence = r.Record, r.Wire, origin, i
			m, err = c.Sink.Prepare(&p.record)
		} else if err = kafka.CheckTopic(r.Topic); err == nil {
			m = kafkawrite.Message("", r.Topic, r.Partition, r.Timestamp, &r.Wire)
		} else {
			err = fmt.Errorf("its topic: %w", err)
		}
		if err != nil {
			return messages[:first], writeFailure(c, err)
		}
		messages = append(messages, m)
	}
	return messages, nil
}

// writeFailure is a record's failure after the pipeline.
func writeFailure(c *config.Connector, err error) *pipeline.Failure {
	if c.Source != nil {
		return &pipeline.Failure{Stage: pipeline.KafkaProduce, Class: c.Class, Err: err}
	}
	return &pipeline.Failure{Stage: pipeline.TaskPut, Class: c.Class, Err: err}
}

// Admit turns what a source has read into an item, or returns a *pipeline.Failure.
func Admit(c *config.Connector, in *connector.Input) (pipeline.Item, error) {
	if in.Err != nil {
		return pipeline.Item{}, &pipeline.Failure{Stage: pipeline.TaskPoll, Class: c.Class, Err: in.Err}
	}
	r, err := c.Source.Prepare(in.Raw)
	if err != nil {
		return pipeline.Item{}, &pipeline.Failure{Stage: pipeline.TaskPoll, Class: c.Class, Err: err}
	}
	return pipeline.FromValues(r), nil
}
