package host_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

func lookupSite(t *testing.T) *site {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	s.CreateTopic("out", 1)
	s.CreateTopic("table", 2)
	return s
}

// enricher copies in to out, and puts what the lookup l has for the field k into the field v.
func enricher(settings ...string) map[string]string {
	return with(with(nil, "name=c", "connector.class=KafkaSink", "topics=in", "target.topic=out", "key.converter=StringConverter", "lookups=l",
		"transforms=t", "transforms.t.type=ferrule.Lookup$Value", "transforms.t.lookup=l", "transforms.t.key.field=k", "transforms.t.target.field=v"), settings...)
}

// row writes to the table. An empty value is a tombstone.
func (s *site) row(partition int32, key, value string) {
	r := &kgo.Record{Topic: "table", Partition: partition, Key: []byte(key)}
	if value != "" {
		r.Value = []byte(value)
	}
	s.Produce(r)
}

func TestATopicIsReadToItsEndBeforeTheFirstRecord(t *testing.T) {
	s := lookupSite(t)
	var filler []*kgo.Record
	for range 10_000 {
		filler = append(filler, &kgo.Record{Topic: "table", Key: []byte("a"), Value: []byte(`"early"`)})
	}
	s.Produce(filler...)
	s.row(0, "a", `{"tier":"gold","limit":1.50}`)
	s.row(1, "7", `"seven"`)
	s.row(1, "gone", `"here"`)
	s.row(1, "gone", "")
	s.Values("in", `{"k":"a"}`, `{"k":7,"v":"old"}`, `{"k":{"id":7}}`, `{"k":"gone"}`, `{"k":null}`, `{}`)
	s.run(enricher("lookups.l.topic=table"))
	wantText(t, "the results", valuesOf(s.Consume("out", 6)),
		`{"k":"a","v":{"tier":"gold","limit":1.5}} {"k":7,"v":"seven"} {"k":{"id":7},"v":"seven"} {"k":"gone","v":null} {"k":null,"v":null} {"v":null}`)

	s.row(0, "a", `"later"`)
	sent := 6
	kafkatest.Eventually(t, "the table follows its topic", func() bool {
		s.Values("in", `{"k":"a"}`)
		sent++
		return string(s.Consume("out", sent)[sent-1].Value) == `{"k":"a","v":"later"}`
	})
}

func TestATableThatCannotBeHeldFailsTheTask(t *testing.T) {
	for want, settings := range map[string][]string{
		"the table has grown past 200 bytes, with 2 keys; raise lookups.l.max.bytes": {"lookups.l.max.bytes=200"},
		"table[0]@0: the key cannot be read":                                         {"lookups.l.key.converter=LongConverter"},
	} {
		t.Run(want, func(t *testing.T) {
			s := lookupSite(t)
			s.row(0, "a", `1`)
			s.row(0, "b", `2`)
			s.Values("in", `{"k":"a"}`)
			wantError(t, s.run(enricher(slices.Concat(settings, withDeadLetters, []string{"lookups.l.topic=table"})...)).wait(), "the lookup l", want)
			wantText(t, "the offset", fmt.Sprint(s.Committed("connect-c")), "0")
		})
	}
}

func TestARowThatCannotBeReadFailsOnlyItsRecords(t *testing.T) {
	s := lookupSite(t)
	s.row(0, "a", `1`)
	s.row(0, "a", `not JSON`)
	s.row(0, "b", `2`)
	s.Values("in", `{"k":"a"}`, `{"k":"b"}`, `{"k":"c"}`)
	s.run(enricher(append(withDeadLetters, "lookups.l.topic=table", "transforms.t.on.missing=fail")...))
	wantText(t, "the results", valuesOf(s.Consume("out", 1)), `{"k":"b","v":2}`)
	letters := s.Consume("dead", 2)
	if !strings.Contains(reasonOf(letters[0]), "the value at table[0]@1 cannot be read") || !strings.Contains(reasonOf(letters[1]), "has nothing for the key in k") {
		t.Error(reasonOf(letters[0]), reasonOf(letters[1]))
	}
}

func TestAMissingTableIsAnOutage(t *testing.T) {
	s := lookupSite(t)
	s.Values("in", `{"k":"a"}`)
	s.run(enricher("lookups.l.topic=late"))
	s.awaitLog("the topic late does not exist")
	s.CreateTopic("late", 1)
	wantText(t, "the results", valuesOf(s.Consume("out", 1)), `{"k":"a","v":null}`)
}

func TestALookupKeepsSchemas(t *testing.T) {
	s := lookupSite(t)
	api := startAPI(t, func(w http.ResponseWriter, _ apiCall) { fmt.Fprint(w, `{"tier": "gold"}`) })
	const order = `{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"}%s],"optional":false},"payload":{"k":"%s"%s}}`
	s.row(0, "a", `{"schema":{"type":"struct","fields":[{"type":"int8","optional":false,"field":"n"}],"optional":false},"payload":{"n":1}}`)
	records := []string{fmt.Sprintf(order, "", "b", ""), fmt.Sprintf(order, "", "a", "")}
	check := func(settings []string, field string, answers ...string) {
		t.Helper()
		for i, line := range s.try(s.newWorker(), enricher(settings...), false, records...) {
			if want := fmt.Sprintf(order, field, "ba"[i:i+1], answers[i]); !strings.Contains(line, fmt.Sprintf("%q", want)) {
				t.Errorf("\n got %s\nwant %q", line, want)
			}
		}
	}
	typed := []string{"value.converter=JsonConverter", "value.converter.schemas.enable=true"}
	check(append(typed, "lookups.l.topic=table"),
		`,{"type":"struct","fields":[{"type":"int8","optional":false,"field":"n"}],"optional":true,"field":"v"}`, `,"v":null`, `,"v":{"n":1}`)
	check(append(typed, "lookups.l.url="+api.URL+"/{key}"),
		`,{"type":"string","optional":true,"field":"v"}`, `,"v":"{\"tier\":\"gold\"}"`, `,"v":"{\"tier\":\"gold\"}"`)

	config := enricher("lookups.l.topic=table", "lookups.l.value.converter=JsonConverter")
	if line := s.try(s.newWorker(), config, false, `{"k":"a"}`)[0]; !strings.Contains(line, `{\"k\":\"a\",\"v\":{\"n\":1}}`) {
		t.Errorf("a row with a schema, in a record with none: %s", line)
	}
}

func TestAnHTTPLookupFetchesEachKeyOnceAndWaitsOutAnOutage(t *testing.T) {
	s := lookupSite(t)
	var failures atomic.Int32
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		switch {
		case call.header.Get("Authorization") != "Bearer token-secret":
			w.WriteHeader(http.StatusUnauthorized)
		case call.target == "/c/b" && failures.Add(1) < 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		case call.target == "/c/none":
			w.WriteHeader(http.StatusNotFound)
		case call.target == "/c/bad":
			w.WriteHeader(http.StatusBadRequest)
		default:
			fmt.Fprintf(w, "%q", call.target)
		}
	})
	s.Values("in", `{"k":"a/../x?y"}`, `{"k":"b"}`, `{"k":"bad"}`, `{"k":".."}`, `{"k":"none"}`, `{"k":"b"}`)
	s.run(enricher(append(withDeadLetters, "lookups.l.url="+api.URL+"/c/{key}", "lookups.l.http.auth.token=token-secret")...))
	s.Consume("out", 4)
	s.Values("in", `{"k":"none"}`, `{"k":"b"}`)
	wantText(t, "the results", valuesOf(s.Consume("out", 6)),
		`{"k":"a/../x?y","v":"/c/a%2F..%2Fx%3Fy"} {"k":"b","v":"/c/b"} {"k":"none","v":null} {"k":"b","v":"/c/b"} {"k":"none","v":null} {"k":"b","v":"/c/b"}`)
	wantText(t, "the dead letters", valuesOf(s.Consume("dead", 2)), `{"k":"bad"} {"k":".."}`)
	wantText(t, "the number of requests", fmt.Sprint(len(api.seen())), "6")
}

func TestABadAnswerToALookupFailsTheTask(t *testing.T) {
	for want, answer := range map[string]func(http.ResponseWriter){
		"the body is malformed":                   func(w http.ResponseWriter) { fmt.Fprint(w, "<html>") },
		"raise lookups.l.http.response.max.bytes": func(w http.ResponseWriter) { fmt.Fprint(w, strings.Repeat(" ", 2<<20)) },
		"such as lookups.l.http.auth.user":        func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) },
	} {
		t.Run(want, func(t *testing.T) {
			s := lookupSite(t)
			api := startAPI(t, func(w http.ResponseWriter, _ apiCall) { answer(w) })
			s.Values("in", `{"k":"a"}`)
			wantError(t, s.run(enricher(append(withDeadLetters, "lookups.l.url="+api.URL+"/{key}")...)).wait(), "the lookup l", want)
			wantText(t, "the offset", fmt.Sprint(s.Committed("connect-c")), "0")
		})
	}
}

func TestOnlyTheStageThatWaitsSeesARecordAgain(t *testing.T) {
	s := lookupSite(t)
	guesttest.Install(t, s.plugins+"/relay.wasm", relayBuild(t))
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		if key := call.target[1:]; len(key) < 3 || key[0] == 'e' {
			fmt.Fprintf(w, `{"k":"%s+"}`, strings.ReplaceAll(key, "%2B", "+"))
		} else {
			fmt.Fprintf(w, `{"end":%q}`, key[:1])
		}
	})
	s.Values("in", `{"k":"a"}`, `{"end":"at once"}`, `{"k":"endless"}`, `{"k":"b"}`)
	s.run(enricher(append(withDeadLetters, "lookups.l.url="+api.URL+"/{key}", "lookups.l.cache.ttl.ms=0",
		"transforms=before,follow,after", "transforms.before.type=test.Number", "transforms.follow.type=test.Follow", "transforms.after.type=test.Number")...))
	var got []string
	for _, r := range s.Consume("out", 3) {
		got = append(got, fmt.Sprintf("%s %s %s", r.Value, r.Headers[0].Value, r.Headers[1].Value))
	}
	wantText(t, "the results and their numbers", strings.Join(got, ", "), `{"end":"a"} 1 1, {"end":"at once"} 2 2, {"end":"b"} 4 3`)
	if reason := reasonOf(s.Consume("dead", 1)[0]); !strings.Contains(reason, "still waits for a lookup") {
		t.Error(reason)
	}
}

func TestLargeAnswersPassASmallCacheInOrder(t *testing.T) {
	s := lookupSite(t)
	const count, size = 60, 400 << 10
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		fmt.Fprintf(w, `"%s%s"`, call.target, strings.Repeat("x", size))
	})
	for i := range count {
		s.Values("in", fmt.Sprintf(`{"k":%d}`, i))
	}
	s.run(enricher("lookups.l.url="+api.URL+"/{key}", "lookups.l.max.bytes=1000"))
	for i, r := range s.Consume("out", count) {
		if want := fmt.Sprintf(`{"k":%d,"v":"/%dx`, i, i); !strings.HasPrefix(string(r.Value), want) || len(r.Value) < size {
			t.Fatalf("got %.40s, want %s", r.Value, want)
		}
	}
}

func TestLookupsAreValidated(t *testing.T) {
	t.Parallel()
	w := newSite(t).newWorker()
	for want, settings := range map[string][]string{
		"lookups.l.topic: a lookup needs either":              nil,
		"lookups.l.topic: a lookup needs either this or look": {"lookups.l.topic=a", "lookups.l.url=http://127.0.0.1:1/{key}"},
		"lookups.l.url: must have {key}":                      {"lookups.l.url=http://127.0.0.1:1/"},
		"lookups.l.url: has a variable in its host":           {"lookups.l.url=http://{key}/"},
		"did you mean cache.ttl.ms":                           {"lookups.l.url=http://127.0.0.1:1/{key}", "lookups.l.cache.ttl=1"},
		"lookups.l.cache.ttl.ms: has no effect":               {"lookups.l.topic=a", "lookups.l.cache.ttl.ms=1"},
		"lookups.m.topic: is ignored":                         {"lookups.l.topic=a", "lookups.m.topic=a"},
		`transforms.t.lookup: the lookup "m" is not listed`:   {"lookups.l.topic=a", "transforms.t.lookup=m"},
	} {
		if problems := fmt.Sprint(w.Validate(t.Context(), enricher(settings...))); !strings.Contains(problems, want) {
			t.Errorf("got %s, want %s", problems, want)
		}
	}
}

func TestATableNoticesWhatBecomesOfItsTopic(t *testing.T) {
	s := lookupSite(t)
	p := s.run(enricher("lookups.l.topic=table"))
	sent := 0
	lookUp := func() string {
		s.Values("in", `{"k":"a"}`)
		sent++
		return string(s.Consume("out", sent)[sent-1].Value)
	}
	lookUp()
	if _, err := s.Admin.UpdatePartitions(t.Context(), 3, "table"); err != nil {
		t.Fatal(err)
	}
	kafkatest.Connect(t, s.broker.Addr()).Produce(&kgo.Record{Topic: "table", Partition: 2, Key: []byte("a"), Value: []byte("1")})
	kafkatest.Eventually(t, "the new partition is read", func() bool {
		time.Sleep(100 * time.Millisecond)
		return lookUp() == `{"k":"a","v":1}`
	})

	if _, err := s.Admin.DeleteTopic(t.Context(), "table"); err != nil {
		t.Fatal(err)
	}
	kafkatest.Eventually(t, "the task reports that the topic is gone", func() bool {
		time.Sleep(100 * time.Millisecond)
		s.Values("in", `{"k":"a"}`)
		return strings.Contains(s.log.String(), "the topic table does not exist")
	})
	s.CreateTopic("table", 1)
	wantError(t, p.wait(), "following the topic table", "restart the connector")
}

func TestALookupThatNeverFindsAKeyRaisesANotice(t *testing.T) {
	s := lookupSite(t)
	s.Values("in", slices.Repeat([]string{`{"k":"a"}`}, 100)...)
	s.run(enricher("lookups.l.topic=table"))
	s.awaitLog("no key has been found so far")
}

func TestAKeyThatIsNotFoundDoesNotGetTheRowsDefault(t *testing.T) {
	s := lookupSite(t)
	s.row(0, "a", `{"schema":{"type":"string","default":"the default"},"payload":"x"}`)
	config := enricher("lookups.l.topic=table", "value.converter=JsonConverter", "value.converter.schemas.enable=true")
	line := s.try(s.newWorker(), config, false, `{"schema":{"type":"struct","fields":[{"type":"string","field":"k"}]},"payload":{"k":"b"}}`)[0]
	if !strings.Contains(line, `\"v\":null`) {
		t.Error(line)
	}
}
