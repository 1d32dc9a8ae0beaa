package main

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // A guest can read no files.
)

// A timestampParser reports whether it can read a text.
type timestampParser func(text string) (time.Time, bool)

// newTimestampParser returns the parser whose class a setting names.
func newTimestampParser(c *config, setting string) timestampParser {
	switch class := c.String(setting); {
	case class == millisParser:
		return parseMillis
	case class == millisOrDelegateParser && setting == regexDelegateSetting && c.String(delegateSetting) == regexParser:
		c.refuse(regexDelegateSetting, "and "+delegateSetting+" name each other; change one of them")
		return nil
	case class == millisOrDelegateParser:
		return millisOr(newTimestampParser(c, delegateSetting))
	case class == regexParser:
		return newRegexParser(c)
	case class == patternParser && c.String(patternSetting) != "":
		return newPatternParser(c)
	default:
		zone := zoneOf(c)
		return func(text string) (time.Time, bool) {
			if t, ok := parseISO(text, zone); ok {
				return t, true
			}
			return parseLayouts([]string{"Mon, 2 Jan 2006 15:04:05 -0700", "Mon, 2 Jan 2006 15:04:05 MST"}, text, zone)
		}
	}
}

func parseMillis(text string) (time.Time, bool) {
	millis, err := strconv.ParseInt(text, 10, 64)
	return time.UnixMilli(millis), err == nil
}

func millisOr(delegate timestampParser) timestampParser {
	return func(text string) (time.Time, bool) {
		if t, ok := parseMillis(text); ok {
			return t, true
		}
		return delegate(text)
	}
}

func newRegexParser(c *config) timestampParser {
	expression, err := regexp.Compile(c.String(regexSetting))
	if err != nil || expression.NumSubexp() == 0 {
		c.refuse(regexSetting, "must be a regular expression with a group round the timestamp, and with no lookaround or backreference")
	}
	delegate := newTimestampParser(c, regexDelegateSetting)
	return func(text string) (time.Time, bool) {
		groups := expression.FindStringSubmatch(text)
		if groups == nil {
			return time.Time{}, false
		}
		return delegate(groups[1])
	}
}

func newPatternParser(c *config) timestampParser {
	layouts, err := layoutsOf(c.String(patternSetting))
	if err != nil {
		c.refuse(patternSetting, err.Error())
	}
	zone := zoneOf(c)
	return func(text string) (time.Time, bool) { return parseLayouts(layouts, text, zone) }
}

func zoneOf(c *config) *time.Location {
	name := c.String(zoneSetting)
	offset := strings.TrimPrefix(strings.TrimPrefix(name, "UTC"), "GMT")
	if t, ok := parseLayouts(offsetLayouts, offset, time.UTC); ok {
		_, seconds := t.Zone()
		return time.FixedZone("", seconds)
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		c.refuse(zoneSetting, "must be a zone such as UTC, Europe/Paris or +02:00")
	}
	return zone
}

var offsetLayouts = []string{"Z07:00", "Z0700", "Z07"}

// isoLayouts need no fraction of a second, because package time reads one after any seconds.
var isoLayouts = func() (layouts []string) {
	for _, local := range []string{"2006-01-02T15:04:05", "2006-01-02 15:04:05", "2006-01-02T15:04"} {
		for _, offset := range offsetLayouts {
			layouts = append(layouts, local+offset)
		}
		layouts = append(layouts, local)
	}
	return append(layouts, time.DateOnly)
}()

// parseISO reads a date, with or without a time. zone is for a text that names none.
func parseISO(text string, zone *time.Location) (time.Time, bool) {
	return parseLayouts(isoLayouts, text, zone)
}

func parseLayouts(layouts []string, text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range layouts {
		t, err := time.ParseInLocation(layout, text, zone)
		if err != nil {
			continue
		}
		// Package time takes an abbreviation that the zone does not have, such as PST, for UTC.
		name, _ := t.Zone()
		isGuess := strings.Contains(layout, "MST") && t.Location() != zone && name != "UTC" && name != "GMT"
		return t, !isGuess
	}
	return time.Time{}, false
}
