//go:build !core

package main

import (
	"errors"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java/dateformat"
)

var timestampRouter = guest.Provider{
	Types: apache("transforms", "TimestampRouter"),
	Doc:   "Renames the topic after itself and the record's timestamp, in UTC.",
	Settings: []abi.Setting{
		{Name: "topic.format", Default: "${topic}-${timestamp}", Doc: "The new name, in which ${topic} and ${timestamp} are replaced."},
		{Name: "timestamp.format", Default: "yyyyMMdd", Doc: "A pattern of Java's SimpleDateFormat."},
	},
	New: func(s abi.Settings) (guest.Stage, error) {
		format, err := dateformat.Compile(s.String("timestamp.format"))
		if err != nil {
			return guest.Stage{}, settingError("timestamp.format", err.Error())
		}
		template := s.String("topic.format")
		route := func(topic, stamp string) string {
			return strings.ReplaceAll(strings.ReplaceAll(template, "${topic}", topic), "${timestamp}", stamp)
		}
		// Consecutive records usually have the same topic and date, so the last result is cached.
		topic, stamp, to := "", "", route("", "")
		return guest.Stage{Writes: abi.PartMeta, Apply: func(r *abi.Record) error {
			if r.Timestamp == abi.None {
				return errors.New("the record has no timestamp; have its producer or source set one")
			}
			if text := format.Append(guest.Scratch(0), dateformat.Instant{Millis: r.Timestamp}); r.Topic != topic || string(text) != stamp {
				topic, stamp = r.Topic, string(text)
				to = route(topic, stamp)
			}
			r.Topic = to
			return nil
		}}, nil
	},
}
