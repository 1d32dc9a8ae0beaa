package rows

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferrule-connect/ferrule/abi"
)

func sql(columns []Column) string { return (&Type{kind: kindRow, fields: columns}).String() }

func TestParseColumns(t *testing.T) {
	for text, want := range map[string]string{
		"id bigint not null, `a ``b` row<x int, y array<string>>":             "ROW<`id` BIGINT NOT NULL, `a ``b` ROW<`x` INT, `y` ARRAY<STRING>>>",
		"a char, b varchar, c varchar(3), d binary, e varbinary(2), f dec(5)": "ROW<`a` CHAR(1), `b` STRING, `c` VARCHAR(3), `d` BINARY(1), `e` VARBINARY(2), `f` DECIMAL(5, 0)>",
		"a timestamp with time zone, b time(3) without time zone null":        "ROW<`a` TIMESTAMP_LTZ(6), `b` TIME(3)>",
		"a int not null array array not null, b string multiset":              "ROW<`a` ARRAY<ARRAY<INT NOT NULL>> NOT NULL, `b` MULTISET<STRING>>",
		"a row(x double precision 'it''s'), b row<> comment 'none'":           "ROW<`a` ROW<`x` DOUBLE>, `b` ROW<>>",
		"a interval, b interval month, c map<string, interval hour(2)>":       "ROW<`a` INTERVAL DAY TO SECOND(3), `b` INTERVAL YEAR TO MONTH, `c` MAP<STRING, INTERVAL DAY TO SECOND(3)>>",

		"":                                   "at position 1: expected a column's name",
		"a INT,":                             "at position 7: expected a column's name",
		"a INT, a INT":                       "column a: at position 10: the name is used twice",
		"a ROW<b TEXT>":                      `column a.b: at position 9: expected a type, such as STRING, BIGINT or TIMESTAMP(3), and not "TEXT"`,
		"a DECIMAL(5, 6)":                    "column a: at position 14: the scale must be from 0 to 5",
		"a TIMESTAMP(10)":                    "column a: at position 13: the precision must be from 0 to 9",
		"a INT b INT":                        `column a: at position 7: "b" does not belong to its type`,
		"a MAP<INT>":                         "column a: at position 10: expected ,",
		"a INT>":                             "at position 6: expected a comma or the end",
		"`a INT":                             "at position 1: the quote is not closed",
		"a " + strings.Repeat("ARRAY<", 1e5): "column a: at position 393: types nest more than 64 deep",
	} {
		columns, err := ParseColumns(text)
		got := sql(columns)
		if err != nil {
			got = err.Error()
		} else if again := must(ParseColumns("r " + got)); sql(again[0].Type.fields) != got {
			t.Errorf("%s reads back as %v", got, again[0].Type)
		}
		if got != want {
			t.Errorf("%.60s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestAnyTextGivesColumnsOrAnError(t *testing.T) {
	words := strings.Fields("a b ` ' , < > ( ) 0 3 ROW ARRAY MAP MULTISET INT DECIMAL TIMESTAMP INTERVAL DAY TO NOT NULL WITH \x00 \xff")
	rapid.Check(t, func(t *rapid.T) {
		columns, err := ParseColumns("a " + strings.Join(rapid.SliceOf(rapid.SampledFrom(words)).Draw(t, "words"), " "))
		if (err == nil) == (len(columns) == 0) {
			t.Fatal(columns, err)
		}
	})
}

func named(name string, v abi.Value) abi.Data {
	return abi.Data{Value: v, Schema: &abi.Schema{Type: v.Kind(), Name: name}}
}

func TestInputs(t *testing.T) {
	long := func(n int64) abi.Value { return abi.Int(abi.KindInt64, n) }
	variable := abi.Map(abi.String("scale"), abi.Int(abi.KindInt32, 1), abi.String("value"), abi.Bytes([]byte{15}))
	variable[0] = byte(abi.KindStruct)
	for _, c := range []struct {
		sql  string
		in   abi.Data
		want string // JSON, or after "!" the error
	}{
		{"BOOLEAN", data(`"TRUE"`), "true"},
		{"INT", data(`"12"`), "12"},
		{"INT", data(`1.2e1`), "12"},
		{"FLOAT", data(`16777217`), "1.6777216E7"},
		{"DECIMAL(5, 2)", data(`"1.500"`), "1.5"},
		{"DECIMAL(5, 2)", named(variableScaleDecimal, variable), "1.5"},
		{"DATE", named(debeziumTime+"IsoDate", abi.String("2024-01-02Z")), `"2024-01-02"`},
		{"DATE", named("", abi.Int(abi.KindTimestamp, 86_400_000)), `"1970-01-02"`},
		{"TIME", data(`"03:04"`), `"03:04:00"`},
		{"TIME(3)", named(debeziumTime+"MicroTime", long(1_500_000)), `"00:00:01.5"`},
		{"TIMESTAMP(6)", named(debeziumTime+"Timestamp", long(1000)), `"1970-01-01 00:00:01"`},
		{"TIMESTAMP(6)", named("", abi.Int(abi.KindTimestamp, 1000)), `"1970-01-01 00:00:01"`},
		{"TIMESTAMP(3)", named(debeziumTime+"Date", long(1)), `"1970-01-02 00:00:00"`},
		{"TIMESTAMP(3)", data(`"2024-01-02T03:04:05.100000Z"`), `"2024-01-02 03:04:05.1"`},
		{"TIMESTAMP_LTZ(3)", data(`"2024-01-02 03:04:05-02"`), `"2024-01-02 05:04:05Z"`},
		{"INTERVAL", named(debeziumTime+"MicroDuration", long(2000)), "2"},
		{"INTERVAL", named(debeziumTime+"NanoDuration", long(2_000_000)), "2"},
		{"MAP<STRING, INT>", abi.Data{Value: abi.Map(long(5), long(1))}, `{"5":1}`},

		{"INT NOT NULL", data(`null`), "!c: it is null or missing, but is NOT NULL"},
		{"BOOLEAN", data(`1`), "!c: it is int64, which BOOLEAN does not take"},
		{"TINYINT", data(`128`), "!c: it is out of range for TINYINT"},
		{"BIGINT", data(`9223372036854775808`), "!c: it has a fraction, or is out of range, for BIGINT"},
		{"INT", data(`1.5`), "!c: it has a fraction, or is out of range, for INT"},
		{"INT", data(`"secret"`), "!c: it is not a finite number, so it is not a valid INT"},
		{"FLOAT", data(`1e39`), "!c: it is out of range for FLOAT"},
		{"DOUBLE", data(`1e999`), "!c: it is out of range for DOUBLE"},
		{"DECIMAL(5, 2)", data(`1000`), "!c: it has too many digits for DECIMAL(5, 2)"},
		{"DECIMAL(5, 2)", data(`0.001`), "!c: it has too many digits for DECIMAL(5, 2)"},
		{"DECIMAL(5, 2)", data(`"1e999999999"`), "!c: it has too many digits for DECIMAL(5, 2)"},
		{"STRING", data(`1`), "!c: it is int64, which STRING does not take"},
		{"VARCHAR(2)", data(`"abc"`), "!c: it is too long for VARCHAR(2)"},
		{"BYTES", data(`"?"`), "!c: it is text that is not base64, so it is not a valid BYTES"},
		{"DATE", data(`"2023-02-29"`), "!c: it is not SQL's or ISO 8601's text for DATE"},
		{"DATE", data(`"2023-02-28 01:00:00"`), "!c: it has a time of day, so it is not a valid DATE"},
		{"DATE", data(`9223372036854775807`), "!c: it is outside the years 0000 to 9999, so it is not a valid DATE"},
		{"TIME(3)", named(debeziumTime+"Time", long(86_400_000)), "!c: it is not within a day, so it is not a valid TIME(3)"},
		{"TIME(3)", named("", abi.Int(abi.KindTimestamp, 1)), "!c: it is a TIMESTAMP, so it is not a valid TIME(3)"},
		{"TIMESTAMP(3)", named(debeziumTime+"Timestamp", long(1704164645123456)), "!c: it is outside the years 0000 to 9999, so it is not a valid TIMESTAMP(3)"},
		{"TIMESTAMP(3)", named(debeziumTime+"MicroTimestamp", long(1)), "!c: it has too many digits after the second for TIMESTAMP(3)"},
		{"TIMESTAMP(9)", data(`"2024-01-02 03:04:05.0000000001"`), "!c: it has too many digits after the second for TIMESTAMP(9)"},
		{"TIMESTAMP(3)", data(`"2024-01-02T03:04:05+01:00"`), "!c: it has a zone other than UTC, which would be lost in TIMESTAMP(3)"},
		{"TIMESTAMP_LTZ(3)", data(`"2024-01-02 03:04:05"`), "!c: it has no zone, such as Z or +01:00, so it is not a valid TIMESTAMP_LTZ(3)"},
		{"ARRAY<INT NOT NULL>", data(`[null]`), "!c: one of its elements: it is null or missing, but is NOT NULL"},
		{"MAP<STRING, ROW<x INT>>", data(`{"secret":{"x":[]}}`), "!c.x: it is array, which INT does not take"},
		{"MAP<STRING, INT>", abi.Data{Value: abi.Map(abi.Null(), long(1))}, "!c: one of its keys: it is null, which STRING does not take"},
		{"ROW<x INT>", data(`[]`), "!c: it is array, which ROW does not take"},
	} {
		columns := must(ParseColumns("c " + c.sql))
		row := abi.Data{Value: abi.Map(abi.String("c"), c.in.Value), Schema: &abi.Schema{Type: abi.KindMap, Values: c.in.Schema}}
		got, err := must(NewEncoder(JSON, columns, Options{})).AppendRow(nil, row)
		_, avroErr := must(NewEncoder(Avro, columns, Options{})).AppendRow(nil, row)
		if want, fails := strings.CutPrefix(c.want, "!"); fails {
			if fmt.Sprint(err) != "column "+want || fmt.Sprint(avroErr) != "column "+want {
				t.Errorf("%s: got the errors %q and %q, want %q", c.sql, err, avroErr, want)
			}
		} else if string(got) != `{"c":`+want+`}` || avroErr != nil {
			t.Errorf("%s: got %s (%v, %v), want %s", c.sql, got, err, avroErr, want)
		}
	}
}

func TestColumnsOf(t *testing.T) {
	decimal := func(parameters ...abi.Parameter) *abi.Schema {
		return &abi.Schema{Type: abi.KindBytes, Name: abi.DecimalName, Optional: true, Parameters: parameters}
	}
	s := &abi.Schema{Type: abi.KindStruct}
	for i, field := range []*abi.Schema{
		{Type: abi.KindInt8},
		decimal(abi.Parameter{Name: "scale", Value: "2"}),
		decimal(abi.Parameter{Name: "scale", Value: "-2"}, abi.Parameter{Name: "connect.decimal.precision", Value: "5"}),
		abi.SchemaOf(abi.Int(abi.KindTimestamp, 0), true),
		{Type: abi.KindArray, Optional: true, Values: &abi.Schema{Type: abi.KindInt64, Name: debeziumTime + "MicroTimestamp"}},
		{Type: abi.KindMap, Keys: &abi.Schema{Type: abi.KindString}, Values: &abi.Schema{Type: abi.KindString, Name: debeziumTime + "ZonedTimestamp"}},
	} {
		s.Fields = append(s.Fields, abi.Field{Name: string(rune('a' + i)), Schema: field})
	}
	want := must(ParseColumns("a TINYINT NOT NULL, b DECIMAL(38, 2), c DECIMAL(7), d TIMESTAMP(3), e ARRAY<TIMESTAMP(6) NOT NULL>, f MAP<STRING NOT NULL, TIMESTAMP_LTZ(6) NOT NULL> NOT NULL"))
	if got := must(ColumnsOf(s)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", sql(got))
	}
	if _, err := ColumnsOf(s.Fields[0].Schema); err == nil {
		t.Error("a number has columns")
	}
}

func TestKeyAndWithoutLeaveTheColumnsAsTheyAre(t *testing.T) {
	columns, names := must(ParseColumns("a INT, b INT, c INT")), []string{"c", "a"}
	got := sql(must(Key(columns, names, true))) + sql(must(Key(columns, names, false))) + sql(Without(columns, names)) + sql(columns)
	if got != "ROW<`c` INT NOT NULL, `a` INT NOT NULL>ROW<`c` INT, `a` INT>ROW<`b` INT>ROW<`a` INT, `b` INT, `c` INT>" {
		t.Error(got)
	}
	for _, bad := range [][]string{{"x"}, {"a", "a"}} {
		if _, err := Key(columns, bad, true); err == nil {
			t.Errorf("%v is a key", bad)
		}
	}
}

func TestSchemasAndRefusals(t *testing.T) {
	for _, c := range []struct {
		format                    Format
		columns, recordName, want string
	}{
		// Flink's default mapping has no schema for this column.
		{AvroConfluent, "at TIMESTAMP_LTZ(3) NOT NULL", "", `{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}`},
		{DebeziumAvroConfluent, "a INT", "shop.Order", `["null",{"type":"record","name":"Order","namespace":"shop","fields":[{"name":"before","type":["null",{"type":"record","name":"Order_before",`},
		{Avro, "a ROW<b ROW<>>, a_b ROW<>", "R", `"name":"R_a_b2"`},
		{Avro, "a INT", "shop..Order", "avro.record.name: Avro does not allow"},
		{Avro, "a ARRAY<ROW<`b c` INT>>", "", "column a.b c: a name in Avro has only"},
		{JSON, "a MAP<INT, INT>", "", "column a: JSON and Avro have only text keys"},
		{"csv", "a INT", "", `"csv" is not a format`},
	} {
		e, err := NewEncoder(c.format, must(ParseColumns(c.columns)), Options{RecordName: c.recordName})
		got := fmt.Sprint(err)
		if err == nil {
			got = e.Schema().Text()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.columns, got, c.want)
		}
	}
}

func TestRowsWithNoColumnsAreWrittenAsTheyAre(t *testing.T) {
	got := must(must(NewEncoder(DebeziumJSON, nil, Options{})).AppendChange(nil, 'u', data(`{"id":1,"v":"a"}`), data(`{"id":1,"v":"b"}`)))
	if string(got) != `{"before":{"id":1,"v":"a"},"after":{"id":1,"v":"b"},"op":"u"}` {
		t.Errorf("got %s", got)
	}
	if _, err := NewEncoder(Avro, nil, Options{}); err == nil {
		t.Error("Avro goes without a schema")
	}
}

func TestARowOfNoColumnsIsNoTombstone(t *testing.T) {
	if got := must(must(NewEncoder(Avro, []Column{}, Options{})).AppendRow(nil, data(`{"id":1}`))); got == nil || len(got) > 0 {
		t.Errorf("got %#v", got)
	}
}

func BenchmarkAppendRow(b *testing.B) {
	columns := must(ParseColumns("id BIGINT NOT NULL, name STRING, price DECIMAL(10, 2), at TIMESTAMP_LTZ(3), tags ARRAY<STRING>"))
	row := data(`{"id":12345,"name":"a name of usual length","price":19.99,"at":"2024-01-02T03:04:05.123Z","tags":["a","b"]}`)
	for _, f := range []Format{JSON, AvroConfluent} {
		b.Run(string(f), func(b *testing.B) {
			e, buffer := must(NewEncoder(f, columns, Options{})), make([]byte, 0, 256)
			for b.Loop() {
				must(e.AppendRow(buffer, row))
			}
		})
	}
}
