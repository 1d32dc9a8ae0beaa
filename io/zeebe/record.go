package zeebe

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

var (
	keySchema    = &abi.Schema{Type: abi.KindInt64}
	stringSchema = &abi.Schema{Type: abi.KindString}

	errNoTopic = errors.New("the job names no topic")
)

// Prepare makes the record of a job that is written as JSON, for `try` and previews.
func (s *source) Prepare(raw []byte) (abi.Record, error) {
	j, err := parseJob(raw)
	if err != nil {
		return abi.Record{}, err
	}
	in := s.input(j)
	if in.Err != nil {
		return abi.Record{}, in.Err
	}
	return *in.Record, nil
}

// input returns a job as the host takes it. Raw is the job as JSON, which is what a dead letter holds.
func (s *source) input(j *job) connector.Input {
	in := connector.Input{Origin: "job " + strconv.FormatInt(j.Key, 10)}
	in.Raw, in.Err = j.encode()
	if in.Err != nil {
		in.Raw = j.Variables
		return in
	}
	in.Record, in.Err = s.record(j, in.Raw)
	return in
}

func (s *source) record(j *job, encoded []byte) (*abi.Record, error) {
	maxDepth := s.maxDepth
	if s.format == formatString {
		maxDepth = max(maxDepth, jacksonMaxDepth) // No plugin has to walk into a string.
	}
	whole, err := readJSON(encoded, jsonvalue.Reader{MaxDepth: maxDepth, KeepScale: true})
	if err != nil {
		return nil, fmt.Errorf("reading the job: %w; leave that variable out with %s", err, jobVariables)
	}
	variables := whole.Field("variables")
	customHeaders := whole.Field("customHeaders")
	if !variables.Kind().IsObject() || !customHeaders.Kind().IsObject() {
		return nil, errNotObjects
	}
	topic := customHeaders.Field(s.topicHeader)
	if topic.Kind() != abi.KindString || topic.Text() == "" {
		return nil, fmt.Errorf("%w; give its task in the process the custom header %s, or set %s", errNoTopic, s.topicHeader, topicHeader)
	}

	r := &abi.Record{
		Topic: topic.Text(), Partition: abi.None, Offset: abi.None, Timestamp: abi.None,
		Key:     abi.Data{Value: abi.Int(abi.KindInt64, j.Key), Schema: keySchema},
		Headers: s.headersOf(variables),
	}
	switch s.format {
	case formatJSON:
		r.Value.Value = whole
	case formatVariables:
		r.Value.Value = variables
	default:
		text, err := javaText(whole, j.Variables, maxDepth)
		if err != nil {
			return nil, fmt.Errorf("reading the job's variables: %w", err)
		}
		r.Value = abi.Data{Value: abi.String(text), Schema: stringSchema}
	}
	return r, nil
}

// headersOf gives a string as it is, and any other value as JSON text. A variable that is null or absent gives no header.
func (s *source) headersOf(variables abi.Value) []abi.Header {
	var headers []abi.Header
	for _, rule := range s.headers {
		value := variables.Field(rule.variable)
		if value.IsNull() {
			continue
		}
		if value.Kind() != abi.KindString {
			value = abi.String(string(jsonvalue.Append(nil, value)))
		}
		headers = append(headers, abi.Header{Name: rule.header, Data: abi.Data{Value: value, Schema: stringSchema}})
	}
	return headers
}

func readJSON(text []byte, reader jsonvalue.Reader) (abi.Value, error) {
	var value abi.Builder
	err := reader.Read(&value, text)
	return abi.Value(value), err
}
