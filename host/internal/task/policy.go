package task

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

const (
	// countInterval is how often the log gets the count of failed records, when it does not get each one.
	countInterval = 10 * time.Second
	// maxLogged is how much of a key or value errors.log.include.messages logs.
	maxLogged = 1024
)

// A policy decides what becomes of a record that fails. It is safe for concurrent use.
type policy struct {
	connector *config.Connector
	task      connector.Task
	stats     *metrics.Task
	judge     func(*delivery.Record, connector.Failure) (goOn bool)
	fail      func(error)

	mu       sync.Mutex
	unlogged int
	loggedAt time.Time
}

type header struct{ name, value string }

// apply logs a failed record, gives it its dead letter, and ends the task unless the failure is tolerated.
func (p *policy) apply(r *delivery.Record, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	failure, ok := errors.AsType[*pipeline.Failure](cause)
	if !ok {
		failure = writeFailure(p.connector, cause)
	}
	settings := p.connector.Errors
	r.Failed = true
	r.Fatal = !p.judge(r, connector.Failure{
		Err: failure, Declared: failure.Declared, Tolerated: settings.Tolerate, DeadLettered: settings.DeadLetterTopic != "",
	})

	original, where, place := asRead(r)
	err := fmt.Errorf("%s: %w", where, failure)
	p.stats.Errors.Add(1)
	p.stats.Failed(err)
	if settings.Log {
		args := []any{"stage", failure.Stage, "error", p.connector.Hide(err.Error())}
		if settings.LogContent {
			args = append(args, "timestamp", max(original.Timestamp.UnixMilli(), abi.None), "key", excerpt(original.Key), "value", excerpt(original.Value))
		}
		p.task.Log.Error("record failed", args...)
	} else if !r.Fatal {
		p.unlogged++
	}
	if time.Since(p.loggedAt) >= countInterval {
		p.logCount()
	}

	if settings.DeadLetterTopic != "" {
		r.DeadLetter = p.deadLetter(original, failure, place)
	}
	if r.Fatal {
		p.fail(err)
	}
}

// asRead returns a copy of the record as it was read, and where that was, as text and as headers.
func asRead(r *delivery.Record) (original *kgo.Record, where string, place []header) {
	if r.Input != nil {
		return &kgo.Record{Value: r.Input.Raw}, r.Input.Origin, []header{{"origin", r.Input.Origin}}
	}
	read := r.Kafka
	original = &kgo.Record{Key: read.Key, Value: read.Value, Headers: slices.Clip(read.Headers)}
	if read.Timestamp.UnixMilli() >= 0 {
		original.Timestamp = read.Timestamp
	}
	place = []header{{"topic", read.Topic}, {"partition", strconv.Itoa(int(read.Partition))}, {"offset", strconv.FormatInt(read.Offset, 10)}}
	return original, fmt.Sprintf("%s[%d]@%d", read.Topic, read.Partition, read.Offset), place
}

// logCount logs how many records have failed, so that errors.tolerance=all never skips one in silence.
func (p *policy) logCount() {
	if p.unlogged > 0 {
		p.task.Log.Warn("records failed and were passed over; set errors.log.enable=true to see why", "count", p.unlogged, "dead_letter_topic", p.connector.Errors.DeadLetterTopic)
		p.unlogged = 0
		p.loggedAt = time.Now()
	}
}

func excerpt(p []byte) string { return string(p[:min(len(p), maxLogged)]) }

func (p *policy) deadLetter(letter *kgo.Record, failure *pipeline.Failure, place []header) *connector.Message {
	letter.Topic, letter.Partition = p.connector.Errors.DeadLetterTopic, abi.None
	message := &connector.Message{Payload: letter} // The record's own bytes are counted already.
	if !p.connector.Errors.ContextHeaders {
		return message
	}
	text := p.connector.Hide(failure.Error())
	trace := text
	if crash, ok := errors.AsType[*sandbox.Crash](failure); ok && crash.Trace != "" {
		trace += "\n" + p.connector.Hide(crash.Trace)
	}
	for _, h := range slices.Concat(place, []header{
		{"connector.name", p.connector.Name},
		{"task.id", strconv.Itoa(p.task.ID)},
		{"stage", failure.Stage},
		{"class.name", failure.Class},
		{"exception.class.name", "org.apache.kafka.connect.errors.DataException"},
		{"exception.message", text},
		{"exception.stacktrace", trace},
	}) {
		letter.Headers = append(letter.Headers, kgo.RecordHeader{Key: "__connect.errors." + h.name, Value: []byte(h.value)})
		message.Size += len(h.value)
	}
	return message
}
