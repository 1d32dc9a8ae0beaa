package rest

import (
	"encoding/json"
	"regexp"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/dryrun"
)

// try shows one record after each stage of a connector.
func (a *api) try(r *request, s cluster.Status) (any, error) {
	var given struct {
		Record   *string `json:"record"`
		Envelope bool    `json:"envelope"`
	}
	if err := r.decode(&given); err != nil {
		return nil, err
	} else if given.Record == nil {
		return nil, badRequest(`the body needs "record": the record's value, as a string`)
	}
	if err := a.checking.Acquire(r.Context(), 1); err != nil {
		return nil, err
	}
	defer a.checking.Release(1)

	c, err := a.ParseForTry(r.Context(), s.Definition)
	if err != nil {
		return nil, badRequest("this worker cannot run the connector: %s", c.Hide(err.Error()))
	}
	trace, err := dryrun.Follow(r.Context(), c, []byte(*given.Record), given.Envelope)
	if err != nil {
		return nil, badRequest("the record cannot be tried: %s", c.Hide(err.Error()))
	}
	text, err := json.Marshal(trace)
	return json.RawMessage(mapStrings(text, c.Hide)), err // A transform may have put a secret into the record.
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)

// mapStrings applies change to every string value in compact JSON. Object keys are left alone.
func mapStrings(text []byte, change func(string) string) []byte {
	return jsonString.ReplaceAllFunc(text, func(literal []byte) []byte {
		var s string
		if json.Unmarshal(literal, &s) != nil {
			return literal
		}
		changed, _ := json.Marshal(change(s)) // A string always encodes.
		return changed
	})
}
