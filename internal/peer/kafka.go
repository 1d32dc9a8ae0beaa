package peer

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/magiconair/properties"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	startTimeout = 3 * time.Minute
	logTailLines = 60
)

// A Broker is a running Apache Kafka broker that is its own KRaft controller.
type Broker struct {
	Addr string // host:port of the PLAINTEXT listener
}

// A User is an account that may log in by SCRAM-SHA-256 and SCRAM-SHA-512.
type User struct {
	Name, Password string
}

// Kafka starts a broker, waits until it serves, and stops it when the test
// ends. It creates no topics on demand.
//
// The extra properties replace the harness's own, except that "listeners" and
// "listener.security.protocol.map" add to them. Take addresses from [FreeAddr].
func Kafka(t testing.TB, extra map[string]string, users ...User) *Broker {
	t.Helper()
	Classpath(t, "kafka") // may take minutes, during which a chosen port could be lost
	dir := t.TempDir()
	b := &Broker{Addr: FreeAddr(t)}

	args := []string{filepath.Join(dir, "server.properties")}
	var text strings.Builder
	_, err := brokerProperties(t, b.Addr, dir, extra).Write(&text, properties.ISO_8859_1)
	check(t, err)
	check(t, os.WriteFile(args[0], []byte(text.String()), 0o600))
	for _, u := range users {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			args = append(args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, u.Name, u.Password))
		}
	}
	var flags []string
	if jwks := extra["sasl.oauthbearer.jwks.endpoint.url"]; jwks != "" {
		flags = append(flags, "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+jwks)
	}

	log, err := os.Create(filepath.Join(dir, "broker.log"))
	check(t, err)
	defer func() { check(t, log.Close()) }()
	// Not the test's context: cleanups that run before ours may still need the broker.
	running, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	cmd := java(running, t, "kafka", "Broker.java", flags, args)
	cmd.Stdout, cmd.Stderr = log, log
	_, err = cmd.StdinPipe() // the broker halts when this closes
	check(t, err)
	check(t, cmd.Start())

	var waiter sync.WaitGroup
	waiter.Go(func() {
		_ = cmd.Wait() // it ends by our kill, or else its log says why
		stop()
	})
	t.Cleanup(func() {
		stop()
		waiter.Wait()
		if t.Failed() {
			t.Logf("the end of the broker's log:\n%s", tail(log.Name()))
		}
	})
	b.awaitServing(running, t)
	return b
}

func brokerProperties(t testing.TB, addr, dir string, extra map[string]string) *properties.Properties {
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
	return properties.LoadMap(props)
}

// awaitServing returns once the broker lists itself, which it does only after
// the controller has let it into the cluster. running ends if the process does.
func (b *Broker) awaitServing(running context.Context, t testing.TB) {
	t.Helper()
	ctx, cancel := context.WithTimeout(running, startTimeout)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.RequestRetries(0), kgo.MetadataMinAge(50*time.Millisecond))
	check(t, err)
	defer client.Close()
	for {
		meta, err := kadm.NewClient(client).BrokerMetadata(ctx)
		if err == nil && len(meta.Brokers) > 0 {
			return
		}
		select {
		case <-ctx.Done():
			t.Fatalf("peer: the broker exited, or did not serve within %v: %v", startTimeout, err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// handedOut holds the addresses that FreeAddr returned, since the system may
// offer a port again before the peer that it was meant for has bound it.
var handedOut sync.Map

// FreeAddr returns a loopback host:port on which nothing listens, and never the same one twice.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for {
		l, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
		check(t, err)
		addr := l.Addr().String()
		check(t, l.Close())
		if _, taken := handedOut.LoadOrStore(addr, true); !taken {
			return addr
		}
	}
}

func tail(file string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(string(text), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}
