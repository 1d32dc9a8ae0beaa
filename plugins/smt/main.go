// Smt is the bundled plugin that provides Kafka Connect's transforms and predicates under their Java class names.
//
// It is built twice. The tag core leaves out all that needs patterns, dates or a JSON parser, which halves the time
// to compile it. A connector runs on that build if it has all that the connector uses.
package main

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

func init() {
	abi.StrictReaders = false // This plugin takes values of any kind, and tells them apart by the zero values.
	guest.Register("smt", "1.0.0", slices.Concat(
		cast, extractField, flatten, headerFrom, hoistField, insertField, maskField, replaceField, setSchemaMetadata,
		[]guest.Provider{dropHeaders, filter, insertHeader, lookupValue, valueToKey, hasHeaderKey, recordIsTombstone},
		beyondCore,
	)...)
}

func main() {}

// apache returns the full name of one of Kafka's classes, and its short alias.
func apache(pkg, name string) []string {
	return []string{"org.apache.kafka.connect." + pkg + "." + name, name}
}

// own returns the full name of something that only Ferrule has, and its short alias.
func own(name string) []string { return []string{"ferrule." + name, name} }
