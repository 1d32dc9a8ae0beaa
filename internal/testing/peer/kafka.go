package peer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/magiconair/properties"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Broker is a running Apache Kafka broker that is its own KRaft controller.
type Broker struct {
	*process
	Addr string // host:port of the PLAINTEXT listener
}

// A User is an account that may log in by SCRAM-SHA-256 and SCRAM-SHA-512.
type User struct {
	Name, Password string
}

// Kafka starts a broker, waits until it serves, and stops it when the test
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
	Classpath(t, "kafka") // may take minutes, during which a chosen port could be lost
	dir := t.TempDir()
	b := &Broker{Addr: FreeAddr(t)}

	args := []string{writeProperties(t, dir, "server.properties", brokerProperties(t, b.Addr, dir, extra))}
	for _, u := range users {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			args = append(args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, u.Name, u.Password))
		}
	}
	if jwks := extra["sasl.oauthbearer.jwks.endpoint.url"]; jwks != "" {
		flags = append(slices.Clip(flags), "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+jwks)
	}

	// Not the test's context: cleanups that run before ours may still need the broker.
	b.process = launch(t, "Kafka", func() *exec.Cmd { return java(context.Background(), t, "kafka", "Broker.java", flags, args) }, b.listsItself)
	return b
}

// listsItself succeeds only after the controller has let the broker into the cluster.
func (b *Broker) listsItself(ctx context.Context, _ *process) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.RequestRetries(0))
	if err != nil {
		return err
	}
	defer client.Close()
	meta, err := kadm.NewClient(client).BrokerMetadata(ctx)
	if err == nil && len(meta.Brokers) == 0 {
		return errors.New("it lists no broker")
	}
	return err
}

func brokerProperties(t testing.TB, addr, dir string, extra map[string]string) map[string]string {
	t.Helper()
	controller := FreeAddr(t)
	props := map[string]string{
		"process.roles":              "broker,controller",
		"node.id":                    "1",
		"controller.quorum.voters":   "1@" + controller,
		"controller.listener.names":  "CONTROLLER",
		"inter.broker.listener.name": "PLAINTEXT",
		"log.dirs":                   filepath.Join(dir, "data"),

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
		"listeners":                      "PLAINTEXT://" + addr + ",CONTROLLER://" + controller,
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
