//go:build !core

package main

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi/guest"
)

// beyondCore is what only the full build has.
var beyondCore = slices.Concat(
	timestampConverter, []guest.Provider{regexRouter, timestampRouter, extractNewRecordState}, fieldRouter, decodeBase64Field, parseJSON,
	[]guest.Provider{topicNameMatches}, matchesJSONPath,
)
