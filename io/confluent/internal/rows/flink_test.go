package rows

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

const recordedFile = "../../../../testdata/flink/answers.jsonl"

// A sample is one value of one type, with what Java prints for it.
type sample struct {
	sql, input, java string
	newMapping       bool   // Flink's default mapping to Avro refuses the type
	beyond           string // part of the name of the formats in which Flink refuses or misreads the type
	avro             string // what Apache Avro's reader prints in those
	cut              bool   // Flink keeps only the milliseconds, so it does not write the same again
}

var samples = []sample{
	{sql: "BOOLEAN", input: `true`, java: "true"},
	{sql: "TINYINT", input: `-128`, java: "-128"},
	{sql: "SMALLINT", input: `32767`, java: "32767"},
	{sql: "INTEGER", input: `-2147483648`, java: "-2147483648"},
	{sql: "BIGINT", input: `9223372036854775807`, java: "9223372036854775807"},
	{sql: "FLOAT", input: `0.1`, java: "0.1"},
	{sql: "DOUBLE", input: `-1.5e300`, java: "-1.5E300"},
	{sql: "ARRAY<DOUBLE>", input: `["NaN","-Infinity",3]`, java: "[NaN, -Infinity, 3.0]"},
	{sql: "ARRAY<FLOAT>", input: `["NaN","Infinity",1e10]`, java: "[NaN, Infinity, 1.0E10]"},
	{sql: "DECIMAL", input: `1234567890`, java: "1234567890"},
	{sql: "ARRAY<DEC(10, 2)>", input: `[100,"0.00",-1.5,1.28,"-1.29"]`, java: "[100.00, 0.00, -1.50, 1.28, -1.29]"},
	{sql: "NUMERIC(38, 18)", input: `-99999999999999999999.999999999999999999`, java: "-99999999999999999999.999999999999999999"},
	{sql: "DECIMAL(20, 10)", input: `0.0000000010`, java: "1.0E-9"},
	{sql: "CHAR(3)", input: `"äöü"`, java: "äöü"},
	{sql: "VARCHAR(9)", input: `""`},
	{sql: "STRING", input: `"a\"\\\n\u0001/€😀"`, java: "a\"\\\n\x01/€😀"},
	{sql: "BINARY(2)", input: `"AP8="`, java: "[0, -1]"},
	{sql: "VARBINARY(4)", input: `""`, java: "[]"},
	{sql: "BYTES", input: `"+/+/"`, java: "[-5, -1, -65]"},
	{sql: "ARRAY<DATE>", input: `["2024-02-29","0001-01-01",-1]`, java: "[2024-02-29, 0001-01-01, 1969-12-31]"},
	{sql: "TIME", input: `"23:59:59"`, java: "23:59:59"},
	{sql: "TIME(3)", input: `"03:04:05.120"`, java: "03:04:05.120"},
	{sql: "TIMESTAMP(0)", input: `"2024-01-02T03:04:00"`, java: "2024-01-02T03:04"},
	{sql: "TIMESTAMP(3) WITHOUT TIME ZONE", input: `"1969-12-31 23:59:59.12"`, java: "1969-12-31T23:59:59.120"},
	{sql: "TIMESTAMP_LTZ(3)", input: `"2024-01-02T04:04:05.123+01:00"`, java: "2024-01-02T03:04:05.123Z", newMapping: true, beyond: "debezium-avro", avro: "1704164645123"},
	{sql: "TIMESTAMP(0) WITH LOCAL TIME ZONE", input: `"2024-01-02 03:04:05Z"`, java: "2024-01-02T03:04:05Z", newMapping: true, beyond: "debezium-avro", avro: "1704164645000"},
	{sql: "TIMESTAMP", input: `"2024-01-02 03:04:05.123456"`, java: "2024-01-02T03:04:05.123456", newMapping: true, beyond: "avro", avro: `"2024-01-02T03:04:05.123456"`},
	{sql: "TIMESTAMP_LTZ(6)", input: `-1`, java: "1969-12-31T23:59:59.999999Z", newMapping: true, beyond: "avro", avro: `"1969-12-31T23:59:59.999999Z"`},
	{sql: "TIME(6)", input: `"03:04:05.123456"`, java: "03:04:05.123", cut: true, beyond: "avro", avro: `"03:04:05.123456"`},
	{sql: "TIME(9)", input: `"00:00:01.123456789"`, java: "00:00:01.123", cut: true, beyond: "avro", avro: "1123456789"},
	{sql: "TIMESTAMP(9)", input: `"1970-01-01 00:00:01.123456789"`, java: "1970-01-01T00:00:01.123456789", beyond: "avro", avro: "1123456789"},
	{sql: "TIMESTAMP_LTZ(9)", input: `"1970-01-01 00:00:01.123456789Z"`, java: "1970-01-01T00:00:01.123456789Z", beyond: "avro", avro: "1123456789"},
	{sql: "INTERVAL YEAR TO MONTH", input: `14`, java: "P1Y2M", beyond: "avro", avro: "14"},
	{sql: "INTERVAL DAY TO SECOND(3)", input: `90500`, java: "PT1M30.5S", beyond: "avro", avro: "90500"},
	{sql: "ARRAY<INT NOT NULL> ARRAY", input: `[[1,2],[],null]`, java: "[[1, 2], [], null]"},
	{sql: "MAP<STRING, BIGINT>", input: `{"a":1,"b":null}`, java: "{a=1, b=null}"},
	{sql: "MAP<VARCHAR(3), ROW<x INT NOT NULL>>", input: `{}`, java: "{}"},
	{sql: "MULTISET<STRING>", input: `{"a":2}`, java: "{a=2}"},
	{sql: "ROW<x INT, `y` ARRAY<ROW<z TIMESTAMP(3), w ROW<v STRING> NOT NULL>>>", input: `{"y":[{"w":{"v":"s"},"z":1}],"other":1}`, java: "+I[null, [+I[1970-01-01T00:00:00.001, +I[s]]]]"},
}

// A question and an answer are those of testdata/peers/flink/Formats.java.
type question struct {
	Format     Format         `json:"format"`
	Columns    string         `json:"columns"`
	NewMapping bool           `json:"newMapping"`
	Schemas    map[int]string `json:"schemas"`
	Messages   [][]byte       `json:"messages"`

	sample
}

type answer struct {
	Schema  string   `json:"schema,omitempty"`
	Error   string   `json:"error,omitempty"`
	Rows    []string `json:"rows,omitempty"`
	Written [][]byte `json:"written,omitempty"`
	Avro    []string `json:"avro,omitempty"`
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func data(text string) abi.Data {
	var b abi.Builder
	return abi.Data{Value: abi.Value(*must(&b, (&jsonvalue.Reader{MaxDepth: 100}).Read(&b, []byte(text))))}
}

// questions puts each sample, in each format, into a column that is nullable, one that is not, and one that is null.
func questions() (all []question) {
	for _, s := range samples {
		for _, name := range Formats {
			q := question{Format: Format(name), Columns: fmt.Sprintf("a %s, b %[1]s NOT NULL, c %[1]s", s.sql), NewMapping: s.newMapping, sample: s}
			e := must(NewEncoder(q.Format, must(ParseColumns(q.Columns)), Options{Input: Input{TimeUnit: ColumnUnit}}))
			if e.Schema() != nil {
				q.Schemas = map[int]string{0: e.Schema().Text()}
			}
			if row := data(fmt.Sprintf(`{"b":%s,"a":%[1]s}`, s.input)); q.Format.IsChangelog() {
				q.Messages = [][]byte{must(e.AppendChange(nil, 'c', abi.Data{}, row)), must(e.AppendChange(nil, 'd', row, abi.Data{})), must(e.AppendChange(nil, 'u', row, row))}
			} else {
				q.Messages = [][]byte{must(e.AppendRow(nil, row))}
			}
			all = append(all, q)
		}
	}
	return all
}

func readAnswers(text []byte) (all []answer) {
	for line := range bytes.Lines(text) {
		var a answer
		all = append(all, *must(&a, json.Unmarshal(line, &a)))
	}
	return all
}

func checkAnswers(t *testing.T, asked []question, answers []answer) {
	if len(answers) != len(asked) {
		t.Fatalf("%d answers to %d questions; record them again with -tags real -record", len(answers), len(asked))
	}
	for i, q := range asked {
		if err := q.check(answers[i]); err != nil {
			t.Errorf("%s as %s: %v", q.sql, q.Format, err)
		}
	}
}

func (q question) check(a answer) error {
	if a.Schema != "" && a.Schema != q.Schemas[0] {
		return fmt.Errorf("the schema is\n%s, but Flink's is\n%s", q.Schemas[0], a.Schema)
	}
	if q.beyond != "" && strings.Contains(string(q.Format), q.beyond) {
		if want := fmt.Sprintf(`{"a": %s, "b": %[1]s, "c": null}`, q.avro); len(a.Avro) != len(q.Messages) || !strings.Contains(a.Avro[0], want) {
			return fmt.Errorf("the Java library read %q, want %s (%s)", a.Avro, want, a.Error)
		}
		return nil
	}
	kinds, written := []string{"+I"}, q.Messages
	if q.Format.IsChangelog() {
		// Flink reads an update as two rows, and writes those as a delete and a create.
		kinds, written = []string{"+I", "-D", "-U", "+U"}, [][]byte{q.Messages[0], q.Messages[1], q.Messages[1], q.Messages[0]}
	}
	var want []string
	for _, kind := range kinds {
		want = append(want, fmt.Sprintf("%s[%s, %[2]s, null]", kind, q.java))
	}
	if a.Error != "" || !slices.Equal(a.Rows, want) {
		return fmt.Errorf("the deserialiser read %q, want %q (%s)", a.Rows, want, cmp.Or(a.Error, "no error"))
	}
	if q.cut && !bytes.Contains(q.Messages[0], []byte(q.input)) {
		return fmt.Errorf("wrote %s, which lacks digits", q.Messages[0])
	}
	if !q.cut && !slices.EqualFunc(a.Written, written, bytes.Equal) {
		return fmt.Errorf("wrote %q, but Flink writes %q", written, a.Written)
	}
	return nil
}

func TestOutputIsWhatFlinkWrote(t *testing.T) {
	checkAnswers(t, questions(), readAnswers(must(os.ReadFile(recordedFile))))
}
