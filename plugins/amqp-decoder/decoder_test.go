package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	doc      = `{"a": "é"}`
	doc64    = "eyJhIjogIsOpIn0="
	doc64x2  = "ZXlKaElqb2dJc09wSW4wPQ=="
	notJSON  = "!not one JSON document"
	notCoded = "!not Base64"
)

var bodies = []struct {
	name, message string
	want          [3]string // in each of modes
}{
	{"data", data(doc), [3]string{doc64, doc, notCoded}},
	{"data in Base64", data(doc64), [3]string{doc64x2, notJSON, doc}},
	{"binary", valueOf(bin(doc)), [3]string{"binary : " + doc64, doc, notCoded}},
	{"binary in Base64", valueOf(bin(doc64)), [3]string{"binary : " + doc64x2, notJSON, doc}},
	{"text", valueOf(str("no JSON")), [3]string{"no JSON", "no JSON", notCoded}},
	{"text in Base64", valueOf(str(doc64)), [3]string{doc64, doc64, doc}},
	{"no padding", valueOf(str("e30")), [3]string{"e30", "e30", "{}"}},
	{"line breaks", valueOf(str("e3\r\n0=\n")), [3]string{"e3\r\n0=\n", "e3\r\n0=\n", "{}"}},
	{"Base64 of no JSON", valueOf(str("YQ==")), [3]string{"YQ==", "YQ==", notJSON}},
	{"described binary", valueOf("\x00" + sym("x") + bin("1")), [3]string{"binary : MQ==", "1", notCoded}},
	{"two documents", data("{}{}"), [3]string{"e317fQ==", notJSON, notCoded}},
	{"not UTF-8", data("\"\xff\""), [3]string{"Iv8i", notJSON, notCoded}},
	{"empty data", data(""), [3]string{"", notJSON, notJSON}},
	{"several data", data(doc[:8]) + data("") + data(doc[8:]), [3]string{doc64, doc, notCoded}},
	{"several data in Base64", data(doc64[:5]) + data(doc64[5:]), [3]string{doc64x2, notJSON, doc}},
	{"sequence", sequence(str("a")) + sequence(), [3]string{"!is a sequence", `["a"]`, `["a"]`}},
	{"null", valueOf(null), [3]string{"<null>", "<null>", "<null>"}},
	{"no body", properties(str("id")), [3]string{"<null>", "<null>", "<null>"}},
}

func TestBodies(t *testing.T) {
	for i, mode := range modes {
		stage := configure(t, props{modeSetting: mode})
		for _, c := range bodies {
			r, err := decode(stage, c.message)
			expect(t, mode+" "+c.name, show(r.Value), err, c.want[i])
		}
	}
}

var everything = header("\x41", "\x50\x04", "\x52\x3c", "\x42", "\x43", str("a later field")) +
	properties(str("id-1"), bin("me"), str("orders"), str("paid"), str("replies"), "\x53\x07", sym("application/json"), sym("identity"),
		wire("83 0000000000000002"), wire("83 0000000000000001"), str("g"), "\x52\x03", str("rg")) +
	application(str("region"), str("eu"), sym("n"), "\x54\xfe", str("none"), null, str("region"), str("us")) + data(doc)

func showHeaders(r abi.Record) string {
	var all []string
	for _, h := range r.Headers {
		all = append(all, h.Name+"="+show(h.Data))
	}
	return strings.Join(all, " ")
}

func TestHeaders(t *testing.T) {
	for format, kind := range map[string]abi.Kind{"BYTES": abi.KindBytes, "STRING": abi.KindString} {
		stage := configure(t, props{formatSetting: format})
		for _, c := range [][2]string{
			{everything, "msg.durable=true msg.priority=0x04 msg.ttl=60 msg.first-acquirer=false msg.delivery-count=0 msg.message-id=id-1 " +
				"msg.user-id=binary : bWU= msg.to=orders msg.subject=paid msg.reply-to=replies msg.correlation-id=7 msg.content-type=application/json " +
				"msg.content-encoding=identity msg.absolute-expiry-time=2 msg.creation-time=1 msg.group-id=g msg.group-sequence=3 msg.reply-to-group-id=rg " +
				"app.region=eu app.n=-2 app.none=<null> app.region=us"},
			// Nothing stays from the message before.
			{header() + properties(null, null, str("q")) + application(str("other"), "\x41"), "msg.to=q app.other=true"},
			{wire("005370 45 005373 c0 03 01 53 09 005374 c1 04 02 a100 42"), "msg.message-id=9 app.=false"},
			{data(""), ""},
		} {
			r, err := decode(stage, c[0])
			expect(t, format, showHeaders(r), err, c[1])
			for _, h := range r.Headers {
				if h.Schema.Type != kind || !h.Schema.Optional || !h.IsNull() && h.Kind() != kind {
					t.Errorf("%s: %s is %v, with the schema %+v", format, h.Name, h.Kind(), h.Schema)
				}
			}
		}
	}
}

func TestKeys(t *testing.T) {
	subject := properties(null, null, null, str("paid"))
	for _, c := range []struct{ extractor, message, want string }{
		{"", everything, "id-1"}, {"", subject, "paid"}, {"", data(""), "<null>"},
		{"correlation_id, Subject", everything, "7"}, {"CORRELATION_ID,SUBJECT", subject, "paid"}, {"CORRELATION_ID", subject, "<null>"},
		{"NULL,MESSAGE_ID,UUID", everything, "<null>"}, {"SUBJECT,UUID", everything, "paid"}, {",", everything, "<null>"},
		{"app.region", everything, "eu"}, {"APP.n", everything, "-2"}, {"app.Region,app.none,SUBJECT", everything, "paid"}, {"app.region", subject, "<null>"},
		{"", properties(bin("id")), "binary : aWQ="}, {"", properties(str("")), ""},
		{"", properties(wire("98 00112233445566778899aabbccddeeff")), "00112233-4455-6677-8899-aabbccddeeff"},
	} {
		given := props{}
		if c.extractor != "" {
			given[keySetting] = c.extractor
		}
		r, err := decode(configure(t, given), c.message)
		expect(t, c.extractor, show(r.Key), err, c.want)
	}

	s, _ := settings.Parse(provider.Settings, props{keySetting: "NULL,ROUTING_KEY"})
	_, err := provider.New(s)
	expect(t, "unknown", "", err, `!amqp.key.extractor: has "ROUTING_KEY"`)
}

func TestRandomKeys(t *testing.T) {
	version4 := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	stage, seen := configure(t, props{keySetting: "uuid,MESSAGE_ID"}), map[string]bool{}
	for range 100 {
		r, err := decode(stage, everything)
		key := show(r.Key)
		if err != nil || !version4.MatchString(key) || seen[key] {
			t.Fatalf("got %s, %v", key, err)
		}
		seen[key] = true
	}
}

func TestAnnotationsNeverFail(t *testing.T) {
	deep := null
	for range 2000 {
		deep = list(deep)
	}
	for name, content := range map[string]string{
		"array of maps":     dict(sym("x-opt-deaths"), wire("e0 0a 02 c1 03 02 41 41 03 02 42 42")),
		"odd keys":          dict(list(), wire("74 32800001"), bin("k"), wire("73 0000d800")),
		"deep":              dict(sym("x"), deep),
		"many descriptors":  strings.Repeat("\x00", 100_000) + strings.Repeat(null, 100_001),
		"wrong inside":      wire("c1 03 ff 01 02"),
		"not even of a map": str("\xff"),
	} {
		message := "\x00\x53\x71" + content + "\x00" + sym("amqp:message-annotations:map") + content +
			"\x00" + sym("amqp:properties:list") + list(str("id")) + wire("00 80 0000000000000075") + bin("a") + "\x00\x53\x78" + content
		r, err := decode(configure(t, nil), message)
		expect(t, name, showHeaders(r)+" "+show(r.Value), err, "msg.message-id=id YQ==")
	}
}

var malformed = map[string]string{
	str("bare"):                              "not a section",
	"\x00\x53\x79" + null:                    "not a section",
	"\x00\x53\x10" + null:                    "not a section",
	"\x00" + sym("amqp:other") + null:        "not a section",
	wire("005375 b0 ffffffff 00"):            "cut short",
	wire("005373 d0 00000005 ffffffff 40"):   "cut short",
	wire("005373 c0 00"):                     "cut short",
	wire("005373 c0 03 01 40 40"):            "count does not match",
	wire("005374 c1 04 01 a1 01 61"):         "count does not match",
	wire("005374 d1 00000004 fffffffe"):      "more than 10000",
	wire("005374 c1 01 02"):                  "application property 1 is malformed",
	"\x00\x53\x75" + str("a"):                "wrong type",
	"\x00\x53\x73" + dict():                  "wrong type",
	"\x00\x53\x74" + list():                  "wrong type",
	data("a") + valueOf(null):                "two kinds of body",
	valueOf(null) + valueOf(null):            "repeats the section",
	properties(str("a")) + properties():      "repeats the section",
	properties(list()):                       "the field message-id is a list",
	application("\x41", null):                "name that is not text",
	application(str("\xff"), null):           "name that is not UTF-8",
	everything[:len(everything)-1]:           "cut short",
	everything + strings.Repeat("\x00", 999): "cut short",
}

func TestMalformed(t *testing.T) {
	stage := configure(t, nil)
	for message, want := range malformed {
		_, err := decode(stage, message)
		expect(t, message, "", err, "!"+want)
	}
	expect(t, "text", "", stage.Apply(&abi.Record{Value: abi.Data{Value: abi.String("")}}), "!needs the bytes")
}

// The headers here outgrow the room that is set aside for them.
func TestMostProperties(t *testing.T) {
	entries := slices.Repeat([]string{str(""), "\x42"}, maxEntries)
	r, err := decode(configure(t, nil), application(entries...)+data("a"))
	if want := strings.Repeat("app.=false ", maxEntries) + "YQ=="; err != nil || showHeaders(r)+" "+show(r.Value) != want {
		t.Errorf("got %d headers, %v", len(r.Headers), err)
	}
	_, err = decode(configure(t, nil), application(append(entries, str(""), null)...))
	expect(t, "one more", "", err, "!more than")
}

func TestErrorsQuoteOnlyTheIDAndOnlyWhenAsked(t *testing.T) {
	for _, showID := range []bool{false, true} {
		stage := configure(t, props{modeSetting: "JSON", showIDSetting: strconv.FormatBool(showID)})
		for _, rest := range []string{data("secret"), application(str("secret"), dict(str("secret"), null, sym("secret"), null)), data("secret")[:8]} {
			_, err := decode(stage, properties(str("id\n7"))+rest)
			if err == nil || strings.Contains(err.Error(), "secret") || strings.Contains(err.Error(), `id\n7`) != showID {
				t.Errorf("with the id %t: got %v", showID, err)
			}
		}
		if _, err := decode(stage, data("secret")); err == nil || strings.Contains(err.Error(), "message id") {
			t.Errorf("with no id: got %v", err)
		}
	}
}

// FuzzDecode wants an error, or a record that the host would take.
func FuzzDecode(f *testing.F) {
	f.Add(everything)
	for _, c := range bodies {
		f.Add(c.message)
	}
	for _, c := range containers {
		f.Add(c.message)
	}
	for message := range malformed {
		f.Add(message)
	}
	for encoded := range simpleTypes {
		f.Add(properties(wire(encoded)) + valueOf(wire(encoded)))
	}
	var stages []guest.Stage
	for _, mode := range modes {
		stages = append(stages, configure(f, props{modeSetting: mode, formatSetting: "STRING", showIDSetting: "true", annotationsSetting: "true"}))
	}
	f.Fuzz(func(t *testing.T, message string) {
		for _, stage := range stages {
			r, err := decode(stage, message)
			if err != nil {
				continue
			}
			for _, h := range append(r.Headers, abi.Header{Data: r.Key}, abi.Header{Data: r.Value}) {
				wellFormed := h.IsNull() || h.Kind() == abi.KindString && h.Check(1) == nil
				if !wellFormed || !utf8.ValidString(h.Name) || h.Schema.Type != abi.KindString || !h.Schema.Optional {
					t.Fatalf("%q: got %q, with the schema %+v", h.Name, h.Value, h.Schema)
				}
			}
		}
	})
}
