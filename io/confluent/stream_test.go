package confluent

import (
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/io/confluent/internal/rows"
)

func TestAPrimaryKeyIsNotNullInTheValueToo(t *testing.T) {
	columns, err := rows.ParseColumns("v INT, id BIGINT")
	if err != nil {
		t.Fatal(err)
	}
	for primary, want := range map[bool]string{true: `"id","type":"long"`, false: `"id","type":["null","long"]`} {
		e, err := (&formats{key: rows.Avro, value: rows.Avro}).newEncoders(&stream{key: []string{"id"}, primary: primary}, columns)
		if err != nil {
			t.Fatal(err)
		}
		if key, value := e.key.Schema().Text(), e.value.Schema().Text(); !strings.Contains(key, want) || !strings.Contains(value, want) {
			t.Errorf("want %s in both\n%s\n%s", want, key, value)
		}
	}
}
