package main

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var hasHeaderKey = guest.Provider{
	Role:     abi.Predicate,
	Types:    apache("transforms.predicates", "HasHeaderKey"),
	Doc:      "Holds for a record that has a header of the given name.",
	Settings: []abi.Setting{{Name: "name", Required: true, Doc: "The header's name."}},
	New: func(s abi.Settings) (guest.Stage, error) {
		name := s.String("name")
		return guest.Stage{Reads: abi.PartHeaders, Test: func(r *abi.Record) (bool, error) {
			return slices.ContainsFunc(r.Headers, func(h abi.Header) bool { return h.Name == name }), nil
		}}, nil
	},
}

var recordIsTombstone = guest.Provider{
	Role:  abi.Predicate,
	Types: apache("transforms.predicates", "RecordIsTombstone"),
	Doc:   "Holds for a record whose value is null.",
	New: func(abi.Settings) (guest.Stage, error) {
		return guest.Stage{Reads: abi.PartValue, Fields: guest.Fields{}, Test: func(r *abi.Record) (bool, error) { return r.Value.IsNull(), nil }}, nil
	},
}
