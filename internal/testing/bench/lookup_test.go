//go:build real && linux

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// lookingUp is workload A with one more transform, which adds the profile of the order's customer. There are 4,500 customers.
var lookingUp = merged(workloadA.connector, config{
	"transforms": chain["transforms"] + ",profile", "lookups": "profiles",
	"transforms.profile.type": "ferrule.Lookup$Value", "transforms.profile.lookup": "profiles", "transforms.profile.field.syntax.version": "V2",
	"transforms.profile.key.field": "customer.email", "transforms.profile.target.field": "profile",
})

func profileOf(email string) []byte {
	name, _, _ := strings.Cut(email, "@")
	return fmt.Appendf(nil, `{"account":%q,"segment":"retail","score":%d}`, name, len(name))
}

// hashWithoutProfile is hashJSON of what A would have made, if the result ends in its customer's profile.
func hashWithoutProfile(p []byte) uint64 {
	_, email, _ := bytes.Cut(p, []byte(`"email":"`))
	email, _, _ = bytes.Cut(email, []byte(`"`))
	order, hasProfile := bytes.CutSuffix(p, fmt.Appendf(nil, `,"profile":%s}`, profileOf(string(email))))
	if !hasProfile {
		return 0
	}
	return hashJSON(append(order, '}'))
}

// lookups measures hits. The records that warm a worker up fill its cache.
func (h *harness) lookups(b *testing.B) {
	table := h.unique("profiles")
	h.create(b, table, nil)
	var rows []*kgo.Record
	for _, name := range customerNames {
		for number := 100; number < 1000; number++ {
			email := name + strconv.Itoa(number) + "@example.com"
			rows = append(rows, &kgo.Record{Topic: table, Key: []byte(email), Value: profileOf(email)})
		}
	}
	check(b, h.client.ProduceSync(b.Context(), rows...).FirstErr())
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(profileOf(r.URL.Path[1:])) }))
	defer api.Close()

	side := func(lookup config) *side {
		return h.newSide(b, workload{merged(lookingUp, lookup), plainJSON, kept, toTopic(hashWithoutProfile, true)}, h.startFerrule)
	}
	plain := h.newSide(b, workloadA, h.startFerrule)
	fromTopic := side(config{"lookups.profiles.topic": table})
	overHTTP := side(config{"lookups.profiles.url": api.URL + "/{key}", "lookups.profiles.cache.ttl.ms": "3600000"})
	h.race(b, *records, nil, plain, fromTopic, overHTTP)
	h.report(row{measure: "A with a lookup in a topic: CPU a record", unit: " µs", rival: "A", ours: fromTopic.microseconds(), theirs: plain.microseconds(), atMost: 1.5})
	h.report(row{measure: "A with a cached HTTP lookup: CPU a record", unit: " µs", rival: "A", ours: overHTTP.microseconds(), theirs: plain.microseconds(), atMost: 1.5})
}

// microseconds returns the CPU time for one record in each round.
func (s *side) microseconds() (all []float64) {
	for _, rate := range s.perCPU {
		all = append(all, 1e6/rate)
	}
	return all
}
