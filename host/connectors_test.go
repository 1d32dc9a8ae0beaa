package host_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// relayBuild returns testdata/guests/relay. Each of vars is name=value.
func relayBuild(t testing.TB, vars ...string) []byte {
	return guesttest.Build(t, "testdata/guests/relay", vars...)
}

// An apiCall is a request that a webAPI has had.
type apiCall struct {
	method, target, body string
	header               http.Header
}

// A webAPI is an HTTP server that keeps its requests.
type webAPI struct {
	*httptest.Server
	t     testing.TB
	mu    sync.Mutex
	calls []apiCall
}

func startAPI(t testing.TB, answer func(http.ResponseWriter, apiCall)) *webAPI {
	a := &webAPI{t: t}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		call := apiCall{r.Method, r.RequestURI, string(body), r.Header}
		a.mu.Lock()
		a.calls = append(a.calls, call)
		a.mu.Unlock()
		if answer != nil {
			answer(w, call)
		}
	}))
	t.Cleanup(a.Close)
	return a
}

func (a *webAPI) seen() []apiCall {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

func (a *webAPI) await(n int) []apiCall {
	a.t.Helper()
	kafkatest.Eventually(a.t, fmt.Sprintf("the API has had %d requests", n), func() bool { return len(a.seen()) >= n })
	return a.seen()
}

func (a *webAPI) bodies() string {
	var all []string
	for _, call := range a.seen() {
		all = append(all, call.body)
	}
	return strings.Join(all, " ")
}

func relaySite(t *testing.T) *site {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	guesttest.Install(t, s.plugins+"/relay.wasm", relayBuild(t))
	return s
}

func relaySink(url string, settings ...string) map[string]string {
	return with(with(nil, "name=c", "connector.class=RelaySink", "topics=in", "key.converter=StringConverter", "http.url="+url), settings...)
}

func relaySource(url string, settings ...string) map[string]string {
	return with(with(nil, "name=c", "connector.class=test.RelaySource", "topic=in", "value.converter=StringConverter", "http.url="+url), settings...)
}

var withDeadLetters = []string{
	"errors.tolerance=all", "errors.deadletterqueue.topic.name=dead", "errors.deadletterqueue.topic.replication.factor=1",
	"errors.deadletterqueue.context.headers.enable=true",
}

func reasonOf(letter *kgo.Record) string {
	i := slices.IndexFunc(letter.Headers, func(h kgo.RecordHeader) bool { return h.Key == "__connect.errors.exception.message" })
	return string(letter.Headers[i].Value)
}

func valuesOf(records []*kgo.Record) string {
	var all []string
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	return strings.Join(all, " ")
}

func wantText(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

// judgeEach answers a batch of objects with the outcome that decide gives the field n of each.
func judgeEach(decide func(n int) string) func(http.ResponseWriter, apiCall) {
	return func(w http.ResponseWriter, call apiCall) {
		var records []struct{ N int }
		_ = json.Unmarshal([]byte(call.body), &records)
		var outcomes []string
		for _, r := range records {
			outcomes = append(outcomes, decide(r.N))
		}
		_ = json.NewEncoder(w).Encode(outcomes)
	}
}

func TestAModuleIsASink(t *testing.T) {
	s := relaySite(t)
	api := startAPI(t, nil)
	s.Values("in", `{"id":"a/b c?","header":"X-Id"}`)
	s.run(relaySink(api.URL+"/items/${id}?key=url-secret", "http.auth.token=token-secret", "http.headers.additional=X-Key: header-secret, X-Item: ${id}"))
	call := api.await(1)[0]
	s.AwaitCommitted("connect-c", 1)

	got := fmt.Sprint(call.method, " ", call.target, " ", call.body, call.header["Authorization"], call.header["X-Key"], call.header["X-Item"], call.header["X-Id"], call.header["Content-Type"])
	wantText(t, "the request", got, `POST /items/a%2Fb%20c%3F?key=url-secret&v=1 {"id":"a/b c?","header":"X-Id"}[Bearer token-secret] [header-secret] [a/b c?] [in+0+0] [application/json]`)
	s.awaitLog("settings:")
	if strings.Contains(s.log.String(), "-secret") {
		t.Error("the plugin has been given a secret")
	}
}

func TestWhatAStatusMeansToASink(t *testing.T) {
	for status, want := range map[int]string{408: "retried", 429: "retried", 500: "retried", 503: "retried", 400: "dead", 404: "dead", 422: "dead", 401: "fatal", 403: "fatal", 304: "fatal"} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			s := relaySite(t)
			var once sync.Once
			api := startAPI(t, func(w http.ResponseWriter, _ apiCall) { once.Do(func() { w.WriteHeader(status) }) })
			s.Values("in", `{"n":1}`, `{"n":2}`)
			p := s.run(relaySink(api.URL, withDeadLetters...))
			switch want {
			case "retried":
				s.AwaitCommitted("connect-c", 2)
				wantText(t, "the requests", api.bodies(), `{"n":1} {"n":1} {"n":2}`)
			case "dead":
				s.AwaitCommitted("connect-c", 2)
				wantText(t, "the requests", api.bodies(), `{"n":1} {"n":2}`)
				wantText(t, "the dead letters", valuesOf(s.Consume("dead", 1)), `{"n":1}`)
			default:
				wantError(t, p.wait(), fmt.Sprint("HTTP ", status))
				wantText(t, "the requests and the offset", fmt.Sprint(api.bodies(), s.Committed("connect-c")), `{"n":1}0`)
			}
		})
	}
}

func TestARefusedBatchIsHalvedUntilItsRecordIsAlone(t *testing.T) {
	s := relaySite(t)
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		if strings.Contains(call.body, "3") {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	s.Values("in", `{"n":1}`, `{"n":2}`, `{"n":3}`, `{"n":4}`, `{"n":5}`)
	s.run(relaySink(api.URL, append(withDeadLetters, "relay.batch=4")...))
	s.AwaitCommitted("connect-c", 5)
	wantText(t, "the requests", strings.NewReplacer(`{"n":`, "", "}", "").Replace(api.bodies()), "[1,2,3,4] [1,2] [3,4] [3] [4] [5]")
	wantText(t, "the dead letters", valuesOf(s.Consume("dead", 1)), `{"n":3}`)
}

func TestOnlyTheOpenRecordsOfABatchAreSentAgain(t *testing.T) {
	s := relaySite(t)
	hasFailed := false
	api := startAPI(t, judgeEach(func(n int) string {
		switch {
		case n == 2 && !hasFailed:
			hasFailed = true
			return "temporary"
		case n == 3:
			return "refused"
		}
		return "done"
	}))
	var records []*kgo.Record
	for i, key := range []string{"a", "a", "b", "a", "c"} {
		records = append(records, &kgo.Record{Topic: "in", Key: []byte(key), Value: fmt.Appendf(nil, `{"n":%d}`, i+1)})
	}
	s.Produce(records...)
	s.run(relaySink(api.URL, append(withDeadLetters, "relay.batch=10", "relay.judge=true")...))
	s.AwaitCommitted("connect-c", 5)
	// The fourth has the key of the second, so it follows it again.
	wantText(t, "the requests", strings.NewReplacer(`{"n":`, "", "}", "").Replace(api.bodies()), "[1,2,3,4,5] [2,4]")
	letter := s.Consume("dead", 1)[0]
	wantText(t, "the dead letter", string(letter.Value), `{"n":3}`)
	if !strings.HasSuffix(reasonOf(letter), "it is refused, and may repeat: true") {
		t.Error(reasonOf(letter))
	}

	s.Values("in", `{"n":3}`)
	if reason := reasonOf(s.Consume("dead", 2)[1]); !strings.HasSuffix(reason, "may repeat: false") {
		t.Errorf("for a record that is newer than the task: %s", reason)
	}
}

func TestRequestsRunInParallelAndKeepTheOrderOfEachKey(t *testing.T) {
	s := relaySite(t)
	var mu sync.Mutex
	open, last := map[string]bool{}, map[string]int{}
	overlap := make(chan struct{})
	noteOverlap := sync.OnceFunc(func() { close(overlap) })
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		var r struct {
			K string
			N int
		}
		_ = json.Unmarshal([]byte(call.body), &r)
		mu.Lock()
		if open[r.K] || r.N < last[r.K] {
			t.Errorf("%s overlaps or overtakes another request of its key", call.body)
		}
		open[r.K] = true
		isFirstTry := last[r.K] != r.N
		last[r.K] = r.N
		if len(open) > 1 {
			noteOverlap()
		}
		mu.Unlock()
		select {
		case <-overlap:
		case <-t.Context().Done():
		}
		if isFirstTry && r.N%50 == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		mu.Lock()
		delete(open, r.K)
		mu.Unlock()
	})
	var records []*kgo.Record
	for n := 1; n <= 200; n++ {
		records = append(records, &kgo.Record{Topic: "in", Key: fmt.Append(nil, n%40), Value: fmt.Appendf(nil, `{"k":"%d","n":%d}`, n%40, n)})
	}
	s.Produce(records...)
	s.run(relaySink(api.URL, "max.in.flight.requests=8"))
	s.AwaitCommitted("connect-c", 200)
	wantText(t, "the number of requests", fmt.Sprint(len(api.seen())), "204")
}

func TestARequestThatCannotBeSentIsItsRecordsError(t *testing.T) {
	s := relaySite(t)
	api := startAPI(t, nil)
	cases := [][2]string{
		{`{"id":"a","header":"authorization"}`, "cannot set the header Authorization"},
		{`{"id":"a","header":"Host"}`, "cannot set the header Host"},
		{`{"id":"a","link":"//localhost:1/x"}`, "which is not the origin in http.url"},
		{`{"id":".."}`, "${id} in the path of http.url is missing, empty or only dots"},
		{`{}`, "${id} in the path of http.url is missing"},
		{`{"id":7}`, "has given int64 for ${id}"},
	}
	for _, c := range cases {
		s.Values("in", c[0])
	}
	s.run(relaySink(api.URL+"/${id}", withDeadLetters...))
	for i, letter := range s.Consume("dead", len(cases)) {
		if !strings.Contains(reasonOf(letter), cases[i][1]) {
			t.Errorf("%s: %s", cases[i][0], reasonOf(letter))
		}
	}
	wantText(t, "the requests", api.bodies(), "")
}

func TestARecordNeverPassesForARequest(t *testing.T) {
	s := relaySite(t)
	lines := s.try(s.newWorker(), relaySink("http://127.0.0.1:1", "connector.class=test.NoRequest"), false, `{"method":"DELETE","path":["all"]}`)
	wantText(t, "the result", lines[0], `{"offset":0,"error":"the sink has made no request of it","stage":"TASK_PUT"}`)
}

func TestABadResponseOrJudgementFailsTheTaskAndLosesNothing(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"malformed":   {"<html>", "the body is malformed"},
		"huge":        {strings.Repeat(" ", 5000) + `["done"]`, "raise http.response.max.bytes"},
		"fatal":       {`["fatal"]`, "which the plugin judges as fatal"},
		"no outcome":  {`["fine"]`, `there is no outcome "fine"`},
		"crash":       {`["done","done"]`, "as it judged a response: it crashed"},
		"never ends":  {`["hang"]`, "ran past its deadline"},
		"wrong shape": {`{}`, "Items cannot read map"},
	} {
		t.Run(name, func(t *testing.T) {
			s := relaySite(t)
			s.worker["plugin.call.timeout.ms"] = "3000"
			api := startAPI(t, func(w http.ResponseWriter, _ apiCall) { fmt.Fprint(w, c.body) })
			s.Values("in", `{"n":1}`)
			wantError(t, s.run(relaySink(api.URL, append(withDeadLetters, "relay.judge=true", "http.response.max.bytes=4096")...)).wait(), c.want)
			wantText(t, "the offset", fmt.Sprint(s.Committed("connect-c")), "0")
		})
	}
}

func TestAServersErrorPassesNoSecretToThePlugin(t *testing.T) {
	s := relaySite(t)
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		w.Header().Set("Set-Cookie", "session=cookie-secret")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, "refused: ", call.target, call.header)
	})
	s.Values("in", `{}`)
	err := s.run(relaySink(api.URL+"?key=url-secret", "relay.judge=true", "http.auth.token=token-secret", "http.headers.additional=X-Key: header-secret")).wait()
	wantError(t, err, "check the login (http.auth.token)")
	s.awaitLog("refused: /?key=[hidden]")
	if strings.Contains(s.log.String()+err.Error(), "-secret") {
		t.Error("a secret is in the log")
	}
}

func TestAConnectorsPluginCannotAskForASecret(t *testing.T) {
	for setting, want := range map[string]string{"connection.password": "belong to Ferrule or to the connector", "api.key": "never gets a secret"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			guesttest.Install(t, s.plugins+"/relay.wasm", relayBuild(t, "declares="+setting))
			if problems := fmt.Sprint(s.newWorker().Validate(t.Context(), relaySink("http://127.0.0.1:1"))); !strings.Contains(problems, want) {
				t.Error(problems)
			}
		})
	}
}

func TestAModulesConfigIsValidated(t *testing.T) {
	s := relaySite(t)
	w := s.newWorker()
	for want, config := range map[string]map[string]string{
		"did you mean relay.batch":       relaySink("http://127.0.0.1:1", "relay.bach=1"),
		"must be a whole number":         relaySink("http://127.0.0.1:1", "relay.batch=many"),
		"http.url: is required":          relaySink(""),
		"test.RelaySink, test.RelaySour": relaySink("http://127.0.0.1:1", "connector.class=Other"),
		`in the version "9"`:             relaySink("http://127.0.0.1:1", "connector.plugin.version=9"),
		"fills in no variables":          relaySource("http://127.0.0.1:1/${offset.page}"),
	} {
		if problems := fmt.Sprint(w.Validate(t.Context(), config)); !strings.Contains(problems, want) {
			t.Errorf("got %s, want %s", problems, want)
		}
	}
}

func TestTryPrintsRequests(t *testing.T) {
	s := relaySite(t)
	w := s.newWorker()
	lines := s.try(w, relaySink("http://127.0.0.1:1/${id}?key=url-secret", "relay.batch=2", "http.auth.user=me"), false, `{"id":"a"}`)
	wantText(t, "a sink's", lines[0], `{"http":{"method":"POST","url":"http://127.0.0.1:1/a?key=[hidden]&v=1",`+
		`"headers":{"Authorization":"[hidden]","Content-Type":"application/json"},"body":"[{\"id\":\"a\"}]"},"offset":0}`)

	lines = s.try(w, relaySource("http://127.0.0.1:1"), false, `{"items":["a"],"next":"2"}`, `{"items":[]}`)
	if len(lines) != 3 || !strings.Contains(lines[0], `/?page="`) || !strings.Contains(lines[1], `"payload":"a"`) || !strings.Contains(lines[2], `/?page=2"`) {
		t.Errorf("a source's: %s", lines)
	}
}

// pages answers each request with the page that it asks for, or with no items.
func pages(byNumber map[string]string) func(http.ResponseWriter, apiCall) {
	return func(w http.ResponseWriter, call apiCall) {
		if page := byNumber[strings.TrimPrefix(call.target, "/?page=")]; page != "" {
			fmt.Fprint(w, page)
		} else {
			fmt.Fprint(w, `{"items":[]}`)
		}
	}
}

func TestAModuleIsASourceThatResumesFromItsOffset(t *testing.T) {
	s := relaySite(t)
	api := startAPI(t, pages(map[string]string{"": `{"items":["a",5,"b"],"next":"2"}`, "2": `{"items":["c"],"next":"3"}`, "3": `{"items":[],"next":"4"}`}))
	p := s.run(relaySource(api.URL, withDeadLetters...))
	api.await(4)
	wantText(t, "the records", valuesOf(s.Consume("in", 3)), "a b c")
	letter := s.Consume("dead", 1)[0]
	wantText(t, "the dead letter", string(letter.Value)+": "+reasonOf(letter), "5: the item is no string")
	if err := p.stop(); err != nil {
		t.Fatal(err)
	}

	again := startAPI(t, pages(nil))
	s.run(relaySource(again.URL))
	wantText(t, "the first request after a restart", again.await(1)[0].target, "/?page=4")
}

func TestASourceWaitsOutWhatIsTemporaryAndStopsAtTheRest(t *testing.T) {
	s := relaySite(t)
	answers := make(chan func(http.ResponseWriter), 5)
	answers <- func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) }
	answers <- func(w http.ResponseWriter) { fmt.Fprint(w, `{"error":"busy"}`) }
	answers <- func(w http.ResponseWriter) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, `{"items":["cut"],"next":"9"}`)
	}
	answers <- func(w http.ResponseWriter) { fmt.Fprint(w, `{"items":["a"],"next":"2"}`) }
	answers <- func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) }
	api := startAPI(t, func(w http.ResponseWriter, _ apiCall) { (<-answers)(w) })
	wantError(t, s.run(relaySource(api.URL)).wait(), "HTTP 404")
	wantText(t, "the records", valuesOf(s.Consume("in", 1)), "a")
	wantText(t, "the last request", api.seen()[4].target, "/?page=2")
}
