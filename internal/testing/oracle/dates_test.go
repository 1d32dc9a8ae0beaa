package oracle_test

import (
	"fmt"
	"strings"
)

// A datePattern is one for Java, its twin for Go, and texts that try Java's leniency.
type datePattern struct {
	java, layout string
	odd          []string
}

var datePatterns = []datePattern{
	{"yyyy-MM-dd", "2006-01-02", []string{"2024-13-45", "2024-1-2", "2024-01-02T10:11:12Z", "24-01-02", "1500-02-29", "2024- 01-02", "2024/01/02", "0000-00-00"}},
	{"yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2006-01-02T15:04:05.000Z07:00", []string{"2024-02-29T24:61:61.000Z", "2024-01-02T03:04:05.5Z", "2024-01-02T03:04:05.000+0100", "2024-01-02T03:04:05.000-23:59"}},
	{"yyyy-MM-dd HH:mm:ss", "2006-01-02 15:04:05", []string{"2024-01-02 03:04:05.678", "2024-01-02 3:4:5", "2024-01-02 -1:00:00", "2024-01-02"}},
	{"yyyy-MM-dd HH:mm:ss.SSSSSS", "2006-01-02 15:04:05.000000", []string{"2025-08-28 15:01:00.123456", "2025-08-28 15:01:00.000000"}},
	{"yyyyMMddHHmmssZ", "20060102150405-0700", []string{"20240102030405GMT+1:30", "20240102030405UTC", "20240102030405GMT", "2024010203", "20240102030405Z"}},
	{"EEE, d MMM yyyy HH:mm:ss Z", "Mon, 2 Jan 2006 15:04:05 -0700", []string{"friday, 2 JANUARY 2024 03:04:05 GMT", "Mon, 2 Sept 2024 03:04:05 +0000"}},
	{"MM/dd/yy h:mm a", "01/02/06 3:04 PM", []string{"01/02/2024 12:00 am", "01/02/3 12:30 PM", "01/02/99 13:00 PM"}},
	{"HH:mm:ss", "15:04:05", []string{"25:00:00", "1:2:3", ""}},
}

// aboutDatePatterns prints instants by a random pattern, and often reads them back by it.
func (g *generator) aboutDatePatterns() (key, value *part) {
	readsBack := g.oneIn(2)
	var pattern strings.Builder
	for range 1 + g.IntN(7) {
		letter, count := pick(g, strings.Split("yyyMMMdddGYLwWDFEEuaHkKhmsSzZX", "")...), 1+g.IntN(4)
		// How a year of two digits is read depends on today's date.
		if letter == "X" {
			count = min(count, 3)
		} else if readsBack && strings.EqualFold(letter, "y") {
			count = 4
		}
		pattern.WriteString(strings.Repeat(letter, count) + pick(g, "-", " ", "/", ":", "'T'", "' o''clock '", "年"))
	}
	format := pattern.String() + "|"
	g.stage("TimestampConverter$Value", "target.type", "string", "format", format)
	if readsBack {
		g.stage("TimestampConverter$Value", "target.type", "unix", "format", format)
	}
	g.setConverter("value", "Json")
	g.config["value.converter.schemas.enable"] = "false"
	return g.plain("key"), &part{bytes: func() []byte {
		const day = 86_400_000
		newYear := (int64(g.IntN(60))*36525/100 + g.Int64N(14) - 7) * day
		longAgo := -12_300_000_000_000 - g.Int64N(40_000_000_000_000)
		return fmt.Append(nil, pick(g, g.instant(), g.instant(), newYear+g.Int64N(day), longAgo))
	}}
}
