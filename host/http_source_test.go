package host_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

func httpSource(url string, settings ...string) map[string]string {
	return with(with(nil, "name=c", "connector.class=HttpSource", "kafka.topic=in", "http.request.url="+url, "http.timer.interval.millis=10",
		"http.response.record.offset.pointer=key=/id, timestamp=/at"), settings...)
}

func (a *webAPI) awaitTarget(target string) {
	a.t.Helper()
	kafkatest.Eventually(a.t, "the API is asked for "+target, func() bool {
		calls := a.seen()
		if len(calls) == 0 {
			return false
		}
		last, _ := url.QueryUnescape(calls[len(calls)-1].target)
		return last == target
	})
}

func (s *site) keysOf(n int) string {
	var keys []string
	for _, r := range s.Consume("in", n) {
		keys = append(keys, string(r.Key))
	}
	return strings.Join(keys, " ")
}

func TestTheHTTPSourcesExampleResumesInTheMiddleOfItsPages(t *testing.T) {
	s := moduleSite(t, 1)
	ticket := func(id string, day int) string {
		return fmt.Sprintf(`{"id":%q,"updated":"2024-01-0%dT00:00:00Z"}`, id, day)
	}
	var isSecondPageUp, hasNews atomic.Bool
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		switch {
		case strings.HasSuffix(call.target, "cursor=2") && !isSecondPageUp.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case strings.HasSuffix(call.target, "cursor=2"):
			fmt.Fprintf(w, `{"tickets":[%s,%s]}`, ticket("b", 3), ticket("a", 2))
		case hasNews.Load():
			fmt.Fprintf(w, `{"tickets":[%s,%s]}`, ticket("d", 5), ticket("e", 5))
		default:
			fmt.Fprintf(w, `{"tickets":[%s,%s],"next":2}`, ticket("d", 5), ticket("c", 4))
		}
	})
	config := httpExample(t, "source.properties", "kafka.topic=in", "http.request.url="+api.URL, "http.timer.interval.millis=10")
	p := s.run(config)
	api.awaitTarget("/?since=2024-01-01T00:00:00Z&cursor=2")
	wantText(t, "the first record", string(s.Consume("in", 2)[0].Value), ticket("c", 4))
	if err := p.stop(); err != nil {
		t.Fatal(err)
	}

	isSecondPageUp.Store(true)
	hasNews.Store(true)
	s.run(config)
	api.awaitTarget("/?since=2024-01-05T00:00:00Z")
	wantText(t, "the keys", s.keysOf(5), "c d a b e")
}

func TestTheHTTPSourceTakesCastormsConfig(t *testing.T) {
	s := moduleSite(t, 1)
	api := startAPI(t, func(w http.ResponseWriter, _ apiCall) {
		fmt.Fprint(w, `{"hits": {"hits": [{"_id": "a", "_source": {"price": 1.50}, "sort": [1589500806008]}]}}`)
	})
	config := httpSource(api.URL+"/index/_search", "connector.class=com.github.castorm.kafka.connect.http.HttpSourceConnector", "tasks.max=1",
		"key.converter=JsonConverter", "key.converter.schemas.enable=false",
		"http.offset.initial=timestamp=2020-01-01T00:00:00Z", "http.request.method=POST", "http.request.headers=Content-Type: application/json",
		`http.request.params=q=updated>="${offset.timestamp?datetime.iso?string['yyyy/MM/dd HH:mm']}" ORDER BY updated&max=100`,
		`http.request.body={"search_after": [${offset.timestamp?datetime.iso?long}]}`,
		"http.auth.type=Basic", "http.auth.user=me", "http.auth.password=secret",
		"http.client.connection.timeout.millis=2000", "http.client.read.timeout.millis=2000", "http.client.connection.ttl.millis=300000",
		"http.timer=com.github.castorm.kafka.connect.timer.AdaptableIntervalTimer", "http.timer.catchup.interval.millis=1000",
		"http.response.list.pointer=/hits/hits", "http.response.record.pointer=/_source", "http.response.record.offset.pointer=key=/_id, timestamp=/sort/0",
		"http.response.record.timestamp.parser.zone=Europe/Paris")
	s.wantValid(config)
	s.run(config)

	api.awaitTarget(`/index/_search?q=updated>="2020/05/15 00:00" ORDER BY updated&max=100`)
	calls := api.seen()
	wantText(t, "the requests", fmt.Sprint(calls[0].method, calls[0].body, calls[1].body), `POST{"search_after": [1577836800000]}{"search_after": [1589500806008]}`)
	r := s.Consume("in", 1)[0]
	wantText(t, "the record", fmt.Sprintf("%s %s %d", r.Key, r.Value, r.Timestamp.UnixMilli()),
		`{"key":"a"} {"value":"{\"price\":1.50}","key":"a","timestamp":1589500806008} 1589500806008`)
}

func TestTheHTTPSourceFollowsLinksAndRefusesSingleItems(t *testing.T) {
	s := moduleSite(t, 1)
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		if call.target == "/items" {
			w.Header().Set("Link", `</items?page=2>; rel="next"`)
			fmt.Fprint(w, `[{"id":"a","at":1},{"id":"b"}]`)
		} else {
			fmt.Fprint(w, `[{"id":"c","at":2}]`)
		}
	})
	p := s.run(httpSource(api.URL+"/items", append(withDeadLetters, "key.converter=JsonConverter", "key.converter.schemas.enable=false")...))
	api.await(6)
	if err := p.stop(); err != nil {
		t.Fatal(err)
	}
	// These two show that nothing has come a second time.
	s.Produce(keyed("end", "1"))
	s.Values("dead", "end")
	wantText(t, "the keys", s.keysOf(3), `{"key":"a"} {"key":"c"} end`)
	wantText(t, "the dead letters", valuesOf(s.Consume("dead", 2)), `{"id":"b"} end`)
}

func TestTheHTTPSourceStopsAtAPointerThatMatchesNothing(t *testing.T) {
	s := moduleSite(t, 1)
	api := startAPI(t, func(w http.ResponseWriter, _ apiCall) { fmt.Fprint(w, `{"data":[{"id":"a","at":1}]}`) })
	err := s.run(httpSource(api.URL, append(withDeadLetters, "http.response.list.pointer=/items")...)).wait()
	wantError(t, err, "the pointer /items of http.response.list.pointer matches nothing")
}
