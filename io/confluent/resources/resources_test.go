package resources

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/configfile"
)

const (
	head       = "kind: connection\nmetadata: {name: c}\nspec:\n  connector: confluent-cloud\n"
	connection = head + "  stream_name: s\n"
	withStream = connection + "---\nkind: stream\nmetadata: {name: s}\nspec:\n"
	withSecret = connection + "  properties: {cluster.api.secret: pw}\n---\nkind: secret\nmetadata: {name: pw}\n"
)

// load takes paths and contents in turn, and returns the connections, and the problems one a line.
func load(files ...string) ([]Connection, string) {
	var set Set
	var lines []string
	for i := 0; i < len(files); i += 2 {
		file, err := configfile.Parse(files[i], strings.NewReader(files[i+1]))
		if err != nil {
			return nil, "error: " + err.Error()
		}
		set.Add(file)
	}
	connections := set.Connections()
	for _, p := range set.TakeProblems() {
		lines = append(lines, fmt.Sprintf("%s: %s: %v", p.At, map[bool]string{true: "warning", false: "error"}[p.Warning], p.Problem))
	}
	return connections, strings.Join(lines, "\n")
}

func TestDocumentsInSeveralFilesBecomeOneConfig(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "pw.txt"), []byte("\ufeff from file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("REGISTRY_SECRET", "from env")
	connections, problems := load("c.yaml", "\ufeff"+strings.ReplaceAll(`---
kind: connection
metadata: {name: cc, description: x, tags: {a: b}}
spec_version: v2
spec:
  connector: confluent-cloud
  type: sink
  stream_mappings:
    - stream_name: shop.orders
      external_resource_specifier: {topic: out}
    - stream_name: clicks
  execution: {active: true, task_count: 2, task_size: L}
  properties:
    <<: {cluster.id: lost, cluster.api.key: 007}
    cluster.id: lkc-1
    cluster.api.secret: 60507e94
    confluent-registry: {api-secret: registry}
    transforms: [a, b]
status: {anything: [1]}
---
kind: stream
metadata: {name: clicks}
spec: {properties: {partition.key: "a,b", partition.count: 3}}
`, "\n", "\r\n"), "s.yaml", `kind: stream
metadata: {name: shop.orders}
spec:
  type: CHANGE
  schema_v2:
    fields:
      - {kind: physical, name: id, type: BIGINT NOT NULL}
      - {name: "a`+"`"+`b", type: ARRAY<STRING>}
    constraints:
      primary_key: [id]
      partition_key: id
    watermarks: [{name: t, expression: t}]
---
kind: stream
metadata: {name: unused}
spec: {schema_v2: {fields: [{kind: computed}]}}
`, filepath.Join(dir, "secrets.yaml"), `{kind: secret, metadata: {name: api, id: 60507e94}, spec: {value_file: pw.txt}}
---
{kind: secret, metadata: {name: unused}}
`, "secret.json", `{"kind": "secret", "metadata": {"name": "registry"}, "spec": {"value_env_var": "REGISTRY_SECRET"}}`)
	if problems != "" || len(connections) != 1 || connections[0].Inactive != nil {
		t.Fatalf("%d connections; %s", len(connections), problems)
	}
	want := map[string]string{
		"name": "cc @c.yaml:3", "connector.class": "confluent-cloud @c.yaml:6", "topics": "shop.orders,clicks @c.yaml:8",
		"tasks.max": "2 @c.yaml:12", "task.size": "L @c.yaml:12", "cluster.api.key": "007 @c.yaml:14", "cluster.id": "lkc-1 @c.yaml:15",
		"cluster.api.secret": " from file @c.yaml:16", "confluent-registry.api-secret": "from env @c.yaml:17", "transforms": "a,b @c.yaml:18",
		"streams.clicks.partition.key":      "a,b @c.yaml:23",
		"streams.shop.orders.topic":         "out @c.yaml:10",
		"streams.shop.orders.type":          "change @s.yaml:4",
		"streams.shop.orders.schema":        "`id` BIGINT NOT NULL, `a``b` ARRAY<STRING> @s.yaml:6",
		"streams.shop.orders.primary.key":   "id @s.yaml:10",
		"streams.shop.orders.partition.key": "id @s.yaml:11",
	}
	got := map[string]string{}
	for name, value := range connections[0].Config {
		got[name] = value + " @" + connections[0].Where(name)
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if where := connections[0].Where("key.format"); where != "c.yaml:2" {
		t.Errorf("a missing setting is at %s", where)
	}
}

func TestTheOlderForm(t *testing.T) {
	connections, problems := load("c.yaml", connection+`  properties: {topic: out, format: avro, topic.partitions: 3, cluster.api.secret: "${env:PW}"}
  schema_v2: {fields: [{name: id, type: int}]}
spec_version: v1`)
	want := map[string]string{
		"name": "c", "connector.class": "confluent-cloud", "topics": "s", "streams.s.topic": "out", "streams.s.schema": "`id` int",
		"value.format": "avro", "topic.partitions": "3", "cluster.api.secret": "${env:PW}",
	}
	if problems != "" || !maps.Equal(connections[0].Config, want) {
		t.Errorf("got %v; %s", connections[0].Config, problems)
	}
}

var faults = []struct{ text, want string }{
	{connection + "---\nkind: table", "f.yaml:7: error: kind: must be connection, stream or secret"},
	{connection + "---\n[a]", "f.yaml:7: error: must hold lines"},
	{connection + "---\nkind: pipeline", "f.yaml:7: warning: kind: Ferrule runs no SQL"},
	{connection + "spec_version: v3", "f.yaml:6: error: spec_version: must be v1 or v2"},
	{connection + "kind: stream", "f.yaml:6: error: kind: is on line 1 too; put a line of ---"},
	{connection + "---\n" + connection, `f.yaml:8: error: metadata.name: "c" is taken by the document at f.yaml:1`},
	{"kind: stream\nspec: {}", "f.yaml:1: error: metadata.name: is required"},
	{strings.Replace(connection, "confluent-cloud", "kafka", 1), "f.yaml:4: error: spec.connector: must be confluent-cloud"},
	{connection + "  type: source", "f.yaml:6: error: spec.type: must be sink"},
	{connection + "  executor: {}", "f.yaml:6: warning: spec.executor: unknown, ignored; did you mean execution?"},
	{connection + "  execution: {active: maybe}", "error: spec.execution.active: must be true or false"},
	{connection + "  properties:\n    name: other", "f.yaml:2: error: metadata.name: gives name a different value than f.yaml:7"},
	{connection + "  properties: {format: json, value.format: avro}", "error: spec.properties.format: gives value.format a different value"},
	{connection + "  stream_mappings: [{stream_name: t}]", "f.yaml:5: error: spec.stream_name: cannot be used together"},
	{head, "f.yaml:3: error: spec.stream_mappings: is required"},
	{head + "  stream_name: a,b", "f.yaml:5: error: spec.stream_name: a stream is a topic"},
	{head + "  stream_mappings: {stream_name: s}", "error: spec.stream_mappings: must be a list"},
	{head + "  stream_mappings:\n  - stream_name: s\n  - stream_name: s", `f.yaml:7: error: spec.stream_mappings[1].stream_name: "s" is mapped on line 6 too`},
	{head + "  stream_mappings: [{stream_name: s}, {stream_name: t}]\n  properties: {topic: x}", "f.yaml:6: error: spec.properties.topic: is for"},
	{head + "  stream_mappings: [" + strings.Repeat("{},", MaxStreams+1) + "]", "error: spec.stream_mappings: has more than 2000"},
	{head + "  stream_mappings: [" + strings.Repeat("{},", 200) + "]", "error: further problems are not listed"},
	{head + "  stream_name: order\n---\nkind: stream\nmetadata: {name: orders}", "f.yaml:5: warning: spec.stream_name: no document declares the stream \"order\", so its schema comes from the converter; did you mean orders?"},
	{withStream + "  type: UPSERT", "f.yaml:10: error: spec.type: must be APPEND or CHANGE"},
	{withStream + "  schema_v2: {constraints: {primary_key: [a]}}", "f.yaml:9: warning: spec.type: is missing"},
	{withStream + "  schema_v2: {constraints: {partition_key: [a]}}\n  properties: {partition.key: b}", "f.yaml:11: error: spec.properties.partition.key: "},
	{withStream + "  schema_v2: {constraints: {partition_key: ['a,b']}}", "cannot have a comma"},
	{withStream + "  schema_v2: {fields: [{kind: computed, name: a, expression: b}]}", `error: spec.schema_v2.fields[0]: "a" is a computed column`},
	{withStream + "  schema_v2: {fields: [{kind: metadata, name: a, key: k, type: INT}]}", `error: spec.schema_v2.fields[0]: "a" is a metadata column`},
	{withStream + "  schema_v2: {fields: [{name: a}]}", "error: spec.schema_v2.fields[0].type: is required"},
	{connection + "  properties:\n    cluster.api.secret: hunter2", "f.yaml:7: error: cluster.api.secret: must be the name or id"},
	{connection + "  properties:\n    cluster.api.secret: {hunter2: x}", "f.yaml:7: error: cluster.api.secret: must be the name or id"},
	{connection + "  properties:\n    confluent-registry.api-secret: hunter2${env:A}", "error: confluent-registry.api-secret: must be the name or id"},
	{withSecret, "f.yaml:8: error: spec: a secret needs exactly one of"},
	{withSecret + "spec: {value_literal:hunter2}", "error: spec: a secret needs exactly one of"},
	{withSecret + "spec: {value_literal: a,hunter2}", "error: spec: a secret needs exactly one of"},
	{withSecret + "spec: {value_literal: hunter2, value_file: a}", "error: spec: a secret needs exactly one of"},
	{withSecret + "spec:\n  value_literal: *hunter2", "error: f.yaml: a value starts with *"},
	{withSecret + "spec:\n  value_literal: !hunter2 x", "f.yaml:11: error: spec.value_literal: must be one plain value"},
	{withSecret + "spec: {value_literal: ''}", "error: spec.value_literal: is required"},
	{withSecret + "spec: {value_literal: " + strings.Repeat("hunter2", maxSecret) + "}", "error: spec.value_literal: gives more than"},
	{withSecret + "spec: {value_file: hunter2}", "error: spec.value_file: no such file"},
	{withSecret + "spec: {value_env_var: hunter2}", "error: spec.value_env_var: that environment variable is not set"},
	{connection + "  properties: &a {<<: *a}", "f.yaml:1: error: with its aliases expanded"},
	{connection + "status: [&a " + strings.Repeat("x", 1<<20) + strings.Repeat(", *a", 20) + "]", "error: with its aliases expanded"},
	{strings.Repeat("kind: pipeline\nspec: {}\n---\n", maxDocuments+1), "f.yaml: error: it has more than 10000 documents"},
}

func TestProblemsSayWhereAndQuoteNoSecret(t *testing.T) {
	for _, c := range faults {
		if _, got := load("f.yaml", c.text); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%.300s\ngot  %.300s\nwant %s", c.text, got, c.want)
		}
	}
}

// FuzzConnections checks that no file crashes the reader, and that a secret's value goes to secret properties alone.
func FuzzConnections(f *testing.F) {
	for _, c := range faults {
		if len(c.text) < 1000 && !strings.Contains(c.text, "value_") {
			f.Add(c.text)
		}
	}
	f.Add(connection + "  properties: {cluster.api.secret: outer, cluster.id: outer}")
	const value = "a value that no input holds"
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "value_") {
			t.Skip("it would read this machine's files and environment")
		}
		connections, problems := load("f.yaml", text, "s.yaml", "{kind: secret, metadata: {name: outer}, spec: {value_literal: "+value+"}}")
		for _, c := range connections {
			for name, got := range c.Config {
				if got == value && !isSecretProperty(name) || c.Place(name).Line == 0 {
					t.Errorf("%s is %q at %s", name, got, c.Where(name))
				}
			}
		}
		if strings.Contains(problems, value) {
			t.Error(problems)
		}
	})
}
