package main

import (
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/connectortest"
)

func TestExpressions(t *testing.T) {
	for text, want := range map[string]string{
		`offset.key`: "41", `key`: "41", `offset['my-id']`: "x", `offset.timestamp`: "2020-01-01T00:00:01.500Z",

		`offset.none!"a}b"`: "a}b", `offset.none!`: "", `(offset.none)!0`: "0", `offset.key!0`: "41", `offset.none!offset.key`: "41",
		`(offset.none?datetime.iso?long)!1 + 2`: "3", `(offset.none!"9")?number + 1`: "10",

		`offset.timestamp?datetime.iso?long`:                                            "1577836801500",
		`offset.timestamp?datetime.iso?long?c`:                                          "1577836801500",
		`offset.timestamp?datetime.iso?string['yyyy/MM/dd HH:mm']`:                      "2020/01/01 00:00",
		`offset.timestamp?datetime.xs?string("yyyy-MM-dd'T'ss.SSSZ")`:                   "2020-01-01T01.500+0000",
		`offset.timestamp?datetime.iso?string.iso`:                                      "2020-01-01T00:00:01.5Z",
		`offset.timestamp?datetime.iso?iso_utc?url`:                                     "2020-01-01T00:00:01Z",
		`(offset.timestamp?datetime.iso?long / 1000)?long`:                              "1577836801",
		`offset.day?date("dd.MM.yyyy")?long`:                                            "86400000",
		`(offset.timestamp?datetime.iso?long - 2 * 60000)?number_to_datetime?iso_utc_m`: "2019-12-31T23:58Z",
		`(.now?long / .now?long * 0)?long`:                                              "!* has something other than whole numbers",
		`.now?long * 0`:                                                                 "0",

		`offset.none`:                             "!${offset.none} in http.request.body: the offset lacks the property",
		`offset.timestamp?number`:                 "!is not a whole number",
		`(offset.key?datetime.iso?long)!0`:        "!is not a date in that format",
		`(1 / 0)?long`:                            "!divides by zero",
		`offset.key?number * 9223372036854775807`: "!too large",

		`offset.key?upper_case`:               "!http.request.body: has ${offset.key?upper_case}, in which ?upper_case is not supported",
		`offset.key?long`:                     "!?long is not supported in that form after text",
		`offset.key + 1`:                      "!add ?number to text",
		`offset.key?number / 2`:               "!add ?long",
		`offset.timestamp?datetime.iso`:       "!a date has no format",
		`.now?string["w"]`:                    "!the pattern has w",
		`.now?string.medium`:                  "!the format medium is not supported",
		`(offset.timestamp?datetime.iso)!"a"`: "!not of the same type",
		`offset.key??`:                        "!is not supported",
		`offset.key == 1`:                     "!== 1 is not supported",
		`offset.a.b`:                          "!.b is not supported",
		`(offset.key`:                         "!the end is missing",
		`1.5`:                                 "!.5 is not supported",
		`"a\n"`:                               "!is not supported",
		`env.HOME`:                            "!env is unknown",
		`offset`:                              "!offset is unknown",
		``:                                    "!the end is missing",
	} {
		p, err := configure(t, "http.request.body=${"+text+"}", "http.offset.initial=key=41, my-id=x, day=02.01.1970, timestamp=2020-01-01T00:00:01.5Z")
		got := ""
		if err == nil {
			got, err = p.request()
		}
		connectortest.Expect(t, text, got, err, want)
	}
}
