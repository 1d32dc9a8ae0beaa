// Relay is a sink, a source and a transform that looks keys up, for tests. They do whatever a record or a response tells them to.
package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// The linker sets these. fault is the function that crashes: encode, judge or parse. declares is one more setting.
var version, fault, declares = "1", "", "relay.unused"

func init() {
	guest.Register("relay", version,
		guest.Provider{
			Role: abi.Sink, Types: []string{"test.RelaySink", "RelaySink"}, FillsVariables: true, New: newSink,
			Settings: []abi.Setting{{Name: "relay.batch", Type: abi.TypeInt}, {Name: "relay.judge", Type: abi.TypeBoolean}, {Name: declares}},
		},
		guest.Provider{Role: abi.Source, Types: []string{"test.RelaySource"}, New: newSource, Settings: []abi.Setting{{Name: "topic", Required: true}}},
		guest.Provider{Types: []string{"test.Follow"}, New: newFollower},
		guest.Provider{Types: []string{"test.Number"}, New: newNumberer},
		guest.Provider{Role: abi.Sink, Types: []string{"test.NoRequest"}, New: func(abi.Settings) (guest.Stage, error) {
			stage := guest.Sink{}.Stage()
			stage.Apply = func(*abi.Record) error { return nil }
			stage.Writes = 0
			return stage, nil
		}},
	)
}

func main() {}

func crashIn(function string) {
	if fault == function {
		panic("a fault in " + function)
	}
}

// newSink sends each value as it is. A variable is the field of that name.
func newSink(s abi.Settings) (guest.Stage, error) {
	guest.Log(guest.Info, fmt.Sprintf("settings: %q", []byte(s)))
	variables := s.Variables()
	sink := guest.Sink{Batch: abi.Batch{MaxRecords: int(s.Int("relay.batch")), Prefix: "[", Separator: ",", Suffix: "]"}}
	sink.Encode = func(r *abi.Record) (abi.Request, error) {
		crashIn("encode")
		request := abi.Request{Query: []abi.Pair{{Name: "v", Value: version}}, Body: []abi.Value{r.Value.Value}}
		for _, v := range variables {
			request.Variables = append(request.Variables, r.Value.Field(v.Text))
		}
		if header := r.Value.Field("header").Text(); header != "" {
			request.Headers = []abi.Pair{{Name: header, Value: guest.Origin().ID()}}
		}
		if link := r.Value.Field("link").Text(); link != "" {
			request.Link, request.Query = link, nil
		}
		return request, nil
	}
	if s.Bool("relay.judge") {
		sink.Judge, sink.ReadsJSON = judge, true
	}
	return sink.Stage(), nil
}

// judge takes a response that lists an outcome for each record.
func judge(response *abi.Response, judgements []abi.Judgement) {
	crashIn("judge")
	if response.Status != 200 {
		guest.Log(guest.Info, fmt.Sprintf("response: %v %s", response.Headers, response.Body))
		return
	}
	i := 0
	for outcome := range response.Document.Items() {
		for outcome.Text() == "hang" {
		}
		judgements[i].Outcome = abi.Outcome(outcome.Text())
		if judgements[i].Outcome == abi.Refused {
			judgements[i].Message = fmt.Sprintf("it is refused, and may repeat: %t", judgements[i].MayRepeat)
		}
		i++
	}
}

// newSource reads pages such as {"items": ["a", "b"], "next": "2"}.
func newSource(s abi.Settings) (guest.Stage, error) {
	next := func(offset abi.Value) (abi.Poll, error) {
		return abi.Poll{Request: &abi.Request{Query: []abi.Pair{{Name: "page", Value: offset.Field("page").Text()}}}}, nil
	}
	parse := func(_ abi.Value, response *abi.Response) (page abi.Page, _ error) {
		crashIn("parse")
		switch text := response.Document.Field("error").Text(); {
		case strings.HasPrefix(text, "busy"):
			return page, fmt.Errorf("%s: %w", text, guest.ErrRetry)
		case text != "":
			return page, errors.New(text)
		}
		for item := range response.Document.Field("items").Items() {
			entry := abi.Entry{Topic: s.String("topic"), Value: abi.Data{Value: item, Schema: &abi.Schema{Type: abi.KindString}}}
			entry.Headers = []abi.Header{{Name: "v", Data: abi.Data{Value: abi.String(version)}}}
			if item.Kind() != abi.KindString {
				entry = abi.Entry{Value: abi.Data{Value: item}, Error: "the item is no string"}
			}
			page.Entries = append(page.Entries, entry)
		}
		if next := response.Document.Field("next"); next != nil {
			page.Offset = abi.Map(abi.String("page"), next)
		}
		page.WaitMillis = max(10, response.Document.Field("wait").Int())
		return page, nil
	}
	return guest.Source{Next: next, Parse: parse, ReadsJSON: true}.Stage(), nil
}

// newFollower looks up the field k, and then each answer's field k, until one has none. It ignores the errors of its lookup.
func newFollower(abi.Settings) (guest.Stage, error) {
	links := guest.NewLookup("l")
	return guest.Stage{Apply: func(r *abi.Record) error {
		last := r.Value
		for last.Field("k") != nil {
			last, _ = links.Get(last.Field("k"))
		}
		r.Value = last
		return nil
	}}, nil
}

// newNumberer gives each record that it sees the next number, as a header.
func newNumberer(abi.Settings) (guest.Stage, error) {
	seen := 0
	return guest.Stage{Apply: func(r *abi.Record) error {
		seen++
		r.Headers = append(r.Headers, abi.Header{Name: "number", Data: abi.Data{Value: abi.String(fmt.Sprint(seen))}})
		return nil
	}}, nil
}
