package sandbox

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

// answerDepth is how deep an answer to a call nests round the values that it carries.
const answerDepth = 4

// Judge lets a sink's stage change the judgements, which all have the same outcome.
func (in *Instance) Judge(ctx context.Context, handle uint32, response *abi.Response, judgements []abi.Judgement) error {
	repeats := make([]byte, len(judgements))
	for i, j := range judgements {
		if j.MayRepeat {
			repeats[i] = 1
		}
	}
	question := newQuestion(handle, "judge", response)
	question.Field("outcome", abi.String(string(judgements[0].Outcome)))
	question.Field("repeats", abi.Bytes(repeats))
	question.String("sent_below")
	offsets := question.Open(abi.KindArray)
	for _, j := range judgements {
		question.Int(abi.KindInt64, j.SentBelow)
	}
	question.Close(offsets)
	answer, err := in.ask(ctx, question)
	if err != nil {
		return err
	}
	// An answer that cannot be read must not pass for one that changes nothing.
	changes := answer.Field("judgements")
	if changes.Kind() != abi.KindArray {
		return abiViolation("its answer to a response has no judgements")
	}
	judged := slices.Clone(judgements)
	for change := range changes.Items() {
		record, outcome := change.Field("record").Int(), abi.Outcome(change.Field("outcome").Text())
		if record < 0 || record >= int64(len(judged)) {
			return abiViolation("it judges the record %d of a request that had %d", record, len(judged))
		}
		if !slices.Contains([]abi.Outcome{abi.Done, abi.Refused, abi.Temporary, abi.Fatal}, outcome) {
			return abiViolation("there is no outcome %.40q", outcome)
		}
		judged[record].Outcome = outcome
		judged[record].Message = printable(change.Field("message").Bytes())
	}
	copy(judgements, judged)
	return nil
}

// Next asks a source's stage what to fetch.
func (in *Instance) Next(ctx context.Context, handle uint32, offset abi.Value) (abi.Poll, error) {
	question := newQuestion(handle, "next", nil)
	question.Field("offset", offset)
	answer, err := in.ask(ctx, question)
	if err != nil {
		return abi.Poll{}, err
	}
	poll := abi.Poll{WaitMillis: answer.Field("wait_ms").Int()}
	switch request := answer.Field("request"); {
	case request.Kind() == abi.KindMap:
		poll.Request = new(abi.DecodeRequest(request))
	case poll.WaitMillis <= 0:
		return poll, abiViolation("it answered with neither a request nor a time to wait")
	}
	return poll, nil
}

// Parse has a source's stage make records of a response.
func (in *Instance) Parse(ctx context.Context, handle uint32, offset abi.Value, response *abi.Response) (abi.Page, error) {
	question := newQuestion(handle, "parse", response)
	question.Field("offset", offset)
	answer, err := in.ask(ctx, question)
	if err != nil {
		return abi.Page{}, err
	}
	page, err := decodePage(answer, abi.NewHostCodec(in.of.limits.Depth))
	if err != nil {
		return abi.Page{}, abiViolation("%v", err)
	}
	return page, nil
}

func decodePage(answer abi.Value, codec *abi.Codec) (page abi.Page, err error) {
	entries := answer.Field("entries")
	if entries.Kind() != abi.KindArray || entries.Len() > maxResults {
		return page, errors.New("its answer to a response has no list of entries, or more entries than one call may have")
	}
	if err := codec.ReadSchemas(answer.Field("schemas").Bytes()); err != nil {
		return page, err
	}
	for v := range entries.Items() {
		entry, err := decodeEntry(v, codec)
		if err != nil {
			return page, err
		}
		page.Entries = append(page.Entries, entry)
	}
	page.WaitMillis = answer.Field("wait_ms").Int()
	page.Offset, err = offsetIn(answer)
	return page, err
}

func decodeEntry(v abi.Value, codec *abi.Codec) (abi.Entry, error) {
	encoded := v.Field("record").Bytes()
	if err := codec.CheckRecord(encoded); err != nil {
		return abi.Entry{}, err
	}
	var r abi.Record
	codec.ReadRecord(encoded, &r, new([]abi.Header))
	if r.Value.Kind() == abi.KindEdits {
		return abi.Entry{}, errors.New("the value of an entry is a list of edits")
	}
	offset, err := offsetIn(v)
	return abi.Entry{
		Topic: r.Topic, Timestamp: r.Timestamp, Key: r.Key, Value: r.Value, Headers: r.Headers,
		Offset: offset, Error: printable(v.Field("error").Bytes()),
	}, err
}

// offsetIn returns nil if a page or an entry has no offset.
func offsetIn(v abi.Value) (abi.Value, error) {
	switch offset := v.Field("offset"); {
	case offset.IsNull():
		return nil, nil
	case offset.Kind().IsObject():
		return offset, nil
	default:
		return nil, errors.New("an offset is " + offset.Kind().String() + ", and must be a map")
	}
}

// newQuestion returns an open map. response may be nil.
func newQuestion(handle uint32, call string, response *abi.Response) abi.Builder {
	var b abi.Builder
	b.Open(abi.KindMap)
	b.Field("handle", abi.Int(abi.KindInt64, int64(handle)))
	b.Field("call", abi.String(call))
	if response != nil {
		b.String("response")
		response.AppendTo(&b)
	}
	return b
}

// ask closes a question, and returns a copy of the guest's answer. An error that the guest declares is no [Crash].
func (in *Instance) ask(ctx context.Context, question abi.Builder) (answer abi.Value, _ error) {
	question.Close(0)
	err := in.use(func() error {
		g := in.guest.(*nativeGuest) // No other kind of module provides a connector.
		reply, err := g.exchange(ctx, g.module.ExportedFunction(exportCall), question)
		if err != nil {
			return err
		}
		if err := checkAnswerSize(len(reply), len(question)); err != nil {
			return err
		}
		answer = bytes.Clone(reply)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := answer.Check(in.of.limits.Depth + answerDepth); err != nil {
		return nil, abiViolation("%v", err)
	}
	declared := answer.Field("error")
	if declared.IsNull() {
		return answer, nil
	}
	err = errors.New(printable(declared.Bytes()))
	if answer.Field("temporary").Bool() {
		return nil, &failure.TemporaryError{Err: err}
	}
	return nil, err
}
