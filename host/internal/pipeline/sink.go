package pipeline

import (
	"errors"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

// This file has what a chain does only for the step of a sink that is a Wasm module.

var errNoRequest = errors.New("the sink has made no request of it")

func (k *call) isSink() bool { return k.steps[0].Stage.Role == abi.Sink }

// showOrigins adds the header [abi.OriginHeader] to each of the call's views.
func (c *Chain) showOrigins(k *call, items []Item) {
	var origin abi.Origin
	for j, i := range k.chosen {
		input := items[i].input
		origin.Sequence++
		if j == 0 || input != items[k.chosen[j-1]].input {
			read := &c.batch[input]
			origin = abi.Origin{Topic: read.Topic, Partition: read.Partition, Offset: read.Offset, Incarnation: read.Incarnation}
		}
		start := len(c.codecs.bytes)
		origin.AppendTo(&c.codecs.bytes)
		header := abi.Header{Name: abi.OriginHeader, Data: abi.Data{Value: c.codecs.since(start)}}

		first := len(c.codecs.headers)
		c.codecs.headers = append(append(c.codecs.headers, k.views[j].Headers...), header)
		k.views[j].Headers = c.codecs.headers[first:]
	}
}

// requireRequests fails each record whose value a sink has left as it was. The record's own content must not pass for a request.
func requireRequests(answers []sandbox.Answer) {
	lacksRequest := func(r sandbox.Result) bool { return r.Parts&abi.PartValue == 0 || r.Value.Kind() != abi.KindMap }
	for i, a := range answers {
		if a.Verdict == abi.Unchanged || slices.ContainsFunc(a.Results, lacksRequest) {
			fail(answers[i:i+1], 0, errNoRequest)
		}
	}
}
