package main

import (
	"encoding/base64"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

func array(count int, content string) string {
	return "\xf0" + u32(4+len(content)) + u32(count) + content
}

func nested(depth int) string {
	v := null
	for range depth {
		v = list(v)
	}
	return v
}

var containers = []struct{ name, message, want string }{
	{"map", valueOf(dict(str("id"), "\x55\x07", sym("state"), str("o\"n["))), `{"id":7,"state":"o\"n["}`},
	{"empty", valueOf(list(dict(), list(), "\x45", wire("e0 02 00 40"))), `[{},[],[],[]]`},
	{"numbers", valueOf(list("\x51\xfe", "\x50\xfe", wire("80 ffffffffffffffff"), wire("82 4202a05f20000000"), wire("74 31803039"), wire("83 0000000000000002"))),
		`[-2,254,18446744073709551615,1.0E10,123.45,2]`},
	{"no numbers", valueOf(list(wire("72 7fc00000"), wire("72 ff800000"), wire("74 78000000"))), `["NaN","-Infinity","Infinity"]`},
	{"others", valueOf(list(null, "\x41", bin("\x00\xff"), wire("73 00000041"), wire("98 00112233445566778899aabbccddeeff"), "\x00"+sym("x")+str("7"))),
		`[null,true,"AP8=","A","00112233-4455-6677-8899-aabbccddeeff","7"]`},
	{"array", valueOf(array(2, wire("a1 01 61 01 62"))), `["a","b"]`},
	{"array of maps", valueOf(wire("e0 0a 02 c1 03 02 43 41 03 02 44 42")), `[{"0":true},{"0":false}]`},
	{"described array", valueOf(array(2, "\x00"+sym("x")+wire("54 01 02"))), `[1,2]`},
	{"array of nulls", valueOf(array(3, null)), `[null,null,null]`},
	{"sequences", sequence(str("a"), "\x43") + sequence() + sequence(list()), `["a",0,[]]`},
	{"endless array", valueOf(array(1<<31-1, null)), "!take no bytes"},
	{"endless array with a tail", valueOf(array(1<<31-1, null+null)), "!take no bytes"},
	{"equal keys", valueOf(dict("\x54\x07", null, str("7"), null)), "!the same name"},
	{"a list as a key", valueOf(dict(list(), null)), "!has a key that is"},
	{"too deep", valueOf(nested(1001)), "!levels deep"},
	{"too few items", valueOf(wire("c0 02 02 40")), "!cut short"},
	{"too many items", valueOf(wire("c0 03 01 40 40")), "!count does not match"},
	{"not UTF-8", valueOf(list(str("\xff"))), "!not UTF-8"},
}

func TestContainersBecomeJSON(t *testing.T) {
	for _, c := range containers {
		for _, mode := range []string{"JSON", "BASE64_JSON", "BYTES"} {
			r, err := decode(configure(t, props{modeSetting: mode}), c.message)
			expect(t, mode+" "+c.name, string(r.Value.Bytes()), err, c.want)
		}
		_, err := decode(configure(t, nil), c.message)
		expect(t, c.name, "", err, "!amqp.data.mode=BASE64 cannot write")
	}
}

func TestAListInAProperty(t *testing.T) {
	message := application(str("tags"), list(str("a"), str("b"))) + data("{}")
	for mode, want := range map[string]string{"JSON": `app.tags=["a","b"]`, "BYTES": `app.tags=["a","b"]`, "BASE64": "!property 1 is a list, which amqp.data.mode"} {
		r, err := decode(configure(t, props{modeSetting: mode}), message)
		expect(t, mode, showHeaders(r), err, want)
	}
}

func TestWhatSendersPutAroundJSON(t *testing.T) {
	const mark, tag = "\xef\xbb\xbf", "@\x06string\x083http://schemas.microsoft.com/2003/10/Serialization/"
	for _, c := range []struct{ mode, message, want string }{
		{"JSON", data(mark + doc), doc},
		{"JSON", valueOf(bin(mark + doc)), doc},
		{"JSON", valueOf(str(mark + doc)), doc},
		{"JSON", data(mark + mark + doc), notJSON},
		{"BASE64_JSON", data(mark + doc64), doc},
		{"BASE64_JSON", data(base64.StdEncoding.EncodeToString([]byte(mark + doc))), doc},
		{"JSON", data(tag + "\x99\x02{}"), "{}"},
		{"JSON", data(tag + "\x9a\x02\x00{}\x01"), "{}"},
		{"JSON", data(tag + "\x9d\x02\x00\x00\x00{}"), "{}"},
		{"JSON", data(tag + "\x99\x03{}"), "!DataContractSerializer"},
		{"JSON", data(tag + "\xb7\x04{\x00}\x00"), "!DataContractSerializer"},
		{"JSON", data(tag + "\x9d\x02"), "!DataContractSerializer"},
	} {
		r, err := decode(configure(t, props{modeSetting: c.mode}), c.message)
		expect(t, c.message, show(r.Value), err, c.want)
	}
}

func TestBytesAreUnchanged(t *testing.T) {
	const body = "\xef\xbb\xbf\x08\x96\x01"
	stage := configure(t, props{modeSetting: "BYTES"})
	for _, message := range []string{data(body), data(body[:2]) + data(body[2:]), valueOf(bin(body)), valueOf(str(body))} {
		r, err := decode(stage, message)
		expect(t, message, string(r.Value.Bytes()), err, body)
		if r.Value.Kind() != abi.KindBytes || r.Value.Schema.Type != abi.KindBytes {
			t.Errorf("%q gives %v, with the schema %+v", message, r.Value.Kind(), r.Value.Schema)
		}
	}
}

func TestAnnotationsAsHeaders(t *testing.T) {
	const section = "\x00\x53\x72"
	stage := configure(t, props{annotationsSetting: "true"})
	for annotations, want := range map[string]string{
		section + dict(sym("x-routing-key"), str("eu"), "\x53\x07", "\x55\x29", sym("x-deaths"), list(dict(sym("count"), "\x55\x03"))): `annotation.x-routing-key=eu annotation.7=41 annotation.x-deaths=[{"count":3}]`,
		"":                 "",
		section + str("a"): "!the annotation section is malformed",
	} {
		r, err := decode(stage, annotations+data("a"))
		expect(t, annotations, showHeaders(r), err, want)
	}
}
