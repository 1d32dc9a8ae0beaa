package oracle_test

import (
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/oracle"
)

// Debezium has no answer for these: it leaves every event with no schema unchanged.
func TestUnwrappingWithoutSchemas(t *testing.T) {
	const (
		on      = "ExtractNewRecordState"
		update  = `{"before":{"id":1,"a":"x"},"after":{"id":1,"a":"y"},"source":{"table":"t"},"op":"u","transaction":null}`
		deleted = `{"before":{"id":1},"after":null,"op":"d"}`
		listed  = "InsertHeader; header=h; value.literal=[\"a\"] | "
	)
	checkExamples(t, []example{
		{"turned off", on + "; unwrap.schemaless=false", update, update},
		{"a mask after it", on + " | MaskField$Value; fields=a", update, `{"id":1,"a":""}`},
		{"still in the converter's envelope", on, `{"schema":{},"payload":` + update + "}", "error: set value.converter.schemas.enable=true"},
		{"taken out of it", "ExtractField$Value; field=payload | " + on, `{"schema":{},"payload":` + update + "}", `{"id":1,"a":"y"}`},
		{"an update", on, update, `{"id":1,"a":"y"}`},
		{"a delete", on, deleted, "(null)"},
		{"a rewritten delete", on + "; delete.handling.mode=rewrite", deleted, `{"id":1,"__deleted":"true"}`},
		{"a kept tombstone", on + "; drop.tombstones=false; add.headers=op,table", "(null)", "(null) __op=d"},
		{"additions", on + "; add.fields=op,table,id,absent,before.a:was; add.headers=source.table", update,
			`{"id":1,"a":"y","__op":"u","__table":"t","__id":null,"__was":"x"} __source_table=t`},
		{"dropped fields", listed + on + "; drop.fields.header.name=h", update, `{"id":1} h=["a"]`},
		{"no op", on, `{"after":{"id":1}}`, `{"after":{"id":1}}`},
		{"no rows", on, `{"op":"c"}`, `{"op":"c"}`},
		{"no map", on, `7`, `7`},
		{"a row of text", on, `{"after":"secret","op":"c"}`, "error: the event's row is string"},
		{"a clash", on + "; add.fields=op:a; add.fields.prefix=", update, `error: field "a" would be there twice`},
		{"a route by a number", on + "; route.by.field=id", update, "error: route.by.field needs a string"},
		{"a bad item", on + "; add.headers=op:a:b", update, "error: transforms.t0.add.headers: "},
	})
}

func TestAnEventWhoseSchemaHasAnotherNameIsUnwrapped(t *testing.T) {
	id := scalarField("id", "int64")
	row := optional(structOf(id))
	event := structOf(field{"before", row}, field{"after", row}, scalarField("source", "string"), scalarField("op", "string"))
	checkExamples(t, []example{
		{"no name", envelopes + "ExtractNewRecordState", enveloped(event, `{"before":null,"after":{"id":1},"source":"s","op":"c"}`), enveloped(structOf(id), `{"id":1}`)},
	})
}

func TestOldDeleteSettingsWarn(t *testing.T) {
	g := example{chain: "ExtractNewRecordState; drop.tombstones=false; delete.handling.mode=none"}.group()
	problems := oracle.NewFerrule(t).Validate(t, &g)
	if len(problems) != 2 {
		t.Fatalf("got %v", problems)
	}
	for _, p := range problems {
		if !p.Warning || !strings.Contains(p.Message, "use delete.tombstone.handling.mode") {
			t.Errorf("got %v", p)
		}
	}
}
