package host_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/host"
)

const (
	typedOrder = `{"schema":{"type":"struct","fields":[{"field":"amount","type":"int32"},{"field":"country","type":"string","default":"NL"},` +
		`{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]},"payload":{"amount":150,"price":"MDk="}}`
	withSchemas = "value.converter.schemas.enable=true"
	tombstone   = "(null)"
)

type tried struct {
	Topic, Dropped, Error string
	Payload               *string
}

// tryOne takes a record with the given key and value through a KafkaSink's chain.
func (s *site) tryOne(w *host.Worker, key, value string, settings ...string) (result tried) {
	s.t.Helper()
	record := map[string]string{"topic": "in", "key": key, "payload": value}
	if value == tombstone {
		delete(record, "payload")
	}
	line, _ := json.Marshal(record)
	config := with(copier("target.topic=${topic}.out", "key.converter=StringConverter", "value.converter=JsonConverter", "value.converter.schemas.enable=false"), settings...)
	if err := json.Unmarshal([]byte(s.try(w, config, true, string(line))[0]), &result); err != nil {
		s.t.Fatal(err)
	}
	return result
}

func TestMatchesJSONPath(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker := s.newWorker()
	const large = "$[?(@.amount > 100 && @.country == 'NL')]"
	for _, c := range []struct {
		path, value string
		holds       bool
		setting     string
	}{
		{large, `{ "amount": 101, "country": "NL" }`, true, ""},
		{large, `{ "amount": 100, "country": "NL" }`, false, ""},
		{large, `{"amount":"many","country":"NL"}`, false, ""},
		{large, `{"country":"NL"}`, false, ""},
		{large, `[{"amount":1},{"amount":101.5,"country":"NL"}]`, true, ""},
		{large, typedOrder, true, withSchemas},
		{"$[?(@.price > 123.4 && @.price < 123.5)]", typedOrder, true, withSchemas},
		{large, `{"amount":101,"country":"NL"}`, true, "value.converter=StringConverter"},
		{large, `{"amount":101,"country":"NL"}`, true, "value.converter=ByteArrayConverter"},
		{large, `plain text`, false, "value.converter=StringConverter"},
		{"$.a", `{"a":true}`, true, ""},
		{"$.a", `{"a":0}`, true, ""},
		{"$.a", `{"a":""}`, true, ""},
		{"$.a", `{"a":"false"}`, true, ""},
		{"$.a", `{"a":false}`, false, ""},
		{"$.a", `{"a":null}`, false, ""},
		{"$.a", `{"a":[]}`, false, ""},
		{"$.a", `{}`, false, ""},
		{"$.a.b", `{"a":1}`, false, ""},
		{"$..a", `{"a":false,"b":{"a":null}}`, false, ""},
		{"$..a", `{"a":false,"b":{"a":true}}`, true, ""},
		{"$['a','b']", `{"c":1}`, false, ""},
		{"$['a','b']", `{"b":1}`, true, ""},
		{"$[?(!@.a)]", `{}`, true, ""},
		{"$[?(!@.a)]", tombstone, false, ""},
		{"$.concat('x')", tombstone, false, ""},
		{"$.id", tombstone, true, "predicates.p.type=ferrule.MatchesJsonPath$Key"},
		{"$.a", `{"a":true}`, false, "predicates.p.type=MatchesJsonPath$Key"},
	} {
		for negate, drops := range map[string]bool{"false": c.holds, "true": !c.holds} {
			settings := []string{"transforms=f", "transforms.f.type=Filter", "transforms.f.predicate=p", "transforms.f.negate=" + negate,
				"predicates=p", "predicates.p.type=MatchesJsonPath$Value", "predicates.p.path=" + c.path}
			got := s.tryOne(worker, `{"id":1}`, c.value, append(settings, strings.Fields(c.setting)...)...)
			if got.Error != "" || (got.Dropped == "f") != drops || got.Payload != nil && *got.Payload != c.value {
				t.Errorf("%s on %s, negate=%s: got %+v", c.path, c.value, negate, got)
			}
		}
	}
}

func TestAContentPredicateGuardsATransformOfStructs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker := s.newWorker()
	mask := []string{"transforms=m", "transforms.m.type=MaskField$Value", "transforms.m.fields=amount", "transforms.m.predicate=p",
		"predicates=p", "predicates.p.type=ferrule.MatchesJsonPath$Value", "predicates.p.path=$.amount"}
	got := s.tryOne(worker, "", typedOrder, append(mask, withSchemas)...)
	if got.Payload == nil || !strings.Contains(*got.Payload, `"type":"int32"`) || !strings.Contains(*got.Payload, `"amount":0`) {
		t.Errorf("got %+v", got)
	}
	got = s.tryOne(worker, "", `{"secret":`, append(mask, "value.converter=StringConverter")...)
	if !strings.Contains(got.Error, "not JSON") || strings.Contains(got.Error, "secret") {
		t.Errorf("got %+v", got)
	}
}

func TestFieldRouter(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	worker := s.newWorker()
	const (
		keep    = "transforms.r.on.missing.field=keep"
		nested  = "transforms.r.field=a.b transforms.r.field.syntax.version=V2"
		illegal = "gives no legal topic"
	)
	for _, c := range []struct{ value, settings, topic, failure string }{
		{`{ "a" : "nl", "n": 1.50 }`, "", "nl", ""},
		{`{"a":-7}`, "transforms.r.topic.format=${topic}.${field}_${field}", "in.-7_-7", ""},
		{`{"a":false}`, "", "false", ""},
		{`{"a":{"b":"x"}}`, nested, "x", ""},
		{`{"a.b":"x"}`, "transforms.r.field=a.b", "x", ""},
		{typedOrder, withSchemas + " transforms.r.field=country", "NL", ""},
		{`{ "a":"x" }`, "value.converter=StringConverter", "x", ""},
		{`{ "a":"x" }`, "value.converter=ByteArrayConverter", "x", ""},
		{tombstone, "transforms.r.type=ferrule.FieldRouter$Key", "k", ""},
		{`{}`, keep, "in", ""},
		{`{"a":null}`, keep + " " + nested, "in", ""},
		{tombstone, keep, "in", ""},
		{`{}`, "", "", "on.missing.field=keep"},
		{`{"a":null}`, "", "", "missing or null"},
		{tombstone, "", "", "missing or null"},
		{`{"a":{"b":"x"}}`, "transforms.r.field=a.b", "", "field.syntax.version=V2"},
		{`{"a":"secret"}`, keep + " " + nested, "", "cannot be reached through string"},
		{`{"a":["secret"]}`, keep, "", "is array"},
		{`{"a":1.5}`, "", "", "is float64"},
		{`{"a":"secret word"}`, keep, "", illegal},
		{`{"a":"secrét"}`, "", "", illegal},
		{`{"a":"${topic}"}`, "", "", illegal},
		{`{"a":""}`, "", "", illegal},
		{`{"a":".."}`, "", "", illegal},
		{`{"a":"` + strings.Repeat("x", 248) + `"}`, "transforms.r.topic.format=${topic}${field}", "", illegal},
	} {
		settings := []string{"transforms=r", "transforms.r.type=FieldRouter$Value", "transforms.r.field=a"}
		got := s.tryOne(worker, `{"a":"k"}`, c.value, append(settings, strings.Fields(c.settings)...)...)
		switch {
		case c.failure != "":
			if !strings.Contains(got.Error, c.failure) || strings.Contains(got.Error, "secr") {
				t.Errorf("%s with %s: got %+v, want the error %s", c.value, c.settings, got, c.failure)
			}
		case got.Topic != c.topic+".out":
			t.Errorf("%s with %s: got %+v, want the topic %s", c.value, c.settings, got, c.topic)
		case (got.Payload == nil) != (c.value == tombstone) || got.Payload != nil && *got.Payload != c.value:
			t.Errorf("%s with %s: the value has changed", c.value, c.settings)
		}
	}
}

func TestBadContentSettingsAreNamed(t *testing.T) {
	t.Parallel()
	worker := newSite(t).newWorker()
	good := copier("transforms=r", "transforms.r.type=FieldRouter$Value", "transforms.r.field=a", "transforms.r.field.syntax.version=V2",
		"transforms.r.predicate=p", "predicates=p", "predicates.p.type=MatchesJsonPath$Value", "predicates.p.path=$.a")
	for _, bad := range []string{"predicates.p.path=$[?(@.a >", "transforms.r.field=`a", "transforms.r.topic.format=fixed", "transforms.r.topic.format=${field}-${date}"} {
		problems := worker.Validate(t.Context(), with(good, bad))
		if name, _, _ := strings.Cut(bad, "="); len(problems) != 1 || problems[0].Setting != name || problems[0].Warning {
			t.Errorf("%s: got %v", bad, problems)
		}
	}
}

func TestAMaskThatMatchesNothingShowsInStatus(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	api := s.serve()
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink("transforms=mask", "transforms.mask.type=MaskField$Value", "transforms.mask.fields=card,ssn"))
	s.Values("in", slices.Repeat([]string{`{"k":"a","card":"4111"}`}, 999)...)
	s.AwaitCommitted("connect-c", 999)
	wantFields(t, api.Call("GET /connectors/c/status", nil), "tasks/0/notices=")

	s.Values("in", `{"k":"a"}`, `{"k":"a"}`)
	status := api.Await("/connectors/c/status", "tasks/0/notices/0/count", "2")
	wantFields(t, status, `tasks/0/notices/0/source=transform "mask"`, `tasks/0/trace=A notice from the transform "mask": "ssn" in fields has matched no record; check the name\.`)
	awaitMetrics(t, api, `task_notices_total{cluster="standalone",connector="c",source="transform \"mask\"",task="0"} 2`)

	s.Values("in", `{"k":"a","ssn":"1"}`)
	api.Await("/connectors/c/status", "tasks/0/trace", "")
}
