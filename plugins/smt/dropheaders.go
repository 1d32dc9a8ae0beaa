package main

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var dropHeaders = guest.Provider{
	Types:    apache("transforms", "DropHeaders"),
	Doc:      "Removes every header that has one of the given names.",
	Settings: []abi.Setting{{Name: "headers", Type: abi.TypeList, Required: true, Doc: "The names."}},
	New: func(s abi.Settings) (guest.Stage, error) {
		names := s.List("headers")
		named := func(h abi.Header) bool { return slices.Contains(names, h.Name) }
		return guest.Stage{Writes: abi.PartHeaders, Apply: func(r *abi.Record) error {
			r.Headers = slices.DeleteFunc(r.Headers, named)
			return nil
		}}, checkHeaderNames("headers", names...)
	},
}
