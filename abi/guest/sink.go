package guest

import (
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Sink turns records into HTTP requests, which the host sends. Return its [Sink.Stage] from a provider of the role [abi.Sink].
type Sink struct {
	// Encode returns the request for one record. An error fails that record alone; see also [ErrDrop].
	Encode func(*abi.Record) (abi.Request, error)
	// Reads names the parts that Encode uses. When it is zero, Encode gets everything.
	Reads abi.Parts
	// Form is the shape in which Encode gets the key and the value.
	Form abi.Form
	// Batch lets the host join requests.
	Batch abi.Batch

	// Judge, if set, is given each response, with a judgement for each record of the request. Those start as
	// [abi.OutcomeOf] the status, and Judge changes the ones that it knows better. It runs in another instance than Encode.
	Judge func(*abi.Response, []abi.Judgement)
	// ReadsJSON has the host parse each response for Judge.
	ReadsJSON bool
}

// origin is the header that came with the record in progress.
var origin abi.Value

// Origin returns where the record was read that a sink's Encode is working on. The sink's Reads must include the headers.
func Origin() abi.Origin {
	if origin == nil {
		panic("only a sink that reads the headers knows a record's origin")
	}
	return abi.DecodeOrigin(origin)
}

// Stage returns the sink as a stage.
func (s Sink) Stage() Stage {
	stage := Stage{Reads: s.Reads, Writes: abi.PartValue, Form: s.Form, role: abi.Sink, call: s.judge}
	stage.traits = abi.Traits{Batch: s.Batch, Judges: s.Judge != nil, ReadsJSON: s.ReadsJSON}.Encode()
	if s.Reads == 0 {
		stage.Reads = abi.AllParts
	}
	if s.Encode != nil {
		stage.Apply = s.apply
	}
	return stage
}

func (s Sink) apply(r *abi.Record) error {
	origin = nil
	if last := len(r.Headers) - 1; last >= 0 && r.Headers[last].Name == abi.OriginHeader {
		origin = r.Headers[last].Value
		r.Headers = r.Headers[:last]
	}
	request, err := s.Encode(r)
	if len(batch.emitted) > 0 {
		// The host would take the value of an emitted record for a request.
		return errors.New("a sink's Encode cannot call Emit; split the record in a transform")
	}
	if err != nil {
		return err
	}
	const roomForTheRest = 256
	size := roomForTheRest
	for _, part := range request.Body {
		size += len(part)
	}
	b := Scratch(size)
	request.AppendTo(&b)
	r.Value = abi.Data{Value: abi.Value(b)}
	return nil
}

// judge answers with the judgements that differ from the status's.
func (s Sink) judge(question abi.Value) abi.Value {
	response := abi.DecodeResponse(question.Field("response"))
	byStatus := abi.Outcome(question.Field("outcome").Text())
	repeats := question.Field("repeats").Bytes()
	judgements := make([]abi.Judgement, len(repeats))
	for i := range judgements {
		judgements[i] = abi.Judgement{Outcome: byStatus, MayRepeat: repeats[i] != 0}
	}
	i := 0
	for offset := range question.Field("sent_below").Items() {
		judgements[i].SentBelow = offset.Int()
		i++
	}
	s.Judge(&response, judgements)

	var changed []abi.Value
	for i, j := range judgements {
		if j.Outcome != byStatus || j.Message != "" {
			changed = append(changed, abi.Map(
				abi.String("record"), abi.Int(abi.KindInt32, int64(i)),
				abi.String("outcome"), text(string(j.Outcome)),
				abi.String("message"), text(j.Message)))
		}
	}
	return abi.Map(abi.String("judgements"), abi.Array(changed...))
}
