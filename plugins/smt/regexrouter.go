//go:build !core

package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java/regex"
)

var regexRouter = guest.Provider{
	Types: apache("transforms", "RegexRouter"),
	Doc:   "Renames the topic when the whole of it matches a regular expression.",
	Settings: []abi.Setting{
		{Name: "regex", Required: true, Doc: "A Java regular expression."},
		{Name: "replacement", Required: true, Doc: "What replaces its first match. $1 and ${name} stand for groups."},
	},
	New: func(s abi.Settings) (guest.Stage, error) {
		pattern, err := regex.Compile(s.String("regex"))
		if err != nil {
			return guest.Stage{}, settingError("regex", err.Error())
		}
		replace, err := pattern.Replacer(s.String("replacement"))
		if err != nil {
			return guest.Stage{}, settingError("replacement", err.Error())
		}
		route := func(topic string) string {
			if pattern.Matches(topic) {
				return replace(topic)
			}
			return topic
		}
		// Consecutive records usually have the same topic, so the last result is cached.
		from, to := "", route("")
		return guest.Stage{Writes: abi.PartMeta, Apply: func(r *abi.Record) error {
			if r.Topic != from {
				from, to = r.Topic, route(r.Topic)
			}
			r.Topic = to
			return nil
		}}, nil
	},
}
