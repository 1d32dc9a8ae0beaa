package main

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// A call is a built-in as an expression has it, such as ?datetime.iso or ?string['yyyy'].
type call struct {
	name string
	// argument is what follows the name, after a dot or in brackets. It is "" if nothing does.
	argument string
}

// isoFormats has the layout of each name that FreeMarker has for ISO 8601.
var isoFormats = map[string]string{
	"iso_utc":    "2006-01-02T15:04:05Z",
	"iso_utc_ms": "2006-01-02T15:04:05.999Z",
	"iso_utc_m":  "2006-01-02T15:04Z",
	"iso_utc_nz": "2006-01-02T15:04:05",
}

// apply returns e with the built-in after it.
func (c call) apply(e expression) (expression, error) {
	isBare := c.argument == ""
	isNumber := e.kind == numberKind
	switch {
	case e.kind == textKind && !isBare && (c.name == "datetime" || c.name == "date"):
		return c.parseDate(e)
	case e.kind == textKind && isBare && c.name == "number":
		return e.then(numberKind, parseNumber), nil
	case (e.kind == textKind || isNumber) && (c.name == "url" || isBare && (c.name == "string" || c.name == "c" && isNumber || c.name == "json_string")):
		return e.asText() // The host escapes each variable for the place where it stands.
	case (isNumber || e.kind == quotientKind) && isBare && (c.name == "long" || c.name == "int" || c.name == "floor"):
		return expression{numberKind, e.evaluate}, nil
	case isNumber && isBare && c.name == "number_to_datetime":
		return e.then(dateKind, func(v value) (value, error) { return value{date: time.UnixMilli(v.number)}, nil }), nil
	case e.kind == dateKind && isBare && c.name == "datetime":
		return e, nil
	case e.kind == dateKind && isBare && c.name == "long":
		return e.then(numberKind, func(v value) (value, error) { return value{number: v.date.UnixMilli()}, nil }), nil
	case e.kind == dateKind && isBare && isoFormats[c.name] != "":
		return formatDate(e, isoFormats[c.name]), nil
	case e.kind == dateKind && !isBare && c.name == "string":
		layouts, err := c.layouts([]string{isoFormats["iso_utc_ms"]})
		if err != nil {
			return e, err
		}
		return formatDate(e, layouts[0]), nil
	default:
		return e, errors.New("?" + c.name + " is not supported in that form after " + string(e.kind) +
			"; use ?datetime.iso, ?long, ?iso_utc, ?string['PATTERN'], ?number, ?number_to_datetime or ?c")
	}
}

// layouts returns those of the call's pattern, or iso if the call names that standard.
func (c call) layouts(iso []string) ([]string, error) {
	if c.argument == "iso" || c.argument == "xs" {
		return iso, nil
	}
	// In FreeMarker's patterns, brackets are text, and u is the day of the week.
	if strings.ContainsAny(c.argument, "[]u") {
		return nil, errors.New("the format " + c.argument + " is not supported; write a pattern such as yyyy-MM-dd'T'HH:mm:ss")
	}
	layouts, err := layoutsOf(c.argument)
	if err != nil {
		return nil, errors.New("the pattern " + err.Error())
	}
	return layouts, nil
}

func (c call) parseDate(e expression) (expression, error) {
	layouts, err := c.layouts(isoLayouts)
	return e.then(dateKind, func(v value) (value, error) {
		date, ok := parseLayouts(layouts, v.text, time.UTC)
		if !ok {
			return v, errors.New("the text before ?" + c.name + " is not a date in that format; check " + propertiesSetting + " and " + initialSetting)
		}
		return value{date: date}, nil
	}), err
}

func parseNumber(v value) (value, error) {
	n, err := strconv.ParseInt(v.text, 10, 64)
	if err != nil {
		return v, errors.New("the text before ?number is not a whole number of 64 bits; check " + propertiesSetting + " and " + initialSetting)
	}
	return value{number: n}, nil
}

func formatDate(e expression, layout string) expression {
	return e.then(textKind, func(v value) (value, error) { return value{text: v.date.UTC().Format(layout)}, nil })
}
