//go:build real

package host_test

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// A searchSite is a site whose topic "in" goes to an index of its own.
type searchSite struct {
	*site
	t      *testing.T
	server *peer.SearchServer
	index  string
}

func TestRealSearchSink(t *testing.T) {
	server := peer.OpenSearch(t)
	for name, test := range map[string]func(*searchSite){
		"keys":             (*searchSite).testKeysAndDeletions,
		"offsets":          (*searchSite).testIDsOfOffsets,
		"upserts":          (*searchSite).testUpserts,
		"repeats":          (*searchSite).testARepeatUndoesNothing,
		"moved-key":        (*searchSite).testAKeyThatHasMoved,
		"moved-in-backlog": (*searchSite).testAKeyThatHasMovedInABacklog,
		"version-header":   (*searchSite).testVersionsInAHeader,
		"new-topic":        (*searchSite).testATopicThatIsCreatedAgain,
		"several-results":  (*searchSite).testSeveralResultsOfOneRecord,
		"dead-letters":     (*searchSite).testMalformedDocumentsReachTheDLQ,
		"skipped":          (*searchSite).testMalformedDocumentsAreSkipped,
		"blocked":          (*searchSite).testABlockedOrClosedIndex,
		"schemas":          (*searchSite).testAValueWithASchema,
		"stream":           (*searchSite).testADataStream,
		"faults-of-set-up": (*searchSite).testFaultsOfTheSetUp,
	} {
		t.Run(name, func(t *testing.T) {
			test(&searchSite{site: moduleSite(t, 2), t: t, server: server, index: name})
		})
	}
}

func (s *searchSite) config(settings ...string) map[string]string {
	return with(searchSink(s.t, "http://"+s.server.Addr, "topic.index.map=in:"+s.index), settings...)
}

// wantDocuments takes each document as its id, a space and its JSON, in the order of the ids.
func (s *searchSite) wantDocuments(want ...string) {
	s.t.Helper()
	documents := s.server.Documents(s.t, s.index)
	var got []string
	for _, id := range slices.Sorted(maps.Keys(documents)) {
		got = append(got, id+" "+documents[id])
	}
	wantText(s.t, "the documents", strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func (s *searchSite) wantReason(letter *kgo.Record, part string) {
	s.t.Helper()
	if reason := reasonOf(letter); !strings.Contains(reason, part) || strings.Contains(reason, "private") {
		s.t.Errorf("the reason is %s, want %s and no text of the record", reason, part)
	}
}

func (s *searchSite) testKeysAndDeletions() {
	const awkward = "\"}}\n{\"delete\":{\"_id\":\"a\"}}\né"
	s.Produce(keyed("never", ""), keyed("a", `{"n":1,"old":true}`), keyed("b", `{"n":2}`), keyed("a", `{"n":3}`), keyed("b", ""), keyed(awkward, "{\n\"s\": \"\\n\"\n}"))
	s.runUntilCommitted(s.config("batch.size=2", "bulk.size.bytes=300"), 6)
	s.wantDocuments(awkward+` {"s":"\n"}`, `a {"n":3}`)
}

func (s *searchSite) testIDsOfOffsets() {
	s.Produce(keyed("a", `{"n":1}`), keyed("a", `{"n":2}`), keyed("a", ""))
	s.runUntilCommitted(s.config("key.ignore=true"), 3)
	s.runUntilCommitted(s.config("topic.key.ignore=in", "name=replay"), 3)
	s.wantDocuments(`in+0+0 {"n":1}`, `in+0+1 {"n":2}`)
}

func (s *searchSite) testUpserts() {
	// These take the document's own version past the offset of its tombstone.
	for range 10 {
		s.server.Call(s.t, http.MethodPut, "/"+s.index+"/_doc/b", `{"n":0}`)
	}
	s.Produce(keyed("a", `{"n":1,"kept":true}`), keyed("a", `{"n":2}`), keyed("b", ""))
	s.runUntilCommitted(s.config("write.method=UPSERT"), 3)
	s.wantDocuments(`a {"n":2,"kept":true}`)
}

func (s *searchSite) testARepeatUndoesNothing() {
	s.Produce(keyed("a", `{"n":1}`), keyed("b", `{"n":2}`), keyed("a", `{"n":3}`), keyed("b", ""))
	s.runUntilCommitted(s.config(), 4)

	// This connector sends only the first two records again, because it drops the tombstone and the record with n=3.
	s.runUntilCommitted(s.config("name=replay", "behavior.on.null.values=IGNORE", "transforms=old", "transforms.old.type=Filter", "transforms.old.predicate=late",
		"predicates=late", "predicates.late.type=MatchesJsonPath$Value", "predicates.late.path=$[?(@.n == 3)]"), 4)
	s.wantDocuments(`a {"n":3}`)
}

func (s *searchSite) testAKeyThatHasMoved() {
	inSecond := func(r *kgo.Record) *kgo.Record {
		r.Partition = 1
		return r
	}
	s.Produce(keyed("x", `{}`), keyed("x", `{}`), keyed("a", `{"n":1}`), inSecond(keyed("x", "")))
	s.run(s.config(append(withDeadLetters, "behavior.on.null.values=IGNORE")...))
	s.AwaitCommitted("connect-c", 4)

	s.Produce(inSecond(keyed("a", `{"n":2}`)))
	s.wantReason(s.Consume("dead", 1)[0], "its key has moved to another partition")
	s.wantDocuments(`a {"n":1}`, `x {}`)
}

func (s *searchSite) testAKeyThatHasMovedInABacklog() {
	s.Produce(keyed("x", `{}`), keyed("a", `{"n":1}`))
	s.runUntilCommitted(s.config(), 2)

	moved := keyed("a", `{"n":2}`)
	moved.Partition = 1
	s.Produce(moved)
	s.run(s.config(withDeadLetters...))
	s.wantReason(s.Consume("dead", 1)[0], "its key has moved to another partition")
}

func (s *searchSite) testVersionsInAHeader() {
	at := func(version int, value string) *kgo.Record {
		return keyed("a", value, kgo.RecordHeader{Key: "v", Value: []byte(strconv.Itoa(version))})
	}
	s.Produce(at(1<<40, `{"n":1}`))
	s.run(s.config(append(withDeadLetters, "external.version.header=v")...))
	s.AwaitCommitted("connect-c", 1)

	s.Produce(at(1<<40+1, `{"n":2}`), at(5, `{"n":3}`))
	s.wantReason(s.Consume("dead", 1)[0], "a later version than the one in the header")
	s.wantDocuments(`a {"n":2}`)
}

func (s *searchSite) testATopicThatIsCreatedAgain() {
	s.Produce(keyed("b", `{"n":1}`), keyed("b", `{"n":2}`), keyed("a", `{"n":3}`))
	s.runUntilCommitted(s.config(), 3)
	s.recreateInput()
	s.Produce(keyed("a", `{"n":4}`), keyed("b", ""))
	s.runUntilCommitted(s.config("name=d"), 2)
	s.wantDocuments(`a {"n":4}`)
}

func (s *searchSite) testSeveralResultsOfOneRecord() {
	guesttest.Install(s.t, filepath.Join(s.plugins, "probe.wasm"), guesttest.Probe(s.t, "1"))
	split := []string{"transforms=p", "transforms.p.type=Probe"}
	s.Produce(keyed("a", `{"do":"split","n":2}`))
	s.runUntilCommitted(s.config(split...), 1)
	s.runUntilCommitted(s.config(append(split, "name=d", "key.ignore=true")...), 1)
	s.wantDocuments(`a {"do":"split","n":2,"part":1}`, `in+0+0 {"do":"split","n":2,"version":"1"}`, `in+0+0+1 {"do":"split","n":2,"part":1}`)
}

// produceMalformed sends two good records, with one between them that the index refuses and one that makes no document.
func (s *searchSite) produceMalformed() {
	s.server.Call(s.t, http.MethodPut, "/"+s.index, `{"mappings":{"properties":{"n":{"type":"long"}}}}`)
	s.Produce(keyed("a", `{"n":1}`), keyed("b", `{"n":"private"}`), keyed("c", `"private"`), keyed("d", `{"n":4}`))
}

var skipMalformed = []string{"behavior.on.malformed.documents=WARN", "drop.invalid.message=true"}

func (s *searchSite) testMalformedDocumentsReachTheDLQ() {
	s.produceMalformed()
	s.runUntilCommitted(s.config(slices.Concat(withDeadLetters, skipMalformed)...), 4)
	reasons := map[string]string{"b": "mapper_parsing_exception", "c": "a document must be an object"}
	for _, letter := range s.Consume("dead", 2) {
		s.wantReason(letter, reasons[string(letter.Key)])
	}
	s.wantDocuments(`a {"n":1}`, `d {"n":4}`)
}

func (s *searchSite) testMalformedDocumentsAreSkipped() {
	s.produceMalformed()
	wantError(s.t, s.run(s.config("drop.invalid.message=true")).wait(), "mapper_parsing_exception")
	s.runUntilCommitted(s.config(skipMalformed...), 4)
	s.wantDocuments(`a {"n":1}`, `d {"n":4}`)
	if strings.Contains(s.log.String(), "private") {
		s.t.Error("the log quotes a record")
	}
}

func (s *searchSite) testABlockedOrClosedIndex() {
	index := "/" + s.index
	s.server.Call(s.t, http.MethodPut, index, `{"settings":{"index.blocks.write":true}}`)
	s.Produce(keyed("a", `{"n":1}`))
	p := s.run(s.config(withDeadLetters...))
	s.awaitLog("cluster_block_exception")
	s.server.Call(s.t, http.MethodPut, index+"/_settings", `{"index.blocks.write":false}`)
	s.AwaitCommitted("connect-c", 1)
	if err := p.stop(); err != nil {
		s.t.Fatal(err)
	}

	s.server.Call(s.t, http.MethodPost, index+"/_close", "")
	s.Produce(keyed("b", `{"n":2}`))
	s.run(s.config(withDeadLetters...))
	s.awaitLog("index_closed_exception")
	s.server.Call(s.t, http.MethodPost, index+"/_open", "")
	s.AwaitCommitted("connect-c", 2)
	s.wantDocuments(`a {"n":1}`, `b {"n":2}`)
}

func (s *searchSite) testAValueWithASchema() {
	const schema = `{"type":"struct","fields":[
		{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},
		{"field":"tags","type":"map","keys":{"type":"string"},"values":{"type":"int32"}}]}`
	s.Produce(keyed("a", `{"schema":`+schema+`,"payload":{"price":"BNI=","tags":{"x":1}}}`))
	s.runUntilCommitted(s.config("value.converter.schemas.enable=true", "compact.map.entries=false"), 1)
	s.wantDocuments(`a {"price":12.34,"tags":[{"key":"x","value":1}]}`)
}

func (s *searchSite) testADataStream() {
	s.index = "logs-shop-in"
	s.server.Call(s.t, http.MethodPut, "/_index_template/shop", `{"index_patterns":["logs-shop-*"],"data_stream":{}}`)
	stream := []string{"topic.index.map=", "behavior.on.null.values=FAIL", "data.stream.type=LOGS", "data.stream.dataset=shop", "data.stream.timestamp.field=at"}
	s.Produce(keyed("a", `{"at":5}`))
	s.runUntilCommitted(s.config(stream...), 1)

	s.run(s.config(slices.Concat(stream, withDeadLetters, []string{"name=replay"})...))
	s.AwaitCommitted("connect-replay", 1)
	s.Produce(keyed("a", `{"at":6}`))
	letter := s.Consume("dead", 1)[0]
	s.wantReason(letter, "already has a document with this id")
	wantText(s.t, "the dead letter", string(letter.Value), `{"at":6}`)
	s.wantDocuments(`a {"at":5,"@timestamp":5}`)

	wantError(s.t, s.run(s.config(append(withDeadLetters, "name=plain")...)).wait(), "the target is a data stream")
}

// testFaultsOfTheSetUp has the failures that every record would meet. None may fill the DLQ.
func (s *searchSite) testFaultsOfTheSetUp() {
	s.server.Call(s.t, http.MethodPut, "/piped", `{"settings":{"index.default_pipeline":"none-such"}}`)
	s.server.Call(s.t, http.MethodPut, "/"+s.index, `{"aliases":{"read-only":{"is_write_index":false},"writable":{}}}`)
	toAlias := func(name string) []string {
		return []string{"topic.index.map=", "external.resource.usage=ALIAS_INDEX", "topic.to.external.resource.mapping=in:" + name}
	}
	s.Produce(keyed("a", `{"n":1}`))
	for advice, settings := range map[string][]string{
		"ingest pipeline does not exist": {"topic.index.map=in:piped"},
		"the alias has no write index":   toAlias("read-only"),
		"create the index or the alias":  toAlias("none-such"),
		"check that connection.url":      {"connection.url=http://" + s.server.Addr + "/a/b/c"},
	} {
		wantError(s.t, s.run(s.config(slices.Concat(settings, withDeadLetters, skipMalformed)...)).wait(), advice)
	}
	wantText(s.t, "the offset", fmt.Sprint(s.Committed("connect-c")), "0")
	s.runUntilCommitted(s.config(toAlias("writable")...), 1)
	s.wantDocuments(`a {"n":1}`)
}
