package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java/values"
)

var insertHeader = guest.Provider{
	Types: apache("transforms", "InsertHeader"),
	Doc:   "Adds a header with a fixed value, after any others of that name.",
	Settings: []abi.Setting{
		{Name: "header", Required: true, Doc: "The header's name."},
		{Name: "value.literal", Doc: "Its value, which must be given but may be empty. The type is guessed as SimpleHeaderConverter guesses it."},
	},
	New: func(s abi.Settings) (guest.Stage, error) {
		if !s.Has("value.literal") {
			return guest.Stage{}, settingError("value.literal", "is required. It is the header's value.")
		}
		header := abi.Header{Name: s.String("header"), Data: values.Parse(s.String("value.literal"))}
		return guest.Stage{Writes: abi.PartHeaders, Apply: func(r *abi.Record) error {
			r.Headers = append(r.Headers, header)
			return nil
		}}, nil
	},
}
