package host_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func httpSink(url string, settings ...string) map[string]string {
	return with(with(nil, "name=c", "connector.class=HttpSink", "topics=in", "http.url="+url), settings...)
}

func TestTheHTTPSinksExample(t *testing.T) {
	s := moduleSite(t, 1)
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		if call.method == http.MethodDelete {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	config := httpExample(t, "sink.properties", "topics=in")
	config["http.url"] = strings.Replace(config["http.url"], "http://localhost:8080", api.URL, 1)
	s.Produce(keyed("A/1", `{"amount": 40}`), keyed("A/1", ""))
	s.run(config)
	s.AwaitCommitted("connect-c", 2)

	var got []string
	for _, call := range api.seen() {
		got = append(got, fmt.Sprint(call.method, " ", call.target, " ", call.header["Idempotency-Key"], call.header["Content-Type"], call.body))
	}
	wantText(t, "the requests", strings.Join(got, "\n"), `PUT /orders/A%2F1 [in+0+0] [application/json]{"amount":40}`+"\nDELETE /orders/A%2F1 [in+0+1] []")
}

func TestTheHTTPSinkTakesAivensConfig(t *testing.T) {
	s := moduleSite(t, 1)
	api := startAPI(t, nil)
	config := httpSink(api.URL, "connector.class=io.aiven.kafka.connect.http.HttpSinkConnector", "value.converter=JsonConverter", "value.converter.schemas.enable=true",
		"http.authorization.type=static", "http.headers.authorization=Bearer abc", "http.headers.content.type=text/plain", "http.headers.additional=A:b", "http.timeout=30",
		"batching.enabled=true", "batch.max.size=10", "batch.prefix=[ ", "batch.separator=,\n", "batch.suffix= ]",
		"max.retries=1", "retry.backoff.ms=3000", "kafka.retry.backoff.ms=100", "decimal.format=BASE64")
	s.wantValid(config)
	const price = `{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}`
	s.Values("in", `{"schema":{"type":"struct","fields":[`+price+`]},"payload":{"price":12.34}}`, `{"schema":{"type":"string"},"payload":"as \"it\" is"}`)
	s.run(config)
	s.AwaitCommitted("connect-c", 2)
	wantText(t, "the requests", api.bodies(), `[ {"price":"BNI="},`+"\n"+`as "it" is ]`)
}

func TestTheHTTPSinksBatchesMeetEachKindOfStatus(t *testing.T) {
	s := moduleSite(t, 1)
	var mu sync.Mutex
	outages := []int{http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway}
	taken := ""
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case len(outages) > 0:
			w.WriteHeader(outages[0])
			outages = outages[1:]
		case strings.Contains(call.body, "missing"):
			w.WriteHeader(http.StatusNotFound)
		case strings.Contains(call.body, "forbidden"):
			w.WriteHeader(http.StatusForbidden)
		default:
			taken += call.body
		}
	})
	s.Values("in", "a", "b", "missing", "c", "d")
	// With deletions, the plugin judges each response.
	p := s.run(httpSink(api.URL+"/${topic}", append(withDeadLetters, "value.converter=StringConverter", "batching.enabled=true", "behavior.on.null.values=delete")...))
	s.AwaitCommitted("connect-c", 5)
	wantText(t, "the first request", api.seen()[0].body, "a\nb\nmissing\nc\nd\n")

	s.Values("in", "forbidden")
	wantError(t, p.wait(), "HTTP 403")
	mu.Lock()
	defer mu.Unlock()
	wantText(t, "what the server has taken", taken, "a\nb\nc\nd\n")
	wantText(t, "the dead letters and the offset", fmt.Sprint(valuesOf(s.Consume("dead", 1)), s.Committed("connect-c")), "missing5")
}

func TestTheHTTPSinkPassesOnCloudEvents(t *testing.T) {
	s := moduleSite(t, 1)
	api := startAPI(t, nil)
	config := httpSink(api.URL+"?tenant=${header.tenant?}", "value.converter=ByteArrayConverter", "http.headers.cloudevents=true")
	if problems := fmt.Sprint(s.newWorker().Validate(t.Context(), config)); !strings.Contains(problems, "set header.converter=StringConverter") {
		t.Errorf("with the default header converter: %s", problems)
	}
	header := func(name, value string) kgo.RecordHeader { return kgo.RecordHeader{Key: name, Value: []byte(value)} }
	s.Produce(keyed("k", "<a/>", header("ce_specversion", "1.0"), header("ce_id", "007"), header("content-type", "text/xml"), header("private", "x")))
	s.run(with(config, "header.converter=StringConverter"))

	call := api.await(1)[0]
	got := fmt.Sprint(call.target, call.header["Ce-Specversion"], call.header["Ce-Id"], call.header["Content-Type"], call.header["Private"], call.body)
	wantText(t, "the request", got, "/[1.0] [007] [text/xml] []<a/>")
}
