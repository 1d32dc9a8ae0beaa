package oracle_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/oracle"
)

// An example is one record's value and what must become of it.
type example struct {
	name  string
	chain string // transforms parted by " | ", each a type and its settings parted by "; ". A setting of the connector starts with a slash.
	in    string // "(null)" for a tombstone
	want  string // as outcome prints it; after "error: ", a part of the message
}

func (e example) group() oracle.Group {
	g := &generator{config: map[string]string{}}
	for _, name := range []string{"key", "value"} {
		g.config[name+".converter"], g.config[name+".converter.schemas.enable"] = "JsonConverter", "false"
	}
	for stage := range strings.SplitSeq(e.chain, " | ") {
		var prefix string
		for item := range strings.SplitSeq(stage, "; ") {
			name, value, isSetting := strings.Cut(item, "=")
			if own, ok := strings.CutPrefix(name, "/"); ok {
				g.config[own] = value
			} else if isSetting {
				g.config[prefix+name] = value
			} else {
				prefix = g.addStage(name)
			}
		}
	}
	r := oracle.Record{Topic: "orders", Offset: 5, Timestamp: 1000}
	if e.in != "(null)" {
		r.Value = []byte(e.in)
	}
	return oracle.Group{Config: g.config, Records: []oracle.Record{r}}
}

// outcome prints the value, and then the key and the headers if there are any.
func outcome(a oracle.Answer) string {
	if a.Record == nil {
		return "error: " + a.Error
	}
	text := string(a.Record.Value)
	if a.Record.Value == nil {
		text = "(null)"
	}
	if a.Record.Key != nil {
		text += " key=" + string(a.Record.Key)
	}
	for _, h := range a.Record.Headers {
		text += " " + h.Name + "=" + string(h.Value)
	}
	return text
}

func checkExamples(t *testing.T, examples []example) {
	ferrule := oracle.NewFerrule(t)
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			g := e.group()
			got := outcome(ferrule.Ask(t, &g)[0])
			if part, fails := strings.CutPrefix(e.want, "error: "); got != e.want && (!fails || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
				t.Errorf("got  %s\nwant %s", got, e.want)
			}
			if strings.HasPrefix(got, "error: ") && strings.Contains(got, "secret") {
				t.Errorf("the error quotes the record: %s", got)
			}
		})
	}
}

const (
	envelopes = "/value.converter.schemas.enable=true; "
	rewrite   = "HoistField$Value; field=it | ExtractField$Value; field=it"
)

func enveloped(s *shape, payload string) string {
	return `{"schema":` + s.schema() + `,"payload":` + payload + "}"
}

func structOf(fields ...field) *shape { return &shape{kind: "struct", fields: fields} }

func optional(s *shape) *shape {
	s.optional = true
	return s
}

func scalarField(name, kind string) field { return field{name, &shape{kind: kind}} }

// reported are the cases of Kafka Connect's users, from the trackers of Kafka and its connectors.
var reported = []example{
	{"plain JSON under the default settings", envelopes + rewrite, `{"a":1}`, "error: VALUE_CONVERTER: value.converter: it is not an envelope with just \"schema\" and \"payload\"; for plain JSON, set value.converter.schemas.enable=false"},
	{"plain JSON without schemas", rewrite, `{"a":1}`, `{"a":1}`},
	{"ValueToKey on a delete", "ValueToKey; fields=id", "(null)", "error: negated RecordIsTombstone"},
	{"guarded ValueToKey on a delete", "/predicates=p; /predicates.p.type=RecordIsTombstone; ValueToKey; fields=id; predicate=p; negate=true", "(null)", "(null)"},
	{"ReplaceField on a delete", "ReplaceField$Value; renames=a:b", "(null)", "(null)"},
	{"Cast on a delete", "Cast$Value; spec=a:int32", "(null)", "(null)"},
	{"Flatten with an array", "Flatten$Value", `{"a":{"b":[1,2]}}`, `{"a.b":[1,2]}`},
	{
		"bytes cast to a string", envelopes + "Cast$Value; spec=b:string",
		enveloped(structOf(scalarField("b", "bytes")), `{"b":"AQID"}`), enveloped(structOf(scalarField("b", "string")), `{"b":"AQID"}`),
	},
	{"a nested field is not masked by its own name", envelopes + "MaskField$Value; fields=ssn", withSSN(`"1"`), withSSN(`"1"`)},
	{"a zone that the pattern lacks", "TimestampConverter$Value; target.type=unix; format=yyyy-MM-dd'T'HH:mm:ss", `"2024-05-06T09:08:00+02:00"`, "error: such as XXX for +02:00"},
	{"that zone in the pattern", "TimestampConverter$Value; target.type=unix; format=yyyy-MM-dd'T'HH:mm:ssXXX", `"2024-05-06T09:08:00+02:00"`, "1714979280000"},
	{"a day where the month should be", "TimestampConverter$Value; target.type=unix; format=MM/dd/yyyy", `"25/12/2024"`, "error: a date or time that does not exist"},
	{"a digit cast to a boolean", "Cast$Value; spec=boolean", `"1"`, "error: cast it to int8 first"},
	{"that digit through an integer", "Cast$Value; spec=int8 | Cast$Value; spec=boolean", `"1"`, "true"},
	{"microseconds to a Timestamp", "TimestampConverter$Value; target.type=Timestamp; " + micros + " | TimestampConverter$Value; target.type=string; " + micros, `"2025-08-28 15:01:00.123456"`, `"2025-08-28 15:01:00.123000"`},
	{"microseconds to a Unix time", "TimestampConverter$Value; target.type=unix; unix.precision=microseconds; " + micros, `"2025-08-28 15:01:00.123456"`, "1756393260123456"},
	{"leading zeros", rewrite, `{"a":007}`, `{"a":7}`},
	{"an empty message", rewrite, "", "(null)"},
	{"a header that starts like a number", "InsertHeader; header=h; value.literal=1::2", "1", "1 h=1::2"},
	{
		"a struct through StringConverter", envelopes + "/key.converter=StringConverter; ValueToKey; fields=a",
		enveloped(structOf(scalarField("a", "int32")), `{"a":1}`), enveloped(structOf(scalarField("a", "int32")), `{"a":1}`) + " key=Struct{a=1}",
	},
}

const micros = "format=yyyy-MM-dd HH:mm:ss.SSSSSS"

func withSSN(ssn string) string {
	return enveloped(structOf(field{"after", structOf(scalarField("ssn", "string"))}), `{"after":{"ssn":`+ssn+`}}`)
}

func TestReportedCases(t *testing.T) { checkExamples(t, reported) }

func TestHeaderKeepsItsBytes(t *testing.T) {
	g := example{chain: "DropHeaders; headers=other", in: "1"}.group()
	g.Records[0].Headers = []oracle.Header{{Name: "h", Value: []byte("1::2")}, {Name: "other"}}
	if got := outcome(oracle.NewFerrule(t).Ask(t, &g)[0]); got != "1 h=1::2" {
		t.Errorf("got %s", got)
	}
}

// Where a rule excuses a difference, these say what Ferrule's side of it is.
func TestNothingIsDamaged(t *testing.T) {
	const toUnix = "TimestampConverter$Value; target.type=unix; "
	decimal, date := &shape{kind: "Decimal"}, &shape{kind: "Date"}
	wide, _ := json.Marshal(map[string]any{strings.Repeat("n", 20_000): func() map[int]int {
		m := map[int]int{}
		for i := range 1000 {
			m[i] = 0
		}
		return m
	}()})
	checkExamples(t, []example{
		{"long numbers", rewrite, `[18446744073709551617,3.14159265358979323846,1e400]`, `[18446744073709551617,3.14159265358979323846,1E+400]`},
		{"a long number as a key", "ValueToKey; fields=a | Cast$Value; spec=a:string", `{"a":18446744073709551617}`, `{"a":"18446744073709551617"} key={"a":18446744073709551617}`},
		{"casts at the edges", "Cast$Value; spec=a:int8,b:int8,c:int64,d:int32", `{"a":127,"b":-128.9,"c":-9223372036854775808.0,"d":"2147483647"}`, `{"a":127,"b":-128,"c":-9223372036854775808,"d":2147483647}`},
		{"a cast that would wrap", "Cast$Value; spec=a:int8", `{"a":128}`, `error: field "a" is out of the range of int8`},
		{"a cast that would saturate", "Cast$Value; spec=int64", `1e19`, `error: it is out of the range of int64`},
		{"a cast to infinity", "Cast$Value; spec=float32", `1e39`, `error: out of the range of float32`},
		{"a cast of NaN", "Cast$Value; spec=float64 | Cast$Value; spec=int32", `"NaN"`, `error: out of the range of int32`},
		{"a cast of text", "Cast$Value; spec=a:int32", `{"a":"secret"}`, `error: field "a" is a string that does not read as int32`},
		{"a date before 1970 as a string", envelopes + "Cast$Value; spec=string", enveloped(date, "-365"), enveloped(&shape{kind: "string"}, `"1969-01-01"`)},
		{"a replacement that would wrap", "Cast$Value; spec=a:int8 | MaskField$Value; fields=a; replacement=300", `{"a":1}`, "error: cannot hold the replacement"},
		{"a masked decimal", envelopes + "MaskField$Value; fields=d", enveloped(structOf(field{"d", decimal}), `{"d":1.25}`), enveloped(structOf(field{"d", decimal}), `{"d":"AA=="}`)},
		{"a short fraction", toUnix + "format=ss.SSS", `"01.5"`, "1500"},
		{"a long fraction", toUnix + "format=ss.SSS; unix.precision=nanoseconds", `"01.1234567891"`, "1123456789"},
		{"nanoseconds before 1970", "TimestampConverter$Value; target.type=string; unix.precision=nanoseconds; format=yyyy ss.SSSSSSSSS", "-1", `"1969 59.999999999"`},
		{"the least nanosecond", toUnix + "unix.precision=nanoseconds", "-9223372036854775808", "-9223372036854775808"},
		{"too many nanoseconds", toUnix + "format=yyyy; unix.precision=nanoseconds", `"2263"`, "error: too far from 1970"},
		{"a zone's name", toUnix + "format=HH:mm z", `"02:00 CET"`, "3600000"},
		{"text that is no date", toUnix + "format=yyyy; field=a", `{"a":"secret"}`, `error: field "a" is a string that does not match format`},
		{"a Date with no schema", "TimestampConverter$Value; target.type=Date", "172800001", "2"},
		{"flat names that clash", "Flatten$Value", `{"secret":{"b":1},"secret.b":2}`, "error: the same flat name"},
		{"flat names past the limit", "Flatten$Value", string(wide), "error: over 64 times as large"},
		{"a new name that is taken", "ReplaceField$Value; renames=a:b", `{"a":1,"b":2}`, `error: field "b" would be there twice`},
		{"names that swap", "ReplaceField$Value; renames=a:b,b:a", `{"a":1,"b":2}`, `{"b":1,"a":2}`},
		{"whitelist and blacklist", "ReplaceField$Value; whitelist=a,b; blacklist=b", `{"a":1,"b":2,"c":3}`, `{"a":1}`},
	})
}

func TestOldNamesWarn(t *testing.T) {
	g := example{chain: "ReplaceField$Value; blacklist=b"}.group()
	problems := oracle.NewFerrule(t).Validate(t, &g)
	if len(problems) != 1 || !problems[0].Warning || !strings.Contains(problems[0].Message, "use exclude") {
		t.Errorf("got %v", problems)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	var examples []example
	for chain, setting := range map[string]string{
		"Cast$Value; spec=a:int128":                                    "spec",
		"Cast$Value; spec=int8,a:int8":                                 "spec",
		"ExtractField$Key; field=`a.b; field.syntax.version=V2":        "field",
		"HeaderFrom$Key; fields=a,b; headers=h; operation=move":        "headers",
		"InsertField$Value; static.field=a":                            "static.value",
		"InsertHeader; header=h":                                       "value.literal",
		"MaskField$Value; fields=a; replacement=":                      "replacement",
		"RegexRouter; regex=(; replacement=x":                          "regex",
		"ReplaceField$Value; renames=a":                                "renames",
		"ReplaceField$Value; renames=a.b:c.d; field.syntax.version=V2": "renames",
		"TimestampConverter$Value; target.type=string":                 "format",
		"TimestampRouter; timestamp.format=yyyy-MM-ddTHH":              "timestamp.format",
	} {
		examples = append(examples, example{chain, chain, "1", "error: transforms.t0." + setting + ": "})
	}
	checkExamples(t, examples)
}
