//go:build real

package convert

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

type simpleQuestion struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Bytes []byte `json:"bytes"`
}

// connectDamages holds what Kafka Connect makes of a header that Ferrule reads and writes back unchanged.
var connectDamages = map[string]string{
	"1::2":                     "1",
	"12:30":                    "12",
	"[1] and more":             "[1]",
	"3.14159265358979":         "3.1415927",
	"1E-999":                   "0.0",
	"2024-13-01":               "2025-01-01",
	"1969-07-20T20:17:40.000Z": "20:17:40.000Z",
	"[1234567891,0.5]":         "[1.23456794E9,0.5]",
	`{"a":1,"a":2}`:            `{"a":2}`,
	`["a\"b"]`:                 `["a\\\"b"]`,
	`["a, "]`:                  `["a,"]`,
}

func headerText(r *rand.Rand, family, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	switch family {
	case 0:
		return pick("", "+", "-", "-00") + fmt.Sprint(r.Int64()>>r.IntN(64)) + pick("", "", ".0", ".")
	case 1:
		return pick(fmt.Sprint(r.IntN(2000)-1000), fmt.Sprintf("%.2f", r.Float64()*999), fmt.Sprintf("%de-%d", r.IntN(99), r.IntN(9)))
	case 2:
		return pick("true", "false")
	case 3:
		return `"` + pick("", "a", "x:y", "é 世", "[1]", "7", "true") + `"`
	case 4:
		return time.UnixMilli(r.Int64N(1 << 42)).UTC().Format("2006-01-02T15:04:05.000Z")
	case 5:
		return time.UnixMilli(r.Int64N(1 << 42)).UTC().Format(pick("2006-01-02", "15:04:05.000Z"))
	}
	// Each nested container has one schema; Connect gives several that differ the schema of the last.
	inner, count, isMap := r.IntN(5), r.IntN(4), r.IntN(2) == 0
	if depth > 0 && r.IntN(3) == 0 {
		inner, count = 6, 1
	}
	var parts []string
	for i := range count {
		part := pick("", " ") + headerText(r, inner, depth-1)
		if isMap {
			part = fmt.Sprintf(`"k%d":%s`, i, part)
		}
		parts = append(parts, part)
	}
	if isMap {
		return "{" + strings.Join(parts, ",") + "}"
	}
	return "[" + strings.Join(parts, ",") + "]"
}

func simpleQuestions() (questions []simpleQuestion) {
	r := rand.New(rand.NewPCG(1, 2))
	texts := []string{
		"", " ", "null", " true ", "True", "true}", "abc", "a:b", "1a", "-", "+.5", ".5", "1e3", "1e30", "1e300", "1e400", "0x10", "NaN", "1_000",
		"9223372036854775808", "1e99999999", "[", "[1", "[,]", "[1,]", "[a]", "[1 2]", "[null]", `[1,"a"]`, `[true,1]`, "{1:2}", "{null:1}", `{"a"}`,
		`{"a":1,"b":"c"}`, `{"a":1,}`, `["2024-01-02"]`, "2024-01-02T10:11:12Z", "1970-01-01", "550e8400-e29b-41d4-a716-446655440000",
	}
	for text := range connectDamages {
		texts = append(texts, text)
	}
	for range 3000 {
		texts = append(texts, headerText(r, r.IntN(9), 2))
	}
	for _, text := range texts {
		questions = append(questions, simpleQuestion{DefaultHeaderClass, DefaultHeaderClass, []byte(text)})
	}
	// Eighths print alike on every JDK.
	inputs := [][]byte{nil, {}, {0}, {1}, {2}, {1, 2, 3}}
	for range 10 {
		f := float64(r.IntN(8000)-4000) / 8
		inputs = append(inputs, binary.BigEndian.AppendUint16(nil, uint16(r.Uint32())),
			binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(f))), binary.BigEndian.AppendUint64(nil, math.Float64bits(f)))
	}
	for _, from := range numberClasses() {
		for _, to := range append(numberClasses(), simpleHeaderClass) {
			for _, p := range inputs {
				questions = append(questions, simpleQuestion{from.Name, to.Name, p})
			}
		}
	}
	return questions
}

func TestRealSimpleConvertersAgreeWithKafka(t *testing.T) {
	questions := simpleQuestions()
	var input, stderr bytes.Buffer
	for _, q := range questions {
		if err := json.NewEncoder(&input).Encode(q); err != nil {
			t.Fatal(err)
		}
	}
	cmd := peer.Java(t, "kafka", "SimpleConverters.java")
	cmd.Stdin, cmd.Stderr = &input, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	answers := json.NewDecoder(bytes.NewReader(out))
	for _, q := range questions {
		var kafka simpleResult
		if err := answers.Decode(&kafka); err != nil {
			t.Fatal(err)
		}
		got := convertHeader(t, q.From, q.To, q.Bytes)
		agreed := got.String() == kafka.String()
		if damaged, ok := connectDamages[string(q.Bytes)]; ok {
			agreed = string(kafka.Bytes) == damaged && bytes.Equal(got.Bytes, q.Bytes)
		}
		if !agreed {
			t.Errorf("%q from %s to %s:\nFerrule %v\nKafka   %v", q.Bytes, q.From, q.To, got, kafka)
		}
	}
	t.Logf("%d cases, of which %d differ on purpose", len(questions), len(connectDamages))
}
