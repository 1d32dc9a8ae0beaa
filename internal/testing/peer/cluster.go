package peer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
)

// controllerID is the node id of a controller that is a process of its own. Brokers are numbered from 1.
const controllerID = "100"

// A Cluster is a running Apache Kafka cluster. Each of its brokers can be stopped, killed, frozen and started alone.
type Cluster struct {
	Brokers []*Broker
}

// KafkaCluster starts one broker for each set of extra properties, which are as for [Kafka].
// A topic's default replication factor is the number of brokers. With several brokers, a write needs two in-sync replicas.
//
// Several brokers get a separate controller, which stays up. If each broker were a controller too, and all were stopped
// together, the last one would have no quorum to grant its controlled shutdown, and would wait for minutes.
func KafkaCluster(t testing.TB, extras ...map[string]string) *Cluster {
	t.Helper()
	if len(extras) == 1 {
		return &Cluster{Brokers: []*Broker{Kafka(t, extras[0])}}
	}
	Classpath(t, "kafka") // This may take minutes, during which a chosen port could be lost.
	clusterID := newClusterID()
	controllerAddr := FreeAddr(t)
	// Of two heap sizes, the JVM takes the later one.
	flags := append(slices.Clip(quickStart), "-Xmx384m")

	c := new(Cluster)
	for i, extra := range extras {
		b := &Broker{Addr: FreeAddr(t)}
		props := brokerProperties(i+1, b.Addr, controllerAddr, replicated(len(extras), extra))
		b.process = newProcess(t, fmt.Sprint("Kafka broker ", i+1), kafkaCommand(t, flags, clusterID, props), b.listsItself)
		c.Brokers = append(c.Brokers, b)
	}

	// The controller applies some of the brokers' settings, such as their session timeout and the defaults of topics.
	props := replicated(len(extras), extras[0])
	delete(props, "advertised.listeners")
	maps.Copy(props, map[string]string{
		"process.roles":                  "controller",
		"node.id":                        controllerID,
		"controller.quorum.voters":       controllerID + "@" + controllerAddr,
		"controller.listener.names":      "CONTROLLER",
		"listeners":                      "CONTROLLER://" + controllerAddr,
		"listener.security.protocol.map": "CONTROLLER:PLAINTEXT",
	})
	launch(t, "Kafka controller", kafkaCommand(t, flags, clusterID, props), listens(controllerAddr))
	c.Start(t)
	return c
}

// replicated returns the settings that keep a copy of every topic on each broker, with the extra ones on top.
func replicated(brokers int, extra map[string]string) map[string]string {
	count := fmt.Sprint(brokers)
	props := map[string]string{
		"default.replication.factor":               count,
		"min.insync.replicas":                      "2",
		"offsets.topic.num.partitions":             count,
		"offsets.topic.replication.factor":         count,
		"transaction.state.log.num.partitions":     count,
		"transaction.state.log.replication.factor": count,
		"transaction.state.log.min.isr":            "2",
	}
	maps.Copy(props, extra)
	return props
}

// Addrs returns the host:port of each broker's PLAINTEXT listener.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, b := range c.Brokers {
		addrs = append(addrs, b.Addr)
	}
	return addrs
}

// Stop sends SIGTERM to all brokers at once, and waits until they have exited.
func (c *Cluster) Stop(t testing.TB) {
	t.Helper()
	for _, b := range c.Brokers {
		b.terminate(t)
	}
	for _, b := range c.Brokers {
		b.awaitExit(t)
	}
}

// Start starts all brokers at once, and waits until each of them serves.
func (c *Cluster) Start(t testing.TB) {
	t.Helper()
	for _, b := range c.Brokers {
		b.spawn(t)
	}
	for _, b := range c.Brokers {
		b.awaitServing(t)
	}
}

// AwaitInSync waits until every broker says that each partition has a leader, and that all its replicas are in sync.
func (c *Cluster) AwaitInSync(t testing.TB) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	for _, b := range c.Brokers {
		for err := b.checkInSync(ctx); err != nil; err = b.checkInSync(ctx) {
			select {
			case <-ctx.Done():
				t.Fatalf("peer: Kafka's replicas are not in sync after %v: %v", timeout, err)
			case <-time.After(200 * time.Millisecond):
			}
		}
	}
}

func (b *Broker) checkInSync(ctx context.Context) error {
	metadata, err := b.Metadata(ctx)
	if err != nil {
		return err
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			if p.Leader < 0 || len(p.ISR) < len(p.Replicas) {
				return fmt.Errorf("partition %d of %s has the leader %d and the in-sync replicas %v", p.Partition, *topic.Topic, p.Leader, p.ISR)
			}
		}
	}
	return nil
}
