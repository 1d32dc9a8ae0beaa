//go:build !core

package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java/regex"
)

var topicNameMatches = guest.Provider{
	Role:     abi.Predicate,
	Types:    apache("transforms.predicates", "TopicNameMatches"),
	Doc:      "Holds for a record whose whole topic name, as earlier transforms left it, matches.",
	Settings: []abi.Setting{{Name: "pattern", Required: true, Doc: "A Java regular expression."}},
	New: func(s abi.Settings) (guest.Stage, error) {
		pattern, err := regex.Compile(s.String("pattern"))
		if err != nil {
			return guest.Stage{}, settingError("pattern", err.Error())
		}
		// Consecutive records usually have the same topic, so the last result is cached.
		topic, holds := "", pattern.Matches("")
		return guest.Stage{Reads: abi.PartMeta, Test: func(r *abi.Record) (bool, error) {
			if r.Topic != topic {
				topic, holds = r.Topic, pattern.Matches(r.Topic)
			}
			return holds, nil
		}}, nil
	},
}
