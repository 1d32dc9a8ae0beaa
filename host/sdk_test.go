package host_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

// This file has the cases that each SDK with sinks, sources and lookups must pass, on its guest in testdata/guests/connectors.

func TestGoConnectorsAndLookups(t *testing.T) {
	t.Parallel()
	testSDK(t, guesttest.Build(t, "testdata/guests/connectors/go"), guesttest.Build(t, "testdata/guests/sieve"))
}

// testSDK takes an SDK's guest, and a plugin from the same SDK that uses no lookup.
func testSDK(t *testing.T, guest, withoutLookup []byte) {
	for name, test := range map[string]func(*testing.T, *site){
		"requests":                  sinkMakesEachPartOfARequest,
		"origins":                   sinkKnowsOrigins,
		"refused configs":           configsAreRefused,
		"batches and a judge":       sinkBatchesAndJudges,
		"a fatal judgement":         sinkStopsAtAFatalJudgement,
		"paging and a restart":      sourcePagesAndResumes,
		"a source's errors":         sourceRetriesOrFails,
		"a lookup from a topic":     lookupReadsATopic,
		"a lookup over HTTP":        lookupCallsAnAPI,
		"an ignored wait":           ignoredWaitIsSafe,
		"an ignored wait in a test": ignoredWaitInAPredicateIsSafe,
	} {
		t.Run(name, func(t *testing.T) {
			s := lookupSite(t)
			guesttest.Install(t, s.plugins+"/connectors.wasm", guest)
			test(t, s)
		})
	}
	// A worker from before lookups refuses a module that imports the function.
	t.Run("imports", func(t *testing.T) {
		t.Parallel()
		if !importsLookup(t, guest) || importsLookup(t, withoutLookup) {
			t.Error("a plugin must import lookup if it uses one, and only then")
		}
	})
}

func importsLookup(t *testing.T, wasm []byte) bool {
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(t.Context())
	module, err := runtime.CompileModule(t.Context(), wasm)
	if err != nil {
		t.Fatal(err)
	}
	return slices.ContainsFunc(module.ImportedFunctions(), func(f api.FunctionDefinition) bool {
		_, name, _ := f.Import()
		return name == "lookup"
	})
}

func sdkSink(class, url string, settings ...string) map[string]string {
	return with(relaySink(url, "connector.class="+class), settings...)
}

func sdkSource(url string, settings ...string) map[string]string {
	return with(with(nil, "name=c", "connector.class=test.Pages", "key.converter=StringConverter", "value.converter=StringConverter", "http.url="+url), settings...)
}

// sdkCopier copies in to out through a transform that has the lookup l.
func sdkCopier(transform string, settings ...string) map[string]string {
	return with(with(nil, "name=c", "connector.class=KafkaSink", "topics=in", "target.topic=out", "key.converter=StringConverter", "lookups=l",
		"transforms=t", "transforms.t.type="+transform), settings...)
}

func sinkMakesEachPartOfARequest(t *testing.T, s *site) {
	server := startAPI(t, nil)
	s.Values("in",
		`{"id":"a","tag":"x y","method":"PUT","path":["b/c","d"],"body":["text ",{"n":1}]}`,
		`{"do":"drop"}`,
		`{"do":"fail"}`,
		`{"id":"b"}`,
		`{"id":"c","link":"/elsewhere?page=2","method":"DELETE"}`)
	s.run(sdkSink("test.Single", server.URL+"/${id}?tag=${tag}", append(withDeadLetters, "header.converter=StringConverter")...))
	s.AwaitCommitted("connect-c", 5)
	var got []string
	for _, call := range server.seen() {
		got = append(got, fmt.Sprintf("%s %s [%s]", call.method, call.target, call.body))
	}
	wantText(t, "the requests", strings.Join(got, ", "),
		`PUT /a/b%2Fc/d?tag=x%20y&headers=0 [text {"n":1}], POST /b?headers=0 [], DELETE /elsewhere?page=2 []`)
	wantText(t, "the surroundings", server.seen()[0].header.Get("X-Surroundings"), "true false")
	letter := s.Consume("dead", 1)[0]
	wantText(t, "the dead letter", string(letter.Value), `{"do":"fail"}`)
	wantEnding(t, reasonOf(letter), "told to fail")
}

func wantEnding(t *testing.T, got, ending string) {
	t.Helper()
	if !strings.HasSuffix(got, ending) {
		t.Errorf("got %q, want it to end in %q", got, ending)
	}
}

func sinkKnowsOrigins(t *testing.T, s *site) {
	server := startAPI(t, nil)
	// A record's own header of that name must not pass for the host's.
	forged := kgo.RecordHeader{Key: "ferrule.origin", Value: []byte(`{"topic":"forged"}`)}
	s.row(1, "a", `{}`)
	s.Produce(&kgo.Record{Topic: "table", Partition: 1, Key: []byte("a"), Value: []byte(`{}`), Headers: []kgo.RecordHeader{forged}})
	s.run(sdkSink("test.Single", server.URL, "topics=table", "transforms=t", "transforms.t.type=test.Twice"))
	var got []string
	for _, call := range server.await(4) {
		got = append(got, call.header.Get("X-Origin")+" "+call.target)
	}
	wantText(t, "the surroundings", server.seen()[0].header.Get("X-Surroundings"), "false true")
	wantText(t, "the origins", strings.Join(got, ", "), "table+1+0 /?headers=0, table+1+0+1 /?headers=0, table+1+1 /?headers=1, table+1+1+1 /?headers=1")
}

func configsAreRefused(t *testing.T, s *site) {
	const url = "http://127.0.0.1:1"
	w := s.newWorker()
	for want, config := range map[string]map[string]string{
		"http.url: has an unknown variable": sdkSink("test.Single", url+"/${unknown}"),
		"fills in no variables":             sdkSink("test.Bulk", url+"/${id}"),
		"the stage of test.Miscast":         sdkSink("test.Miscast", url),
		`the lookup "l" is not listed`:      sdkCopier("test.Replace", "lookups="),
	} {
		if problems := fmt.Sprint(w.Validate(t.Context(), config)); !strings.Contains(problems, want) {
			t.Errorf("got %s, want %s", problems, want)
		}
	}
}

// statusOfEach answers a batch of test.Bulk with the status that decide gives each of its values.
func statusOfEach(decide func(value string) int) func(http.ResponseWriter, apiCall) {
	return func(w http.ResponseWriter, call apiCall) {
		var statuses []int
		for value := range strings.SplitSeq(strings.Trim(call.body, "<>"), " ") {
			statuses = append(statuses, decide(value))
		}
		w.Header().Set("X-Why", "a reason")
		_ = json.NewEncoder(w).Encode(statuses)
	}
}

func sinkBatchesAndJudges(t *testing.T, s *site) {
	var isBusy atomic.Bool
	isBusy.Store(true)
	server := startAPI(t, statusOfEach(func(value string) int {
		switch {
		case value == "a1" && isBusy.Swap(false):
			return http.StatusTooManyRequests
		case value[0] == 'x':
			return http.StatusBadRequest
		}
		return http.StatusCreated
	}))
	s.Values("in", "a1", "b1", "x1", "a2", "c1", "d-is-longer-than-the-rest", "e-is-long-too")
	s.run(sdkSink("test.Bulk", server.URL, append(withDeadLetters, "bulk.separator= ")...))
	s.AwaitCommitted("connect-c", 7)
	// a2 has the key of a1, so it follows it again. The first batch is full by its count, and the next by its size.
	wantText(t, "the requests", server.bodies(), "<a1 b1 x1 a2> <a1 a2> <c1 d-is-longer-than-the-rest> <e-is-long-too>")
	letter := s.Consume("dead", 1)[0]
	wantText(t, "the dead letter", string(letter.Value), "x1")
	wantEnding(t, reasonOf(letter), "POST got a reason, and may repeat: true")

	s.Values("in", "x2")
	wantEnding(t, reasonOf(s.Consume("dead", 2)[1]), "may repeat: false")
}

func sinkStopsAtAFatalJudgement(t *testing.T, s *site) {
	server := startAPI(t, statusOfEach(func(string) int { return http.StatusForbidden }))
	s.Values("in", "a1")
	wantError(t, s.run(sdkSink("test.Bulk", server.URL, withDeadLetters...)).wait(), "POST got a reason")
	wantText(t, "the offset", fmt.Sprint(s.Committed("connect-c")), "0")
}

func sourcePagesAndResumes(t *testing.T, s *site) {
	answer := pages(map[string]string{"": `{"items":["a",5,"b"],"next":"2"}`, "2-gone": `{"items":["c"]}`})
	server := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		w.Header().Set("ETag", "v\xff") // A header need not be UTF-8, and a guest's strings must be.
		if call.target == "/?page=2" {
			w.WriteHeader(http.StatusGone)
			fmt.Fprint(w, "gone")
			return
		}
		answer(w, call)
	})
	p := s.run(sdkSource(server.URL, withDeadLetters...))
	var got []string
	for _, r := range s.Consume("in", 3) {
		got = append(got, fmt.Sprintf("%s=%s %s=%s %d", r.Key, r.Value, r.Headers[0].Key, r.Headers[0].Value, r.Timestamp.UnixMilli()))
	}
	wantText(t, "the records", strings.Join(got, ", "), "key-a=a tag=v\uFFFD 1234, key-b=b tag=v\uFFFD 1234, key-c=c tag=v\uFFFD 1234")
	letter := s.Consume("dead", 1)[0]
	wantText(t, "the dead letter", string(letter.Value)+": "+reasonOf(letter), "5: the item is no string")
	if err := p.stop(); err != nil {
		t.Fatal(err)
	}

	// The last page has no offset of its own, so its entry's counts.
	again := startAPI(t, pages(nil))
	s.run(sdkSource(again.URL))
	first := again.await(1)[0]
	wantText(t, "the first request after a restart", first.method+" "+first.target, "GET /?page=after-c")
}

func sourceRetriesOrFails(t *testing.T, s *site) {
	bodies := []string{`{"error":"busy"}`, `{"items":["a"]}`, `{"error":"the account is closed"}`}
	var requests atomic.Int32
	server := startAPI(t, func(w http.ResponseWriter, _ apiCall) {
		fmt.Fprint(w, bodies[min(int(requests.Add(1)), len(bodies))-1])
	})
	wantError(t, s.run(sdkSource(server.URL)).wait(), "the account is closed")
	wantText(t, "the records", valuesOf(s.Consume("in", 1)), "a")
}

func lookupReadsATopic(t *testing.T, s *site) {
	const typed = `{"schema":{"type":"struct","fields":[{"type":"%s","optional":false,"field":"%s"}],"optional":true},"payload":{"%[2]s":%s}}`
	small, large := fmt.Sprintf(typed, "int8", "n", "1"), fmt.Sprintf(typed, "string", "text", `"`+strings.Repeat("x", 5000)+`"`)
	s.row(0, "small", small)
	s.row(1, "large", large)
	s.row(0, "bad", "not JSON")
	for _, key := range []string{"small", "large", "bad", "small"} {
		s.Values("in", fmt.Sprintf(typed, "string", "k", `"`+key+`"`))
	}
	s.run(sdkCopier("test.Replace", append(withDeadLetters, "lookups.l.topic=table", "value.converter=JsonConverter", "value.converter.schemas.enable=true")...))
	wantText(t, "the results, with their schemas", valuesOf(s.Consume("out", 3)), strings.Join([]string{small, large, small}, " "))
	if reason := reasonOf(s.Consume("dead", 1)[0]); !strings.Contains(reason, "the value at table[0]@1 cannot be read") {
		t.Error(reason)
	}
}

// startDirectory returns the setting for a lookup that finds each key in upper case. It lacks "none", and refuses "bad".
func startDirectory(t *testing.T) (setting string) {
	server := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		switch key := call.target[1:]; key {
		case "none":
			w.WriteHeader(http.StatusNotFound)
		case "bad":
			w.WriteHeader(http.StatusBadRequest)
		default:
			fmt.Fprintf(w, "%q", strings.ToUpper(key))
		}
	})
	return "lookups.l.url=" + server.URL + "/{key}"
}

func lookupCallsAnAPI(t *testing.T, s *site) {
	s.Values("in", `{"k":"a"}`, `{}`, `{"k":"bad"}`, `{"k":"none"}`, `{"k":7}`)
	s.run(sdkCopier("test.Replace", append(withDeadLetters, startDirectory(t))...))
	wantText(t, "the results", valuesOf(s.Consume("out", 4)), `"A"   "7"`)
	letter := s.Consume("dead", 1)[0]
	wantText(t, "the dead letter", string(letter.Value), `{"k":"bad"}`)
	if !strings.Contains(reasonOf(letter), "HTTP 400") {
		t.Error(reasonOf(letter))
	}
}

// keysAndValues lists records that test.Number has numbered.
func keysAndValues(records []*kgo.Record) string {
	var all []string
	for _, r := range records {
		all = append(all, fmt.Sprintf("%s=%s", r.Key, r.Value))
	}
	return strings.Join(all, " ")
}

func ignoredWaitIsSafe(t *testing.T, s *site) {
	s.Values("in", `{"k":"a"}`, `{}`, `{"k":"b","else":"drop"}`, `{"k":"c","else":"fail"}`)
	s.run(sdkCopier("test.Careless", startDirectory(t), "transforms=t,n", "transforms.n.type=test.Number"))
	wantText(t, "the results", keysAndValues(s.Consume("out", 8)), `1={"k":"a","v":"A"} 2={"k":"a","v":"A"} 3={"v":null} 4={"v":null} `+
		`5={"k":"b","else":"drop","v":"B"} 6={"k":"b","else":"drop","v":"B"} 7={"k":"c","else":"fail","v":"C"} 8={"k":"c","else":"fail","v":"C"}`)
}

func ignoredWaitInAPredicateIsSafe(t *testing.T, s *site) {
	s.Values("in", `{"k":"a"}`, `{"k":"none"}`, `{"k":"b"}`)
	s.run(sdkCopier("test.Number", startDirectory(t), "predicates=p", "predicates.p.type=test.Known", "transforms.t.predicate=p", "transforms.t.negate=true"))
	wantText(t, "the results", keysAndValues(s.Consume("out", 3)), `={"k":"a"} 1={"k":"none"} ={"k":"b"}`)
}
