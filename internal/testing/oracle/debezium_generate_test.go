package oracle_test

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/testing/oracle"
)

const unwrap = "transforms.t0."

var deleteModes = []string{"drop", "tombstone", "delete-to-tombstone", "rewrite", "rewrite-with-tombstone"}

// generateChanges returns groups of change events. With old set, they use the settings that Debezium has since removed.
func generateChanges(seed uint64, groups, records int, old bool) []oracle.Group {
	all := make([]oracle.Group, groups)
	for i := range all {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(i))), config: map[string]string{}, dates: datePatterns[0]}
		table := g.table()
		g.configureUnwrap(table, i, old)
		all[i].Config = g.config
		for range records {
			all[i].Records = append(all[i].Records, g.change(table))
		}
	}
	return all
}

// A capturedTable is the shapes of one table's events.
type capturedTable struct{ key, row, event *shape }

func (g *generator) table() capturedTable {
	row := optional(g.object(true, 0))
	if g.oneIn(3) {
		row = optional(g.object(true, 1))
	}
	row.labels = `,"name":"db.t.Value"`
	row.fields = append(row.fields, field{"dest", &shape{kind: "string", optional: true, fallback: pick(g, "", `"other"`)}})
	key := &shape{kind: "struct", optional: g.oneIn(4), fields: row.fields[:1+g.IntN(2)]}

	source := structOf(scalarField("table", "string"), scalarField("ts_ms", pick(g, "int64", "Timestamp")), field{"lsn", g.shape(true, -1)})
	transaction := optional(structOf(scalarField("id", "string"), scalarField("total_order", "int64")))
	event := structOf(field{"before", row}, field{"after", row}, field{"source", source}, scalarField("op", "string"), scalarField("ts_ms", "int64"))
	if !g.oneIn(8) {
		event.fields = append(event.fields, field{"transaction", transaction})
	}
	if g.oneIn(3) { // as an earlier transform might have put it there
		event.fields = append(event.fields, field{"note", g.shape(true, 0)})
	}
	event.labels = `,"name":"db.t.Envelope"`
	if g.oneIn(25) {
		event.labels = pick(g, "", `,"name":"Envelope"`, `,"name":"io.debezium.connector.common.Heartbeat"`)
	}
	return capturedTable{key, row, event}
}

func (g *generator) configureUnwrap(table capturedTable, turn int, old bool) {
	g.addStage("io.debezium.transforms.ExtractNewRecordState")
	sometimes := func(n int, setting string, choices ...string) {
		if g.oneIn(n) {
			g.config[setting] = pick(g, choices...)
		}
	}
	for _, name := range []string{"key.converter", "value.converter"} {
		g.config[name] = "JsonConverter"
		sometimes(2, name+".replace.null.with.default", "false")
	}
	sometimes(4, "key.converter.schemas.enable", "false")
	sometimes(25, "value.converter.schemas.enable", "false")
	sometimes(5, "header.converter", "JsonConverter")

	if !old && turn%6 < len(deleteModes) {
		g.config[unwrap+"delete.tombstone.handling.mode"] = deleteModes[turn%6]
	}
	if old {
		if mode := []string{"", "drop", "none", "rewrite"}[turn%4]; mode != "" {
			g.config[unwrap+"delete.handling.mode"] = mode
		}
		if turn%4 == 0 || turn%3 > 0 {
			g.config[unwrap+"drop.tombstones"] = pick(g, "true", "false", "false")
		}
		sometimes(8, unwrap+"delete.tombstone.handling.mode", deleteModes[0], deleteModes[1], deleteModes[3], deleteModes[4])
	}
	for _, setting := range []string{"add.fields", "add.headers"} {
		sometimes(2, unwrap+setting, g.additions(table))
		sometimes(4, unwrap+setting+".prefix", "", "cdc.")
	}
	sometimes(4, unwrap+"route.by.field", "dest", "dest", "dest", "dest", "dest", pick(g, table.row.fields[0].name, "absent", "__deleted"))
	sometimes(2, unwrap+"replace.null.with.default", "false", "false", "true")
	if g.oneIn(3) {
		g.config[unwrap+"drop.fields.header.name"] = "unchanged"
		sometimes(2, unwrap+"drop.fields.from.key", "true", "true", "false")
		sometimes(2, unwrap+"drop.fields.keep.schema.compatible", "false", "false", "true")
	}
}

func (g *generator) additions(table capturedTable) string {
	column := pick(g, table.row.fields...).name
	if strings.Contains(column, ".") {
		column = "dest"
	}
	items := []string{
		"op", "op:kind", "ts_ms", "ts_us", "table", "lsn", "source.ts_ms", "source.lsn:position", "source.op", "id",
		"transaction.total_order", "note", "absent", "before." + column, "after." + column + ":new",
	}
	g.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	items = items[:1+g.IntN(4)]
	if g.oneIn(15) {
		items = append(items, pick(g, "op:a:b", "nowhere.x", "op.x", "source.table.x", "source", "ts_ms:dest", items[0]))
	}
	return strings.Join(items, pick(g, ",", ", "))
}

func (g *generator) change(table capturedTable) oracle.Record {
	written := func(converter string, s *shape, payload string) []byte {
		if g.config[converter+".schemas.enable"] == "false" {
			return []byte(payload)
		}
		return []byte(enveloped(s, payload))
	}
	r := oracle.Record{Topic: "db.t", Partition: g.Int32N(3), Offset: g.Int64N(1000), Timestamp: 1000}
	if !g.oneIn(10) {
		r.Key = written("key.converter", table.key, g.present(table.key, true))
	}
	if op := pick(g, "c", "r", "u", "u", "d", "d", "d", "t", "tombstone", "tombstone"); op != "tombstone" {
		r.Value = written("value.converter", table.event, g.event(table, op))
	}
	if g.config[unwrap+"drop.fields.header.name"] != "" && !g.oneIn(6) {
		r.Headers = []oracle.Header{{Name: "unchanged", Value: g.dropList(table)}}
	}
	return r
}

func (g *generator) event(table capturedTable, op string) string {
	var members []string
	for _, f := range table.event.fields {
		value := g.value(f.shape, true)
		switch {
		case f.name == "op":
			value = quote(op)
		case f.name == "after" && op != "d" && op != "t", f.name == "before" && (op == "u" || op == "d"):
			value = g.present(table.row, true)
		case f.shape == table.row:
			value = "null"
		}
		members = append(members, quote(f.name)+":"+value)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (g *generator) dropList(table capturedTable) []byte {
	var names []string
	for _, f := range slices.Concat(table.row.fields, []field{absent, {name: "__op"}, {name: "__deleted"}}) {
		if g.oneIn(3) {
			names = append(names, quote(f.name))
		}
	}
	list, s := "["+strings.Join(names, ",")+"]", &shape{kind: "array", values: &shape{kind: "string"}}
	switch g.IntN(30) {
	case 0:
		return nil
	case 1:
		list, s = `"dest"`, s.values
	}
	if g.config["header.converter"] == "JsonConverter" {
		list = enveloped(s, list)
	}
	return []byte(list)
}
