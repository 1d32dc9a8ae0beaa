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
	seed       = flag.Uint64("seed", 1, "decides the order of the faults, and their details")
	faultCount = flag.Int("faults", 0, "how many faults to run on each layout; by default one of each kind, and fewer on three brokers")
	faultName  = flag.String("fault", "", "runs only the faults whose names contain this text")
	outage     = flag.Duration("outage", 4*time.Second, "how long the sinks or all brokers stay down")
)

const (
	// maxBurst is the most inputs that are sent at once just before a fault, so that it meets unacknowledged work.
	maxBurst = 300
	// unstoredAcceptances is how many of the latest acceptances RabbitMQ may not have stored when it ends.
	unstoredAcceptances = 1000
)

func TestRealDelivery(t *testing.T) {
	binary := ferruleBinary(t)
	standalone := layout{brokers: 1, workers: 1}
	t.Run(standalone.String(), func(t *testing.T) {
		e := newEnvironment(t, binary, standalone)
		t.Run("schedule", e.testSchedule)
		t.Run("early commit", e.testEarlyCommit)
		t.Run("memory", e.testMemory)
	})
	cluster := layout{brokers: 3, workers: 3}
	t.Run(cluster.String(), func(t *testing.T) {
		t.Run("schedule", newEnvironment(t, binary, cluster).testSchedule)
	})
}

func (e *environment) testSchedule(t *testing.T) {
	// An outage fills a budget this small, so that the tasks have to stop reading.
	s := e.newSuite(t, "all", 2, config{"task.pending.max.bytes": "150000"})
	s.addZeebeSink()
	s.addZeebeSource()
	s.addKafkaSink()
	s.addExactlyOnceKafkaSink()
	s.addConfluentSink()
	s.addFileSink()
	s.addFileSource("file-source")
	s.addAMQPSources()
	s.addAMQPSinks()
	s.addHTTPConnectors()
	s.start()

	onlyQuick := s.isCluster() && *faultCount == 0 && *faultName == ""
	kinds := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return onlyQuick && !f.quick })
	s.checkDelivery(kinds, s.runSchedule(kinds, *faultCount))
}

// runSchedule runs count faults of the kinds that the flags ask for, or one of each if count is 0.
func (s *suite) runSchedule(kinds []fault, count int) []outcome {
	t := s.t
	kinds, steps := s.plan(kinds, count)
	var outcomes []outcome
	for i, step := range steps {
		if deadline, ok := t.Deadline(); ok && time.Until(deadline) < *outage+time.Minute {
			t.Errorf("go test's -timeout leaves time to check only %d faults", i)
			break
		}
		f := kinds[step.kind]
		recovery := s.runFault(fmt.Sprintf("fault %d of seed %d, %s", i+1, *seed, f.name), f, step.random)
		outcomes = append(outcomes, outcome{fault: f.name, recovery: recovery})
	}
	return outcomes
}

// checkDelivery finishes the suite, and fails the test for each delivery rule that was broken.
func (s *suite) checkDelivery(kinds []fault, outcomes []outcome) {
	histories := s.finish()
	verdicts := make([]verdict, len(histories))
	for i, h := range histories {
		verdicts[i] = check(h)
		reportBrokenRules(s.t, s.routes[i].name, verdicts[i])
	}
	if len(outcomes) > 0 {
		s.t.Log(s.summary(kinds, outcomes, histories, verdicts))
	}
}

// plan returns the kinds of fault that the flags ask for, and a schedule of them.
func (s *suite) plan(all []fault, count int) ([]fault, []step) {
	var kinds []fault
	var weights []int
	for _, f := range all {
		if strings.Contains(f.name, *faultName) {
			kinds = append(kinds, f)
			weights = append(weights, f.weight)
		}
	}
	if len(kinds) == 0 {
		s.t.Fatalf("no fault has %q in its name", *faultName)
	}
	if count == 0 {
		count = len(kinds)
	}
	return kinds, schedule(*seed, count, weights)
}

// reportBrokenRules fails the test for each rule that a connector broke, and shows the first, middle and last case.
func reportBrokenRules(t *testing.T, connector string, v verdict) {
	t.Helper()
	for _, rule := range slices.Sorted(maps.Keys(v.broken)) {
		cases := v.broken[rule]
		examples := slices.Compact([]string{cases[0], cases[len(cases)/2], cases[len(cases)-1]})
		t.Errorf("%s: %d %s: %s", connector, len(cases), rule, strings.Join(examples, "; "))
	}
}

// runFault takes the suite through one fault, and returns how long the connectors took to catch up once it was over.
func (s *suite) runFault(name string, f fault, random *rand.Rand) time.Duration {
	began := time.Now()
	s.t.Logf("%s: %s", began.Format(time.TimeOnly), name)
	settledBefore := map[*route]int{}
	for _, r := range s.routes {
		settledBefore[r] = r.caughtUp
	}
	burst := random.Int64N(maxBurst)
	for _, feed := range s.feeds {
		feed.burst.Store(burst)
	}
	time.Sleep(randomDuration(random, feedInterval+pollInterval))

	f.inject(s, random)
	ended := time.Now()
	s.awaitRecovery()
	recovery := time.Since(ended)

	if s.isCluster() {
		f.stops += f.moves
	}
	for _, r := range s.routes {
		a := allowance{fault: name, from: settledBefore[r], until: r.feed.count(), lettersOnly: r.guarantee == exactlyOnce}
		r.allowances = append(r.allowances, r.allow(f, a))
	}
	s.t.Logf("it lasted %.1f s, and catching up took %.1f s", ended.Sub(began).Seconds(), recovery.Seconds())
	return recovery
}

// allow takes an allowance that names the inputs which a fault met, and adds the harm that the fault may do to this route.
func (r *route) allow(f fault, a allowance) allowance {
	if f.killsArtemis && r.sendsTo != artemis {
		return a
	}
	if r.queue == nil {
		if (!f.restartsRabbit || r.sendsTo == rabbitMQ) && r.guarantee == atLeastOnce {
			a.copies = f.interruptions
			a.repeats = f.interruptions * (a.until - a.from)
		}
		if r.readsJobs {
			a.repeats = min(a.repeats, a.copies*maxJobsActive)
		}
		return a
	}
	a.from -= credit
	switch {
	case f.restartsRabbit:
		a.from -= unstoredAcceptances
		a.copies = 1
		a.repeats = a.until - a.from
	case r.guarantee != atMostOnce:
		a.copies = f.interruptions
		a.repeats = f.interruptions * credit
	}
	if r.guarantee == atMostOnce {
		a.losses = (f.interruptions + f.stops) * credit
	}
	return a
}

// An outcome is what was measured of one fault of a schedule.
type outcome struct {
	fault    string
	recovery time.Duration
}

// summary returns a table of the connectors and a table of the faults.
func (s *suite) summary(kinds []fault, outcomes []outcome, histories []history, verdicts []verdict) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nconnector\tinputs\tdead letters\trepeats\tmost in a fault\tlosses\tmost in a fault")
	for i, h := range histories {
		v := verdicts[i]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\t%d\n", s.routes[i].name, h.sent, len(h.letters), sum(v.repeats), slices.Max(v.repeats), sum(v.losses), slices.Max(v.losses))
	}
	fmt.Fprintln(table, "\nfault\ttimes\tmost repeats of a connector\tmedian catching up\tlongest")
	for _, f := range kinds {
		var recoveries []time.Duration
		mostRepeats := 0
		for i, o := range outcomes {
			if o.fault != f.name {
				continue
			}
			recoveries = append(recoveries, o.recovery.Round(100*time.Millisecond))
			for _, v := range verdicts {
				mostRepeats = max(mostRepeats, v.repeats[i])
			}
		}
		slices.Sort(recoveries)
		if len(recoveries) > 0 {
			fmt.Fprintf(table, "%s\t%d\t%d\t%v\t%v\n", f.name, len(recoveries), mostRepeats, recoveries[len(recoveries)/2], slices.Max(recoveries))
		}
	}
	must(s.t, table.Flush())
	return text.String()
}

func sum(numbers []int) int {
	total := 0
	for _, n := range numbers {
		total += n
	}
	return total
}
