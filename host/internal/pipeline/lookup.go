package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/lookup"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// maxWaits is how often in a row a call's records may all wait for a lookup again.
const maxWaits = 16

var errKeepsWaiting = fmt.Errorf("it still waits for a lookup after %d fetches; a stage must ask for the same keys each time that it sees a record", maxWaits)

// checkLookups refuses a stage that names a lookup which the config does not have.
func checkLookups(stage *Stage, names []string, all lookup.Set) (problems settings.Problems) {
	for _, name := range names {
		if all[name] != nil {
			continue
		}
		blamed := stage.TypeSetting
		for setting, value := range stage.Raw {
			if strings.TrimSpace(value) == name {
				blamed = stage.Prefix + setting
			}
		}
		problems.Errorf(blamed, "the lookup %q is not listed in lookups%s", name, settings.Suggest(name, slices.Collect(maps.Keys(all))))
	}
	return problems
}

// openLookups returns nil if no stage has a lookup. Call it once the chain's guests have started.
func (c *Chain) openLookups() *lookup.Session {
	var names []string
	for _, g := range c.guests {
		for _, configured := range g.configured {
			names = append(names, configured.Lookups...)
		}
	}
	if len(names) == 0 {
		return nil
	}
	var outages *outage.Board
	if c.stats != nil {
		outages = c.stats.Outages
	}
	return c.program.Spec.Lookups.Open(names, outages, c.program.Spec.Log)
}

func (c *Chain) lookUp(name []byte, key abi.Value) (head, schema string) {
	answer := c.lookups.Answer(name, key)
	return answer.Head, answer.Schema
}

// prefetchAnswers has the lookups prepare for the keys that some records have in those slots.
func (c *Chain) prefetchAnswers(keys []slots.Slot, records []abi.Record) {
	for _, slot := range keys {
		c.lookups.Prefetch(slot.KeyOf, func(yield func(abi.Value) bool) {
			for i := range records {
				if open := records[i].Value.Value; open.Kind().IsOpen() && !yield(slots.In(open, slot.Number)) {
					return
				}
			}
		})
	}
}

// crossAndLookUp is [Chain.cross], and then gives the call the records again that wait for a lookup, until none does.
// If their results fill the call's share of memory, it answers for fewer records, and the caller asks again about the rest.
func (c *Chain) crossAndLookUp(ctx context.Context, k *call, q question) (n int, err error) {
	n, err = c.cross(ctx, k, q)
	if err != nil || k.request.Lookup == nil {
		return n, err
	}
	defer c.lookups.Forget()
	for waits, before := 0, 0; ; waits++ {
		places := placesOf(q.answers[:n], abi.Waiting)
		if len(places) > 0 {
			n = min(n, q.end(places[0]))
			places = placesOf(q.answers[:n], abi.Waiting)
		}
		if len(places) == 0 {
			return n, nil
		}
		if len(places) < before {
			c.lookups.Forget()
			waits = 0
		}
		before = len(places)
		if waits == maxWaits {
			for _, j := range places {
				fail(q.answers[j:j+1], q.answers[j].Step, errKeepsWaiting)
			}
			return n, nil
		}
		if err := c.lookups.Fetch(ctx); err != nil {
			return 0, err
		}
		k.pace.limit = min(k.pace.limit, firstLimit) // The answers that have set it were far smaller than results.
		if err := c.askAgain(ctx, k, q, places, c.cross); err != nil {
			return 0, err
		}
	}
}

func placesOf(answers []sandbox.Answer, verdict abi.Verdict) (places []int) {
	for i := range answers {
		if answers[i].Verdict == verdict {
			places = append(places, i)
		}
	}
	return places
}
