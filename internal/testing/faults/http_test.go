//go:build real

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"time"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

const (
	// The HTTP source's API has pages of itemsPerPage, and gives itemsPerInstant neighbours the same timestamp.
	itemsPerPage    = 50
	itemsPerInstant = 3
)

// readPattern finds how many inputs the HTTP source's offset covers.
var readPattern = regexp.MustCompile(`read-(\d+)`)

// addHTTPConnectors adds the three connectors that are modules. Their servers go down with the sinks, the source's too.
func (s *suite) addHTTPConnectors() {
	serversProxy := newProxy(s.t)
	s.proxies = append(s.proxies, serversProxy)
	s.outputProxies = append(s.outputProxies, serversProxy)
	serve := func(handler http.HandlerFunc) (url string) {
		server := httptest.NewServer(handler)
		s.t.Cleanup(server.Close)
		return "http://" + serversProxy.forward(server.Listener.Addr().String())
	}
	s.addHTTPSink(serve)
	s.addHTTPSource(serve)
	// OpenSearch takes much of a small machine, so a cluster has it only in a schedule whose length the flags give.
	if !s.isCluster() || *faultCount > 0 {
		s.addSearchSink(serve)
	}
}

func linesOf(body []byte) [][]byte { return bytes.Split(bytes.TrimSpace(body), []byte("\n")) }

// addHTTPSink's server refuses a whole batch that is too large, so the sink has to find the record at fault.
func (s *suite) addHTTPSink(serve func(http.HandlerFunc) string) {
	output := new(tally)
	url := serve(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		switch {
		case err != nil:
			w.WriteHeader(http.StatusServiceUnavailable)
		case len(body) > sizeLimit:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			for _, line := range linesOf(body) {
				output.addResult(line)
			}
		}
	})
	r := s.addSink("http-sink", atLeastOnce, config{"connector.class": "HttpSink", "http.url": url, "batching.enabled": "true", "max.in.flight.requests": "4"})
	r.output = output
}

// addHTTPSource's server lists the inputs from a timestamp on, so each poll gets the latest ones again.
func (s *suite) addHTTPSource(serve func(http.HandlerFunc) string) {
	// An input exists as soon as its feed counts it.
	inputs := &feed{write: func(context.Context, int, int) error { return nil }}
	start := time.Now().Add(-time.Hour).Truncate(time.Second)
	url := serve(func(w http.ResponseWriter, request *http.Request) {
		from, err := strconv.Atoi(request.FormValue("cursor"))
		if err != nil {
			since, _ := strconv.ParseInt(request.FormValue("since"), 10, 64)
			from = int(since-start.UnixMilli()) * itemsPerInstant
		}
		_ = json.NewEncoder(w).Encode(pageOfInputs(from, inputs.count(), start)) // The connection may have been cut.
	})

	r := &route{name: s.name + "-http-source", keyless: true, feed: inputs}
	if s.isCluster() {
		r.settled = s.lineInOffsetTopic(r.name, readPattern)
	} else {
		r.settled = s.lineInOffsetFile(readPattern)
	}
	s.addSource(r, config{
		"connector.class":                     "HttpSource",
		"kafka.topic":                         r.name,
		"http.request.url":                    url,
		"http.request.params":                 "since=${offset.timestamp?datetime.iso?long}&cursor=${page.cursor}",
		"http.offset.initial":                 "timestamp=" + start.Format(time.RFC3339),
		"http.timer.interval.millis":          "100",
		"http.response.list.pointer":          "/items",
		"http.response.next.cursor.pointer":   "/next",
		"http.response.record.pointer":        "/input",
		"http.response.record.offset.pointer": "key=/id, timestamp=/at",
		"http.response.record.mapper":         "com.github.castorm.kafka.connect.http.record.StringKvSourceRecordMapper",
	})
	delete(r.config, "topic")
}

func pageOfInputs(from, count int, start time.Time) map[string]any {
	until := min(from+itemsPerPage, count)
	var items []map[string]any
	for n := from; n < until; n++ {
		items = append(items, map[string]any{"id": fmt.Sprint("read-", n+1), "at": start.UnixMilli() + int64(n/itemsPerInstant), "input": json.RawMessage(input(n))})
	}
	page := map[string]any{"items": items}
	if until < count {
		page["next"] = until
	}
	return page
}

// addSearchSink writes to OpenSearch, where each key is one document. An index keeps no history, so the
// bulks pass through a server of the test's, which counts each document that OpenSearch has written.
func (s *suite) addSearchSink(serve func(http.HandlerFunc) string) {
	search := peer.OpenSearch(s.t)
	output := new(tally)
	url := serve(func(w http.ResponseWriter, request *http.Request) {
		answer, err := passOnBulk(request, search.Addr, output)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = w.Write(answer) // The connection may have been cut.
	})
	r := s.addSink("search-sink", atLeastOnce, config{"connector.class": "ElasticsearchSink", "connection.url": url})
	r.output = output
	r.takesLarge = true
	s.finishers = append(s.finishers, func() { s.checkDocuments(r, search) })
}

// passOnBulk finishes its work even if the worker has gone.
func passOnBulk(request *http.Request, addr string, output *tally) (answer []byte, _ error) {
	bulk, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	response, err := http.Post("http://"+addr+request.RequestURI, request.Header.Get("Content-Type"), bytes.NewReader(bulk))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %w", response.Status, err)
	}
	var parsed struct {
		Items []struct{ Index struct{ Status int } }
	}
	err = json.Unmarshal(answer, &parsed)
	lines := linesOf(bulk)
	for i, item := range parsed.Items {
		if item.Index.Status/100 == 2 {
			output.addResult(lines[2*i+1])
		}
	}
	return answer, err
}

// checkDocuments fails the test unless each key's document is the last of its inputs that was to be delivered.
func (s *suite) checkDocuments(r *route, search *peer.SearchServer) {
	latest := map[string]int{}
	for n := range r.feed.count() {
		if r.fate(n) == delivered {
			latest[fmt.Sprint("k", n%keys)] = n
		}
	}
	documents := search.Documents(s.t, s.name)
	for key, want := range latest {
		var document struct{ N int }
		if err := json.Unmarshal([]byte(documents[key]), &document); err != nil || document.N != want {
			s.t.Errorf("%s: the document %s is %.100s, want input %d", r.name, key, documents[key], want)
		}
	}
}
