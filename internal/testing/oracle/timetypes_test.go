package oracle_test

import (
	"strings"
	"testing"
)

// Connect reads each of these in unix.precision, or refuses it.
func TestATimeIsReadInTheUnitOfItsSchema(t *testing.T) {
	const format = "; target.type=string; format=yyyy-MM-dd HH:mm:ss.SSSSSSSSS"
	text := &shape{kind: "string"}
	var examples []example
	add := func(name, schema, value, want string) {
		if !strings.HasPrefix(want, "error: ") {
			want = enveloped(text, want)
		}
		examples = append(examples,
			example{name, envelopes + "TimestampConverter$Value" + format, `{"schema":{` + schema + `},"payload":` + value + "}", want},
			example{
				name + " in a field", envelopes + "TimestampConverter$Value; field=t" + format + " | ExtractField$Value; field=t",
				`{"schema":{"type":"struct","fields":[{"field":"t",` + schema + `}]},"payload":{"t":` + value + "}}", want,
			})
	}
	for _, c := range []struct{ name, kind, value, want string }{
		{"Date", "int32", "19849", `"2024-05-06 00:00:00.000000000"`},
		{"Date", "int32", "-1", `"1969-12-31 00:00:00.000000000"`},
		{"Time", "int32", "3723004", `"1970-01-01 01:02:03.004000000"`},
		{"MicroTime", "int64", "3723000004", `"1970-01-01 01:02:03.000004000"`},
		{"NanoTime", "int64", "3723000000004", `"1970-01-01 01:02:03.000000004"`},
		{"Timestamp", "int64", "1714979289123", `"2024-05-06 07:08:09.123000000"`},
		{"MicroTimestamp", "int64", "1714979289123456", `"2024-05-06 07:08:09.123456000"`},
		{"NanoTimestamp", "int64", "1714979289123456789", `"2024-05-06 07:08:09.123456789"`},
		{"ZonedTimestamp", "string", `"2024-05-06T23:08:09.5-05:00"`, `"2024-05-07 04:08:09.500000000"`},
		{"ZonedTimestamp", "string", `"infinity"`, "error: is not in the ISO 8601 form"},
		{"ZonedTime", "string", `"07:08:09.123456Z"`, `"1970-01-01 07:08:09.123456000"`},
		{"IsoDate", "string", `"2024-05-06Z"`, `"2024-05-06 00:00:00.000000000"`},
		{"Year", "int32", "2024", `"2024-01-01 00:00:00.000000000"`},
		{"Date", "int32", "-719162", `"0001-01-01 00:00:00.000000000"`},
		{"IsoDate", "string", `"1582-10-10Z"`, `"1582-10-10 00:00:00.000000000"`},
		{"MicroTime", "int64", "90000000000", "error: is not a time of day"},
		{"Time", "int32", "-1000", "error: is not a time of day"},
		{"MicroDuration", "int64", "5", "error: is a duration"},
	} {
		add(c.name+" "+c.value, `"type":"`+c.kind+`","name":"io.debezium.time.`+c.name+`"`, c.value, c.want)
	}
	add("Avro's", `"type":"int64","parameters":{"logicalType":"timestamp-micros"}`, "1714979289123456", `"2024-05-06 07:08:09.123456000"`)
	add("a bare int32", `"type":"int32"`, "19849", "error: Cast it to int64, and set unix.precision to its unit")
	checkExamples(t, append(examples,
		example{"that advice", envelopes + "Cast$Value; spec=int64 | TimestampConverter$Value; unix.precision=days" + format,
			`{"schema":{"type":"int32"},"payload":19849}`, enveloped(text, `"2024-05-06 00:00:00.000000000"`)},
		example{"25 hours as a number", envelopes + "TimestampConverter$Value; target.type=unix",
			`{"schema":{"type":"int64","name":"io.debezium.time.MicroTime"},"payload":90000000000}`, enveloped(&shape{kind: "int64"}, "90000000")},
		example{"a week's year", "TimestampConverter$Value; target.type=unix; format=YYYY-MM-dd", `"2024-05-06"`, "error: write yyyy"},
		example{"days before 1970", "TimestampConverter$Value; target.type=unix; unix.precision=days; format=yyyy-MM-dd HH", `"1969-12-31 23"`, "-1"},
		example{"written in unix.precision", envelopes + "TimestampConverter$Value; target.type=unix",
			`{"schema":{"type":"int64","name":"io.debezium.time.MicroTimestamp"},"payload":1714979289123456}`, enveloped(&shape{kind: "int64"}, "1714979289123")},
	))
}
