// This guest uses all that the Go SDK has for sinks, sources and lookups. The one in Rust does exactly the same.
package main

import (
	"errors"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

func init() {
	guest.Register("connectors", "1",
		guest.Provider{Role: abi.Sink, Types: []string{"test.Single"}, FillsVariables: true, New: newSingle},
		guest.Provider{Role: abi.Sink, Types: []string{"test.Bulk"}, Settings: []abi.Setting{{Name: "bulk.separator", KeepsSpace: true}}, New: newBulk},
		guest.Provider{Role: abi.Sink, Types: []string{"test.Miscast"}, New: newTwice},
		guest.Provider{Role: abi.Source, Types: []string{"test.Pages"}, New: newPages},
		guest.Provider{Types: []string{"test.Twice"}, New: newTwice},
		guest.Provider{Types: []string{"test.Number"}, New: newNumber},
		guest.Provider{Types: []string{"test.Replace"}, New: newReplace},
		guest.Provider{Types: []string{"test.Careless"}, New: newCareless},
		guest.Provider{Role: abi.Predicate, Types: []string{"test.Known"}, New: newKnown},
	)
}

func main() {}

// newSingle makes the request that a record describes. A variable is the field of that name.
func newSingle(settings abi.Settings) (guest.Stage, error) {
	variables := settings.Variables()
	for _, variable := range variables {
		if variable.Text == "unknown" {
			return guest.Stage{}, &abi.SettingError{Setting: variable.Setting, Message: "has an unknown variable"}
		}
	}
	surroundings := fmt.Sprint(settings.Surroundings().ToleratesErrors, settings.Surroundings().GuessesHeaderTypes)
	encode := func(r *abi.Record) (abi.Request, error) {
		switch r.Value.Field("do").Text() {
		case "drop":
			return abi.Request{}, guest.ErrDrop
		case "fail":
			return abi.Request{}, errors.New("told to fail")
		}
		request := abi.Request{
			Method:  r.Value.Field("method").Text(),
			Link:    r.Value.Field("link").Text(),
			Headers: []abi.Pair{{Name: "X-Origin", Value: guest.Origin().ID()}, {Name: "X-Surroundings", Value: surroundings}},
		}
		if request.Link == "" {
			request.Query = []abi.Pair{{Name: "headers", Value: fmt.Sprint(len(r.Headers))}}
		}
		for segment := range r.Value.Field("path").Items() {
			request.Path = append(request.Path, segment.Text())
		}
		for part := range r.Value.Field("body").Items() {
			request.Body = append(request.Body, part)
		}
		for _, variable := range variables {
			request.Variables = append(request.Variables, r.Value.Field(variable.Text))
		}
		return request, nil
	}
	return guest.Sink{Encode: encode}.Stage(), nil
}

// newBulk sends values as they are on the topic, in batches. Their first bytes order them.
func newBulk(settings abi.Settings) (guest.Stage, error) {
	encode := func(r *abi.Record) (abi.Request, error) {
		return abi.Request{Body: []abi.Value{r.Value.Value}, Key: r.Value.Bytes()[:1]}, nil
	}
	batch := abi.Batch{MaxRecords: 4, MaxBytes: 40, Prefix: "<", Separator: settings.String("bulk.separator"), Suffix: ">"}
	return guest.Sink{Encode: encode, Reads: abi.PartValue, Form: abi.FormBytes, Batch: batch, Judge: judge, ReadsJSON: true}.Stage(), nil
}

// judge takes a response that lists a status for each record.
func judge(response *abi.Response, judgements []abi.Judgement) {
	i := 0
	for status := range response.Document.Items() {
		judgements[i].Outcome = abi.OutcomeOf(int(status.Int()))
		if judgements[i].Outcome != abi.Done {
			judgements[i].Message = fmt.Sprintf("%s got %s, and may repeat: %t", response.Method, response.Header("x-why"), judgements[i].MayRepeat)
		}
		i++
	}
}

// newPages reads pages such as {"items": ["a", "b"], "next": "2"}. It waits once before its first request.
func newPages(abi.Settings) (guest.Stage, error) {
	hasWaited := false
	next := func(offset abi.Value) (abi.Poll, error) {
		if !hasWaited {
			hasWaited = true
			return abi.Poll{WaitMillis: 1}, nil
		}
		return abi.Poll{Request: &abi.Request{Query: []abi.Pair{{Name: "page", Value: offset.Field("page").Text()}}}}, nil
	}
	return guest.Source{Next: next, Parse: parse, ReadsJSON: true, Statuses: []int{410}}.Stage(), nil
}

func parse(offset abi.Value, response *abi.Response) (abi.Page, error) {
	page := abi.Page{WaitMillis: 10}
	if response.Status == 410 {
		page.Offset = offsetOf(offset.Field("page").Text() + "-" + string(response.Body))
		return page, nil
	}
	switch text := response.Document.Field("error").Text(); {
	case text == "busy":
		return page, guest.ErrRetry
	case text != "":
		return page, errors.New(text)
	}
	for item := range response.Document.Field("items").Items() {
		page.Entries = append(page.Entries, entryOf(item, response))
	}
	if next := response.Document.Field("next").Text(); next != "" {
		page.Offset = offsetOf(next)
	}
	return page, nil
}

func entryOf(item abi.Value, response *abi.Response) abi.Entry {
	if item.Kind() != abi.KindString {
		return abi.Entry{Value: abi.Data{Value: item}, Error: "the item is no string"}
	}
	return abi.Entry{
		Topic:     "in",
		Key:       abi.Data{Value: abi.String("key-" + item.Text())},
		Value:     abi.Data{Value: item},
		Headers:   []abi.Header{{Name: "tag", Data: abi.Data{Value: abi.String(response.Header("etag"))}}},
		Timestamp: 1234,
		Offset:    offsetOf("after-" + item.Text()),
	}
}

func offsetOf(page string) abi.Value { return abi.Map(abi.String("page"), abi.String(page)) }

func newTwice(abi.Settings) (guest.Stage, error) {
	return guest.Stage{Apply: func(r *abi.Record) error {
		guest.Emit(*r)
		return nil
	}}, nil
}

// newNumber gives each record that it sees the next number, as its key.
func newNumber(abi.Settings) (guest.Stage, error) {
	seen := 0
	return guest.Stage{Writes: abi.PartKey, Apply: func(r *abi.Record) error {
		seen++
		r.Key = abi.Data{Value: abi.String(fmt.Sprint(seen))}
		return nil
	}}, nil
}

// newReplace replaces the value with what the lookup has for its field k.
func newReplace(abi.Settings) (guest.Stage, error) {
	lookup := guest.NewLookup("l")
	var fields guest.Fields
	key := fields.Add("k")
	return guest.Stage{Writes: abi.PartValue, Fields: fields, Apply: func(r *abi.Record) (err error) {
		r.Value, err = lookup.Get(key.Get(r))
		return err
	}}, nil
}

// newCareless puts what the lookup has for the field k into the field v, and emits a copy. It ignores its lookup's error.
// With no answer, it goes on, drops the record or fails it, as the field "else" says.
func newCareless(abi.Settings) (guest.Stage, error) {
	lookup := guest.NewLookup("l")
	return guest.Stage{Apply: func(r *abi.Record) error {
		answer, _ := lookup.Get(r.Value.Field("k"))
		if err := guest.Set(&r.Value, "v", answer.Value); err != nil {
			return err
		}
		guest.Emit(*r)
		switch otherwise := r.Value.Field("else").Text(); {
		case answer.IsNull() && otherwise == "drop":
			return guest.ErrDrop
		case answer.IsNull() && otherwise == "fail":
			return errors.New("there is no answer")
		}
		return nil
	}}, nil
}

// newKnown holds if the lookup has the field k. It ignores its lookup's error too.
func newKnown(abi.Settings) (guest.Stage, error) {
	lookup := guest.NewLookup("l")
	return guest.Stage{Test: func(r *abi.Record) (bool, error) {
		answer, _ := lookup.Get(r.Value.Field("k"))
		return !answer.IsNull(), nil
	}}, nil
}
