package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var filter = guest.Provider{
	Types: apache("transforms", "Filter"),
	Doc:   "Drops every record that it is applied to. Give it a predicate.",
	New: func(abi.Settings) (guest.Stage, error) {
		return guest.Stage{Reads: guest.NoParts, Apply: func(*abi.Record) error { return guest.ErrDrop }}, nil
	},
}
