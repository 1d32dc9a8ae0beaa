package guest

import (
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Source makes records of HTTP responses, which the host fetches. Return its [Source.Stage] from a provider of the role [abi.Source].
//
// The offset is a map of JSON's types, and is null at the first start. Keep all that a restart needs in it, the page's cursor too.
// An error from either function fails the task, unless it wraps [ErrRetry]. The host then asks again with the same offset.
type Source struct {
	// Next says what to fetch.
	Next func(offset abi.Value) (abi.Poll, error)
	// Parse is given the response, and the offset that Next was given.
	Parse func(offset abi.Value, response *abi.Response) (abi.Page, error)
	// ReadsJSON has the host parse each response for Parse.
	ReadsJSON bool
	// Statuses are those that Parse takes besides 200 to 299. Of the others, 408, 429 and 5xx are temporary, and the rest fail the task.
	Statuses []int
}

// Stage returns the source as a stage.
func (s Source) Stage() Stage {
	stage := Stage{Reads: NoParts, role: abi.Source, traits: abi.Traits{ReadsJSON: s.ReadsJSON, Statuses: s.Statuses}.Encode()}
	if s.Next != nil && s.Parse != nil {
		stage.call = s.answer
	}
	return stage
}

func (s Source) answer(question abi.Value) abi.Value {
	work := s.next
	if question.Field("call").Text() == "parse" {
		work = s.parse
	}
	var b abi.Builder
	start := b.Open(abi.KindMap)
	if err := work(&b, question); err != nil {
		return abi.Map(abi.String("error"), text(err.Error()), abi.String("temporary"), abi.Bool(errors.Is(err, ErrRetry)))
	}
	b.Close(start)
	return abi.Value(b)
}

func (s Source) next(b *abi.Builder, question abi.Value) error {
	poll, err := s.Next(question.Field("offset"))
	if err != nil {
		return err
	}
	b.Field("wait_ms", abi.Int(abi.KindInt64, poll.WaitMillis))
	if poll.Request != nil {
		b.String("request")
		poll.Request.AppendTo(b)
	}
	return nil
}

func (s Source) parse(b *abi.Builder, question abi.Value) error {
	response := abi.DecodeResponse(question.Field("response"))
	page, err := s.Parse(question.Field("offset"), &response)
	if err != nil {
		return err
	}
	codec := abi.NewGuestCodec()
	b.String("entries")
	entries := b.Open(abi.KindArray)
	for i := range page.Entries {
		appendEntry(b, codec, &page.Entries[i])
	}
	b.Close(entries)

	b.String("schemas")
	schemas := b.Open(abi.KindBytes)
	codec.AppendSchemas(b)
	b.Close(schemas)
	b.Field("offset", page.Offset)
	b.Field("wait_ms", abi.Int(abi.KindInt64, page.WaitMillis))
	return nil
}

func appendEntry(b *abi.Builder, codec *abi.Codec, e *abi.Entry) {
	entry := b.Open(abi.KindMap)
	b.String("record")
	record := b.Open(abi.KindBytes)
	r := abi.Record{Topic: e.Topic, Partition: abi.None, Offset: abi.None, Timestamp: e.Timestamp, Key: e.Key, Value: e.Value, Headers: e.Headers}
	codec.AppendRecord(b, &r, abi.AllParts)
	b.Close(record)
	b.Field("offset", e.Offset)
	if e.Error != "" {
		b.Field("error", text(e.Error))
	}
	b.Close(entry)
}
