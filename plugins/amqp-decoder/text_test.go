package main

import (
	"strings"
	"testing"
)

// simpleTypes is the type table, but for binary and strings, whose text as a body depends on the mode.
var simpleTypes = map[string]string{
	"40": "<null>", "41": "true", "42": "false", "56 01": "true", "56 00": "false",
	"50 00": "0x00", "50 ab": "0xab", "51 ff": "0xff", "51 07": "0x07",
	"60 ffff": "65535", "61 8000": "-32768",
	"43": "0", "52 ff": "255", "70 ffffffff": "4294967295", "54 ff": "-1", "71 80000000": "-2147483648",
	"44": "0", "53 80": "128", "80 ffffffffffffffff": "18446744073709551615", "55 80": "-128", "81 7fffffffffffffff": "9223372036854775807",
	"72 3dcccccd": "0.1", "72 3f800000": "1.0", "72 501502f9": "1.0E10", "72 7fc00000": "NaN",
	"82 400921fb54442d18": "3.141592653589793", "82 8000000000000000": "-0.0", "82 0000000000000001": "4.9E-324", "82 fff0000000000000": "-Infinity",
	"74 32800001": "1", "74 31803039": "123.45", "74 b1800096": "-1.50", "74 33800001": "1E+2", "74 00000001": "1E-101", "74 b2800000": "0",
	"74 77f8967f": "9.999999E+96", "74 6cbfffff": "0", "74 78000000": "Infinity", "74 f8000000": "-Infinity", "74 7c000000": "NaN",
	"84 31c0000000000001": "1", "84 b180000000003039": "-123.45", "84 3100000000000001": "0.000001", "84 30e0000000000001": "1E-7",
	"84 77fb86f26fc0ffff": "9.999999999999999E+384", "84 7800000000000000": "Infinity", "84 7e00000000000000": "NaN",

	"94 30400000000000000000000000000001": "decimal128 : MEAAAAAAAAAAAAAAAAAAAQ==",
	"98 00112233445566778899aabbccddeeff": "00112233-4455-6677-8899-aabbccddeeff",

	"73 00000041": "A", "73 0001f600": "😀", "73 0000d800": "!no Unicode character", "73 ffffffff": "!no Unicode character",
	"83 0000018bcfe56800": "1700000000000", "83 ffffffffffffffff": "-1",
	"a3 02 6869": "hi", "b3 00000002 6869": "hi", "a3 01 ff": "!not UTF-8",
	"00 a3 01 78 54 05": "5", "00 00 53 01 45 00 53 02 41": "true", "00 53 01 40": "<null>", "00 53 01 45": "!is a list",
	"45": "!is a list", "c0 02 01 41": "!is a list", "d0 00000004 00000000": "!is a list",
	"c1 03 02 41 41": "!is a map", "d1 00000004 00000000": "!is a map",
	"e0 04 02 54 01 02": "!is an array", "f0 00000005 ffffffff 40": "!is an array",
	"5f 00": "!no type that AMQP knows", "01": "!no type that AMQP knows",
}

func TestTypesAsABodyInEveryMode(t *testing.T) {
	for _, mode := range modes {
		stage := configure(t, props{modeSetting: mode})
		for encoded, want := range simpleTypes {
			r, err := decode(stage, valueOf(wire(encoded)))
			if mode != "BASE64" && strings.HasPrefix(want, "!is a") && !strings.Contains(want, "char") {
				continue // A container becomes JSON.
			}
			expect(t, mode+" "+encoded, show(r.Value), err, want)
		}
	}
}

func TestTypesAsAHeader(t *testing.T) {
	stage, long := configure(t, nil), strings.Repeat("abc", 100)
	rows := map[string]string{
		bin("\x00\xff"): "binary : AP8=", bin(""): "binary : ", bin(long): "binary : " + strings.Repeat("YWJj", 100),
		str("héllo"): "héllo", str(""): "", str(long): long, str("\xc3"): "!not UTF-8",
	}
	for encoded, want := range simpleTypes {
		rows[wire(encoded)] = want
	}
	for encoded, want := range rows {
		var got string
		r, err := decode(stage, application(str("p"), encoded))
		if err == nil {
			got = show(r.Headers[0].Data)
		}
		expect(t, encoded, got, err, want)
	}
}
