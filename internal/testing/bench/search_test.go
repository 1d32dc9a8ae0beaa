//go:build real && linux

package bench

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

const searchURL = "connection.url"

var searchSink = merged(schemaless, config{"connector.class": "ElasticsearchSink"})

// An indexOutput is the index that has the name of a worker's input.
type indexOutput struct {
	b      *testing.B
	server *peer.SearchServer
	index  string
	taken  int
}

func toIndex(server *peer.SearchServer) func(*testing.B, *cluster, string) (output, config) {
	return func(b *testing.B, _ *cluster, name string) (output, config) {
		o := &indexOutput{b: b, server: server, index: name + "-in"}
		o.create()
		return o, config{searchURL: "http://" + server.Addr}
	}
}

// create makes the index. With no refreshes, one worker's round leaves the server no work for the next one's.
func (o *indexOutput) create() {
	o.server.Call(o.b, http.MethodPut, "/"+o.index, `{"settings":{"number_of_replicas":0,"refresh_interval":-1}}`)
}

func (o *indexOutput) arrived() int {
	var stats struct {
		All struct {
			Primaries struct {
				Indexing struct {
					Total int `json:"index_total"`
				}
			}
		} `json:"_all"`
	}
	check(o.b, json.Unmarshal(o.server.Call(o.b, http.MethodGet, "/"+o.index+"/_stats/indexing?filter_path=_all.primaries.indexing.index_total", ""), &stats))
	return o.taken + stats.All.Primaries.Indexing.Total
}

// take counts the documents, sums two of their fields, and starts an empty index.
func (o *indexOutput) take() digest {
	o.server.Call(o.b, http.MethodPost, "/"+o.index+"/_refresh", "")
	var found struct {
		Hits         struct{ Total struct{ Value int } }
		Aggregations struct{ Customers, Quantities struct{ Value float64 } }
	}
	query := `{"size":0,"track_total_hits":true,"aggs":{"customers":{"sum":{"field":"customer.id"}},"quantities":{"sum":{"field":"items.quantity"}}}}`
	check(o.b, json.Unmarshal(o.server.Call(o.b, http.MethodPost, "/"+o.index+"/_search", query), &found))
	o.server.Call(o.b, http.MethodDelete, "/"+o.index, "")
	o.create()
	d := digest{count: found.Hits.Total.Value}
	d.sums[0], d.sums[1] = uint64(found.Aggregations.Customers.Value), uint64(found.Aggregations.Quantities.Value)
	o.taken += d.count
	return d
}

// search takes a fifth of the records, since the server shares the cores.
func (h *harness) search(b *testing.B) {
	w := workload{searchSink, plainJSON, all, toIndex(peer.BusyOpenSearch(b))}
	ours, bare := h.newSide(b, w, h.startFerrule), h.newSide(b, w, h.startBare)
	h.race(b, *records/5, nil, ours, bare)
	h.report(row{measure: "F, OpenSearch: records a second", rival: "bare loop", ours: ours.perSecond, theirs: bare.perSecond, atLeast: 0.7})
	h.report(row{measure: "F, OpenSearch: records a CPU-second", rival: "bare loop", ours: ours.perCPU, theirs: bare.perCPU})
}
