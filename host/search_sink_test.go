package host_test

import (
	"fmt"
	"net/http"
	"testing"
)

func searchSink(t testing.TB, url string, settings ...string) map[string]string {
	return with(httpExample(t, "search-sink.properties", "topics=in", "connection.url="+url), settings...)
}

func TestTheSearchSinkTakesConfluentsConfig(t *testing.T) {
	s := moduleSite(t, 1)
	s.wantValid(searchSink(t, "http://127.0.0.1:1,http://127.0.0.1:2", "connection.username=me", "connection.password=secret", "type.name=_doc",
		"batch.size=2000", "bulk.size.bytes=-1", "max.in.flight.requests=5", "max.buffered.records=20000", "linger.ms=1", "flush.timeout.ms=180000",
		"flush.synchronously=true", "max.retries=5", "retry.backoff.ms=100", "connection.compression=false", "max.connection.idle.time.ms=60000",
		"connection.timeout.ms=1000", "read.timeout.ms=3000", "key.ignore=false", "schema.ignore=true", "compact.map.entries=true", "topic.key.ignore=",
		"topic.schema.ignore=", "drop.invalid.message=false", "behavior.on.malformed.documents=warn", "write.method=insert", "external.version.header=",
		"elastic.security.protocol=PLAINTEXT", "log.sensitive.data=false", "data.stream.type=NONE", "data.stream.dataset=", "kerberos.user.principal="))
}

// These are the answers that a real server without a login and without load does not give.
func TestTheSearchSinkRetriesAnItemAndStopsAtAMissingRight(t *testing.T) {
	s := moduleSite(t, 1)
	answers := make(chan string, 3)
	answers <- `{"index":{"status":201}},{"index":{"status":429,"error":{"type":"rejected_execution_exception"}}},{"delete":{"status":503}}`
	answers <- `{"index":{"status":201}},{"delete":{"status":404}}`
	answers <- `{"index":{"status":403,"error":{"type":"security_exception"}}}`
	api := startAPI(t, func(w http.ResponseWriter, _ apiCall) { fmt.Fprint(w, `{"items":[`+<-answers+`]}`) })
	s.Produce(keyed("a", `{}`), keyed("b", `{"n":1}`), keyed("c", ""))
	p := s.run(searchSink(t, api.URL, append(withDeadLetters, "max.in.flight.requests=1")...))
	s.AwaitCommitted("connect-c", 3)
	wantText(t, "the second request", api.seen()[1].body, `{"index":{"_index":"in","_id":"b","version":1,"version_type":"external_gte"}}
{"n":1}
{"delete":{"_index":"in","_id":"c","version":2,"version_type":"external_gte"}}
`)

	s.Produce(keyed("d", `{}`))
	wantError(t, p.wait(), "security_exception", "give the login the rights")
	wantText(t, "the offset", fmt.Sprint(s.Committed("connect-c")), "3")
}

func TestTheSearchSinkTakesNoOtherServersSuccessForItsOwn(t *testing.T) {
	s := moduleSite(t, 1)
	api := startAPI(t, func(w http.ResponseWriter, _ apiCall) { fmt.Fprint(w, `{"ok":true}`) })
	s.Produce(keyed("a", `{}`))
	wantError(t, s.run(searchSink(t, api.URL, withDeadLetters...)).wait(), "does not have a status for each")
	wantText(t, "the offset", fmt.Sprint(s.Committed("connect-c")), "0")
}
