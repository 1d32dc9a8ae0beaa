//go:build real

package faults

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

var restartCount = flag.Int("restarts", 0, "how many times to restart the brokers in each layout; by default once, and only in the smallest layout")

// copyCount is how many exactly-once connectors run. With this many, some are between a commit and its markers at any moment.
const copyCount = 24

// TestRealBrokerRestarts stops all brokers while exactly-once connectors commit, and checks that no record is lost or repeated.
//
// A broker that shuts down can leave a committed transaction unfinished:
//
//  1. The coordinator records the commit, and then sends a marker to each partition of the transaction.
//  2. It skips the partitions that have no leader, which during a shutdown may be any of them.
//  3. The producer's next marker on such a partition then decides the old transaction too, even if that marker is an abort.
//  4. Until a marker comes, readers of the partition wait, and so does any consumer whose offsets are in the transaction.
func TestRealBrokerRestarts(t *testing.T) {
	layouts := []layout{
		{brokers: 1, workers: 1},
		{brokers: 1, workers: 3},
		{brokers: 3, workers: 1},
		{brokers: 3, workers: 3},
	}
	rounds := *restartCount
	if rounds == 0 {
		rounds = 1
		layouts = layouts[:1]
	}
	binary := ferruleBinary(t)
	for _, l := range layouts {
		t.Run(l.String(), func(t *testing.T) {
			t.Parallel()
			c := startCopies(t, binary, l)
			for round := 1; round <= rounds; round++ {
				c.restartBrokers(round)
			}
			c.startFlow()
			c.verify("at the end")
			c.deployment.stop()
		})
	}
}

// copies is a deployment of exactly-once connectors, each of which copies the same input topic to a topic of its own name.
type copies struct {
	t          *testing.T
	kafka      *kafkaClient
	input      *inputTopic
	names      []string
	deployment *deployment
}

func startCopies(t *testing.T, binary string, l layout) *copies {
	cluster := peer.KafkaCluster(t, make([]map[string]string, l.brokers)...)
	c := &copies{t: t, kafka: connect(t, cluster)}
	c.input = newInputTopic(c.kafka, "input")
	// Frequent writes keep every task in a transaction.
	c.input.feed.interval = 50 * time.Millisecond

	var connectors []config
	var targets []topic
	for i := range copyCount {
		name := fmt.Sprintf("copy-%02d", i)
		connector := copyConfig(name, c.input.topic.name, name).with(config{"delivery.guarantee": "exactly-once"})
		if i%4 == 0 {
			connector["tasks.max"] = "2"
		}
		c.names = append(c.names, name)
		connectors = append(connectors, connector)
		targets = append(targets, topic{name: name, partitions: 3})
	}
	c.kafka.createTopics(targets...)
	c.deployment = deploy(t, binary, l, workerConfig(cluster), connectors)
	return c
}

// restartBrokers runs one round. Every second round also kills a worker, in turn during the outage and just after it.
func (c *copies) restartBrokers(round int) {
	random := rand.New(rand.NewPCG(*seed, uint64(round)))
	victim := pick(random, c.deployment.workers)
	c.startFlow()
	time.Sleep(randomDuration(random, 2*time.Second))

	c.t.Logf("%s: round %d: stopping Kafka", time.Now().Format(time.TimeOnly), round)
	c.kafka.cluster.Stop(c.t)
	time.Sleep(*outage / 2)
	if round%4 == 2 {
		c.t.Logf("%s: round %d: killing a worker during the outage", time.Now().Format(time.TimeOnly), round)
		victim.kill()
		victim.start()
	}
	time.Sleep(*outage / 2)
	c.kafka.cluster.Start(c.t)
	back := time.Now()
	if round%4 == 0 {
		time.Sleep(randomDuration(random, 4*time.Second))
		c.t.Logf("%s: round %d: killing a worker after the outage", time.Now().Format(time.TimeOnly), round)
		victim.kill()
		victim.start()
	}

	// New records can hide an unfinished transaction, because their markers end it. So some rounds send none.
	if round%3 != 0 {
		c.awaitFlow()
	}
	c.verify(fmt.Sprint("after round ", round))
	c.kafka.cluster.AwaitInSync(c.t)
	c.t.Logf("round %d: all %d inputs are in each output once, %.0f s after Kafka came back", round, c.input.feed.count(), time.Since(back).Seconds())
}

// startFlow starts the feed, and waits until every connector commits new inputs.
func (c *copies) startFlow() {
	c.input.feed.start(c.t)
	c.awaitFlow()
}

// awaitFlow waits until every task is RUNNING, and every connector has committed an input that is not sent yet.
func (c *copies) awaitFlow() {
	c.t.Helper()
	target := c.input.feed.count() + 1
	c.await("the connectors do not flow", func() error {
		return errors.Join(c.checkSettled(target), c.deployment.checkRunning())
	})
}

// await is [awaitNoError] for checks that ask about every connector, and so should not run as often.
func (c *copies) await(problem string, check func() error) {
	c.t.Helper()
	err := poll(timeout, func() error {
		time.Sleep(time.Second)
		return check()
	})
	if err != nil {
		c.t.Fatalf("%s, after a wait of %v:\n%v", problem, timeout, err)
	}
}

// checkSettled returns an error for each connector that has not committed the inputs below target.
func (c *copies) checkSettled(target int) error {
	var problems []error
	for _, name := range c.names {
		if settled := c.input.settledBy(name); settled < target {
			status := c.deployment.workers[0].status(name)
			problems = append(problems, fmt.Errorf("%s has committed %d inputs, want %d; its status is %s", name, settled, target, status.Text))
		}
	}
	return errors.Join(problems...)
}

// checkTransactions returns an error if a transaction is open on an output, or on the groups' offsets.
func (c *copies) checkTransactions() error {
	open, err := c.kafka.openTransactions(append([]string{"__consumer_offsets"}, c.names...)...)
	if err == nil && len(open) > 0 {
		return fmt.Errorf("transactions are open on %v", open.Sorted())
	}
	return err
}

// verify stops the feed, lets the connectors finish, and reads every output from its start as a read_committed consumer.
func (c *copies) verify(when string) {
	c.t.Helper()
	c.input.feed.stop()
	sent := c.input.feed.count()
	c.await(when+", the connectors do not finish", func() error {
		return errors.Join(c.checkSettled(sent), c.checkTransactions(), c.deployment.checkRunning())
	})

	outputs := c.kafka.readAll(c.names...)
	for _, name := range c.names {
		h := history{sent: sent, keys: keys, fate: func(int) fate { return delivered }}
		for _, record := range outputs[name] {
			n, ok := inputNumber(record.Value)
			if !ok {
				c.t.Fatalf("%s, %s has the damaged record %.100q", when, name, record.Value)
			}
			h.output = append(h.output, n)
		}
		reportBrokenRules(c.t, when+", "+name, check(h))
	}
	if c.t.Failed() {
		c.t.FailNow()
	}
}
