//go:build real

package faults

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the order of the faults, and their details")
	count  = flag.Int("faults", len(faults), "how many faults to run; the default is one of each kind")
	outage = flag.Duration("outage", 4*time.Second, "how long the sinks stay down")
)

// maxBurst is the most inputs that are sent at once just before a fault, so that it meets work in hand.
const maxBurst = 300

func TestRealDelivery(t *testing.T) {
	s := newStage(t)
	t.Run("schedule", s.testSchedule)
	t.Run("early commit", s.testEarlyCommit)
	t.Run("memory", s.testMemory)
}

func (s *stage) testSchedule(t *testing.T) {
	// An outage fills a budget this small, so that the tasks have to stop reading.
	g := s.rig(t, "all", 2, "task.pending.max.bytes=150000")
	g.zeebeSink()
	g.kafkaSink()
	g.kafkaSinkOnce()
	g.confluentSink()
	g.fileSink()
	g.fileSource()
	g.amqpSources()
	g.start()

	var weights []int
	for _, f := range faults {
		weights = append(weights, f.weight)
	}
	steps := schedule(*seed, *count, weights)
	recoveries := make([]time.Duration, len(steps))
	for i, step := range steps {
		if deadline, ok := t.Deadline(); ok && time.Until(deadline) < *outage+time.Minute {
			t.Errorf("go test's -timeout leaves time to check only %d faults", i)
			steps = steps[:i]
			break
		}
		recoveries[i] = g.suffer(fmt.Sprintf("fault %d of seed %d, %s", i+1, *seed, faults[step.kind].name), faults[step.kind], step.dice)
	}

	histories := g.finish()
	verdicts := make([]verdict, len(histories))
	for i, h := range histories {
		verdicts[i] = check(h)
		for _, rule := range slices.Sorted(maps.Keys(verdicts[i].broken)) {
			cases := verdicts[i].broken[rule]
			t.Errorf("%s: %d %s: %s", g.routes[i].name, len(cases), rule, strings.Join(slices.Compact([]string{cases[0], cases[len(cases)/2], cases[len(cases)-1]}), "; "))
		}
	}
	t.Log(g.report(steps, recoveries, histories, verdicts))
}

// suffer takes the rig through one fault, and returns how long the connectors took to catch up once it was mended.
func (g *rig) suffer(name string, f fault, dice *rand.Rand) time.Duration {
	began := time.Now()
	for _, r := range g.routes {
		r.allowances = append(r.allowances, allowance{fault: name, from: r.caughtUp})
	}
	burst := dice.Int64N(maxBurst)
	for _, feed := range g.feeds {
		feed.burst.Store(burst)
	}
	time.Sleep(upTo(dice, tick+glance))
	f.do(g, dice)
	mended := time.Now()
	g.recover()
	for _, r := range g.routes {
		r.allow(f)
	}
	g.t.Logf("%s: %s: %.1f s, and %.1f s to catch up", began.Format(time.TimeOnly), name, mended.Sub(began).Seconds(), time.Since(mended).Seconds())
	return time.Since(mended)
}

// allow completes the allowance for a fault from which the route has recovered.
func (r *route) allow(f fault) {
	a := &r.allowances[len(r.allowances)-1]
	a.until, a.lettersOnly = r.feed.count(), r.promise == exactlyOnce
	if r.queue == nil {
		if !f.rabbit && r.promise == atLeastOnce {
			a.copies, a.repeats = f.blows, f.blows*(a.until-a.from)
		}
		return
	}
	a.from -= credit
	switch {
	case f.forgets:
		a.from -= forgotten
		a.copies, a.repeats = 1, a.until-a.from
	case r.promise != atMostOnce:
		a.copies, a.repeats = f.blows, f.blows*credit
	}
	if r.promise == atMostOnce {
		if a.losses = f.blows * credit; f.stops {
			a.losses = credit
		}
	}
}

// forgotten is how many of the latest acceptances RabbitMQ may not have stored when it ends.
const forgotten = 1000

func (g *rig) report(steps []step, recoveries []time.Duration, histories []history, verdicts []verdict) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nconnector\tinputs\tdead letters\trepeats\tmost in a fault\tlosses\tmost in a fault")
	for i, h := range histories {
		v := verdicts[i]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\n", g.routes[i].name, h.sent, len(h.letters), sum(v.repeats), slices.Max(v.repeats), sum(v.losses), slices.Max(v.losses))
	}
	fmt.Fprintln(table, "\nfault\ttimes\tmost repeats of a connector\tmedian catching up\tlongest")
	for kind, f := range faults {
		var took []time.Duration
		most := 0
		for i, step := range steps {
			if step.kind == kind {
				took = append(took, recoveries[i].Round(100*time.Millisecond))
				for _, v := range verdicts {
					most = max(most, v.repeats[i])
				}
			}
		}
		if slices.Sort(took); len(took) > 0 {
			fmt.Fprintf(table, "%s\t%d\t%d\t%v\t%v\n", f.name, len(took), most, took[len(took)/2], slices.Max(took))
		}
	}
	must(g.t, table.Flush())
	return text.String()
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}
