package main

import (
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/connectortest"
)

func TestTimestamps(t *testing.T) {
	const unread = "unread"
	class := func(name string) string { return timestampParserSetting + "=" + name }
	pattern := func(text string) string { return patternSetting + "=" + text }
	zone := func(name string) string { return zoneSetting + "=" + name }
	for _, c := range []struct {
		config     []string
		text, want string
	}{
		{nil, "1589500806008", "2020-05-15T00:00:06.008Z"},
		{nil, "2020-05-08T07:55:44.099+0000", "2020-05-08T07:55:44.099Z"},
		{nil, "2020-05-15T00:00:06.000001+02:00", "2020-05-14T22:00:06.000001Z"},
		{nil, "2020-05-15T00:00:06.000000001Z", "2020-05-15T00:00:06.000000001Z"},
		{nil, "2020-02-30T00:00:00Z", unread},
		{[]string{class(millisParser)}, "2020-05-15T00:00:06Z", unread},
		{[]string{class(patternParser)}, "1589500806008", unread},
		{[]string{class(nattyParser)}, "Fri, 15 May 2020 00:00:06 GMT", "2020-05-15T00:00:06Z"},
		{[]string{class(nattyParser)}, "Fri, 15 May 2020 00:00:06 PST", unread},
		{[]string{class(nattyParser)}, "yesterday", unread},
		{[]string{zone("Europe/Paris")}, "2020-07-01 12:00:00", "2020-07-01T10:00:00Z"},
		{[]string{zone("UTC-03:30")}, "2020-07-01", "2020-07-01T03:30:00Z"},
		{[]string{pattern("yyyy-MM-dd'T'HH:mm:ss[.SSS]X")}, "2020-05-08T07:55:44.099+0130", "2020-05-08T06:25:44.099Z"},
		{[]string{pattern("yyyy-MM-dd'T'HH:mm:ss[.SSS]X")}, "2020-05-08T07:55:44Z", "2020-05-08T07:55:44Z"},
		{[]string{pattern("d MMM yy[ h:mm a]")}, "8 May 20 1:05 PM", "2020-05-08T13:05:00Z"},
		{[]string{pattern("d MMM yy[ h:mm a]")}, "8 May 20", "2020-05-08T00:00:00Z"},
		{[]string{pattern("yyyyMMddHHmmss"), class(patternParser)}, "20200508075544", "2020-05-08T07:55:44Z"},
		{[]string{pattern("yyyy-MM-dd")}, "2020-05-08 and more", unread},
		{[]string{class(regexParser), regexSetting + `=/Date\((\d+)\)/`, regexDelegateSetting + "=" + millisParser}, "/Date(1000)/", "1970-01-01T00:00:01Z"},
		{[]string{class(regexParser), regexSetting + `=@(.*)`}, "2020-05-08", unread},

		{[]string{class(regexParser), regexSetting + "=.*"}, "", "!with a group round the timestamp"},
		{[]string{delegateSetting + "=" + regexParser, regexSetting + "=(.*)", regexDelegateSetting + "=" + millisOrDelegateParser}, "", "!name each other"},
		{[]string{zone("Mars/Olympus")}, "", "!must be a zone"},
		{[]string{pattern("YYYY")}, "", "!has YYYY, which Ferrule cannot use"},
		{[]string{pattern("ssSSS")}, "", "!has SSS"},
		{[]string{pattern("yyyy 'Jan'")}, "", "!has the fixed text Jan"},
		{[]string{pattern("yyyy'")}, "", "!not closed"},
		{[]string{pattern("yyyy]")}, "", "!closes nothing"},
		{[]string{pattern("[a][a][a][a][a][a][a][a][a]")}, "", "!too many optional sections"},
	} {
		given := &config{Settings: connectortest.Settings(t, provider.Settings, append(c.config, "kafka.topic=out")...)}
		parse := newTimestampParser(given, timestampParserSetting)
		got := unread
		if given.err() == nil {
			if parsed, ok := parse(c.text); ok {
				got = instantText(parsed)
			}
		}
		connectortest.Expect(t, c.text+" "+c.want, got, given.err(), c.want)
	}
}
