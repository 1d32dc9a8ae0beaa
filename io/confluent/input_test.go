package confluent

import (
	"strings"
	"testing"
)

func TestValuesThatNoSchemaExplains(t *testing.T) {
	const (
		askUnit, askMode = "set stream.time.unit", "set stream.decimal.handling.mode"
		may6             = `"2024-05-06 07:08:09"`
		change           = "stream.type=change "
	)
	for _, c := range []struct{ column, settings, in, want string }{
		{"TIMESTAMP", "", "1714979289000", askUnit},
		{"TIMESTAMP(6)", "", "253402300799000", askUnit}, // The end of 9999 in milliseconds.
		{"TIMESTAMP(9)", "", "1714979289000000", askUnit},
		{"TIMESTAMP(0)", "", "1714979289", askUnit},
		{"TIMESTAMP_LTZ(3)", "", "157766400000000", askUnit}, // 1975 in microseconds.
		{"ARRAY<TIMESTAMP>", "", "[-86400000]", askUnit},
		{"TIME(6)", "", "25689000", askUnit},
		{"TIMESTAMP", "", "1714979289000000", may6},
		{"TIMESTAMP(3)", "", "1714979289000", may6},
		{"TIMESTAMP", "", "0", `"1970-01-01 00:00:00"`},
		{"TIME(3)", "", "25689000", `"07:08:09"`},
		{"TIMESTAMP", "stream.time.unit=milliseconds", "1714979289000", may6},
		{"TIMESTAMP(0)", "streams.a.time.unit=seconds", "1714979289", may6},
		{"TIMESTAMP(3)", "stream.time.unit=precision", "-86400000", `"1969-12-31 00:00:00"`},
		{"DATE", "stream.time.unit=seconds", "19849", `"2024-05-06"`},

		{"DECIMAL(10,4)", change, `"BAg="`, askMode},
		{"DECIMAL(10,4)", change, `"1234"`, askMode},
		{"DOUBLE", change, `"1234"`, askMode},
		{"DECIMAL(10,4)", "", `"BAg="`, askMode},
		{"DECIMAL(10,4)", change, `"0.1032"`, "0.1032"},
		{"DECIMAL(10,4)", "", `"1234"`, "1234"},
		{"DECIMAL(10,4)", change + "stream.decimal.handling.mode=string", `"1234"`, "1234"},
		{"DECIMAL(10,4)", change + "stream.decimal.handling.mode=precise", `"BAg="`, "0.1032"},
		{"DECIMAL(10,4)", change + "stream.decimal.handling.mode=precise", `"1234"`, "-265.8824"},
		{"DOUBLE", change + "stream.decimal.handling.mode=precise", `"BAg="`, "declare a DECIMAL"},
	} {
		s, err := configure(append(strings.Fields(c.settings), "value.format=debezium-json", "stream.schema=c "+c.column)...)
		if err != nil {
			t.Fatal(err)
		}
		in := `{"c":` + c.in + `}`
		if strings.HasPrefix(c.settings, change) {
			in = `{"op":"c","after":` + in + `}`
		}
		m, err := prepare(s, in)
		if err != nil {
			if !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s, %s, %s: got %v, want %s", c.column, c.settings, c.in, err, c.want)
			}
			continue
		}
		if got := string(m.Payload.(*output).records[0].Value); !strings.Contains(got, `{"c":`+c.want+`}`) {
			t.Errorf("%s, %s, %s: got %s, want %s", c.column, c.settings, c.in, got, c.want)
		}
	}
}

func TestARowWithNoneOfTheColumnsIsNotWrittenAsNulls(t *testing.T) {
	s, err := configure("stream.schema=id INT, name STRING")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := prepare(s, `{"schema":{"type":"struct"},"payload":{"id":1}}`); err == nil || !strings.Contains(err.Error(), "JsonConverter") {
		t.Errorf("got %v", err)
	}
}
