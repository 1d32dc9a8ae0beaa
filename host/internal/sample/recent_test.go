package sample

import (
	"errors"
	"strconv"
	"testing"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/delivery"
)

func TestRecentKeepsTheLatestInputsWithinItsBounds(t *testing.T) {
	var recent Recent
	next := 0
	add := func(count, size int, err error) {
		var batch []delivery.Record
		for range count {
			batch = append(batch, delivery.Record{Input: &connector.Input{Raw: make([]byte, size), Origin: strconv.Itoa(next), Err: err}})
			next++
		}
		recent.Add(batch)
	}
	want := func(limit, first, last int) {
		t.Helper()
		got := recent.Latest(limit)
		if len(got) != last-first+1 || got[0].Origin != strconv.Itoa(first) || got[len(got)-1].Origin != strconv.Itoa(last) {
			t.Errorf("got %d inputs from %s, want those from %d to %d", len(got), got[0].Origin, first, last)
		}
	}
	add(700, 1, nil)
	want(5000, 0, 699)
	add(1800, 1, nil)
	want(5000, 1500, 2499)
	want(2, 2498, 2499)
	add(5, MaxRecentBytes/4, nil)
	want(5000, 2502, 2504)
	add(1, MaxRecentBytes, nil)
	add(1, 1, errors.New("too long"))
	want(5000, 2502, 2504)
	recent.Clear()
	add(1, MaxRecentBytes/2, nil)
	want(5000, 2507, 2507)
}
