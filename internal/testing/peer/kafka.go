package peer

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/magiconair/properties"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Broker is a running Apache Kafka broker.
type Broker struct {
	*process
	Addr string // host:port of the PLAINTEXT listener
}

// A User is an account that may log in by SCRAM-SHA-256 and SCRAM-SHA-512.
type User struct {
	Name, Password string
}

// Kafka starts a broker that is its own KRaft controller, waits until it serves, and stops it when the test
// ends. It creates no topics on demand.
//
// The extra properties replace the harness's own, except that "listeners", "advertised.listeners"
// and "listener.security.protocol.map" add to them. Take addresses from [FreeAddr].
func Kafka(t testing.TB, extra map[string]string, users ...User) *Broker {
	t.Helper()
	return startKafka(t, quickStart, extra, users)
}

// BusyKafka is [Kafka] on a JVM that favours peak speed over a quick start.
func BusyKafka(t testing.TB, extra map[string]string) *Broker {
	t.Helper()
	return startKafka(t, AsShipped("-Xms1G", "-Xmx1G"), extra, nil)
}

func startKafka(t testing.TB, flags []string, extra map[string]string, users []User) *Broker {
	t.Helper()
	Classpath(t, "kafka") // This may take minutes, during which a chosen port could be lost.
	b := &Broker{Addr: FreeAddr(t)}
	controller := FreeAddr(t)
	props := brokerProperties(1, b.Addr, controller, extra)
	props["process.roles"] = "broker,controller"
	props["controller.quorum.voters"] = "1@" + controller
	props["listeners"] += ",CONTROLLER://" + controller

	var formatArgs []string
	for _, u := range users {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			formatArgs = append(formatArgs, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, u.Name, u.Password))
		}
	}
	if jwks := extra["sasl.oauthbearer.jwks.endpoint.url"]; jwks != "" {
		flags = append(slices.Clip(flags), "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+jwks)
	}
	b.process = newProcess(t, "Kafka", kafkaCommand(t, flags, newClusterID(), props, formatArgs...), b.listsItself)
	b.Start(t)
	return b
}

// kafkaCommand returns the command that runs one Kafka node, on a data folder of its own.
func kafkaCommand(t testing.TB, flags []string, clusterID string, props map[string]string, formatArgs ...string) func() *exec.Cmd {
	t.Helper()
	dir := t.TempDir()
	props["log.dirs"] = filepath.Join(dir, "data")
	args := append([]string{writeProperties(t, dir, "server.properties", props), "--cluster-id=" + clusterID}, formatArgs...)
	// The command does not take the test's context, because cleanups that run before ours may still need the broker.
	return func() *exec.Cmd { return java(context.Background(), t, "kafka", "Broker.java", flags, args) }
}

// newClusterID returns a random id in the form that Kafka requires.
func newClusterID() string {
	return base64.RawURLEncoding.EncodeToString([]byte(rand.Text()[:16]))
}

// listsItself succeeds only after the controller has let the broker into the cluster.
func (b *Broker) listsItself(ctx context.Context, _ *process) error {
	metadata, err := b.Metadata(ctx)
	if err != nil {
		return err
	}
	for _, listed := range metadata.Brokers {
		if fmt.Sprintf("%s:%d", listed.Host, listed.Port) == b.Addr {
			return nil
		}
	}
	return errors.New("it does not list itself as a broker")
}

// Metadata returns what this very broker knows of the cluster and all its topics.
func (b *Broker) Metadata(ctx context.Context) (*kmsg.MetadataResponse, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.RequestRetries(0))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
}

// brokerProperties returns the settings of a broker that listens on addr, and whose controller is another process.
func brokerProperties(id int, addr, controller string, extra map[string]string) map[string]string {
	props := map[string]string{
		"process.roles":              "broker",
		"node.id":                    strconv.Itoa(id),
		"controller.quorum.voters":   controllerID + "@" + controller,
		"controller.listener.names":  "CONTROLLER",
		"inter.broker.listener.name": "PLAINTEXT",

		"auto.create.topics.enable":        "false",
		"group.initial.rebalance.delay.ms": "0",
		"group.min.session.timeout.ms":     "500",
		"log.cleaner.dedupe.buffer.size":   "4194304",
		"num.network.threads":              "1",

		"offsets.topic.num.partitions":             "1",
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.num.partitions":     "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
	}
	maps.Copy(props, extra)
	for name, own := range map[string]string{
		"listeners":                      "PLAINTEXT://" + addr,
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL",
	} {
		props[name] = strings.TrimSuffix(own+","+extra[name], ",")
	}
	if others := extra["advertised.listeners"]; others != "" {
		props["advertised.listeners"] = "PLAINTEXT://" + addr + "," + others
	}
	return props
}

func writeProperties(t testing.TB, dir, name string, props map[string]string) string {
	t.Helper()
	var text strings.Builder
	_, err := properties.LoadMap(props).Write(&text, properties.ISO_8859_1)
	check(t, err)
	return write(t, dir, name, text.String())
}
