package main

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"log"
	"net/http"

	"github.com/twmb/franz-go/pkg/kgo"
)

// These are the search sink's defaults.
const (
	bulksInFlight = 5
	bulkRecords   = 2000
)

// indexer sends each record's value as it is, with the action that the search sink gives it. As there, a key always takes the same connection.
func indexer(url string) func(*kgo.Record) {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: bulksInFlight}}
	var lanes [bulksInFlight]chan *kgo.Record
	for i := range lanes {
		lanes[i] = make(chan *kgo.Record, bulkRecords)
		go func() { // It lasts as long as the process.
			for first := range lanes[i] {
				body := appendAction(nil, first)
				for range min(len(lanes[i]), bulkRecords-1) {
					body = appendAction(body, <-lanes[i])
				}
				sendBulk(client, url, body)
			}
		}()
	}
	seed := maphash.MakeSeed()
	return func(r *kgo.Record) { lanes[maphash.Bytes(seed, r.Key)%bulksInFlight] <- r }
}

func appendAction(body []byte, r *kgo.Record) []byte {
	return fmt.Appendf(body, `{"index":{"_index":"%s","_id":"%s","version":%d,"version_type":"external_gte"}}`+"\n%s\n", r.Topic, r.Key, r.Offset, r.Value)
}

func sendBulk(client *http.Client, url string, body []byte) {
	response, err := client.Post(url+"/_bulk?filter_path=items.*.status,items.*.error", "application/x-ndjson", bytes.NewReader(body))
	check(err)
	answer, err := io.ReadAll(response.Body)
	check(errors.Join(err, response.Body.Close()))
	if response.StatusCode != http.StatusOK || bytes.Contains(answer, []byte(`"error"`)) {
		log.Fatalf("%s: %.500s", response.Status, answer)
	}
}
