//go:build real

package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

// A rivalry is Kafka Connect and Ferrule on one broker, each a distributed worker in a cluster of its own.
type rivalry struct {
	kafka      *kafkatest.Cluster
	connectURL string
	dir        string
}

func TestRealConnect(t *testing.T) {
	broker := peer.Kafka(t, nil)
	connect := peer.Connect(t, peer.ConnectOptions{Brokers: broker.Addr, Group: "java", Properties: map[string]string{"offset.flush.interval.ms": "200"}})
	r := rivalry{kafkatest.Connect(t, broker.Addr), connect.URL, t.TempDir()}
	t.Run("gives the same answers", r.sameAnswers)
	t.Run("hands over a sink", r.migrateSink)
	t.Run("hands over a source", r.migrateSource)
	t.Run("has a client that drives Ferrule", r.thirdPartyClient)
}

// ferrule starts a worker in a new group.
func (r rivalry) ferrule(t *testing.T, group string, more ...string) *resttest.Client {
	lines := []string{
		"bootstrap.servers=" + r.kafka.Addr, "listeners=http://127.0.0.1:0", "group.id=" + group, "file.allowed.paths=" + r.dir,
		"key.converter=StringConverter", "value.converter=StringConverter", "offset.flush.interval.ms=200", "consumer.heartbeat.interval.ms=200",
	}
	for _, store := range []string{"config", "offset", "status"} {
		lines = append(lines, fmt.Sprintf("%s.storage.topic=%s-%[1]s", store, group), store+".storage.replication.factor=1")
	}
	api := resttest.Connect(t, start(t, "run", writeFile(t, "worker.properties", append(lines, more...)...)).await(`rest=(\S+)`)[1])
	api.Await("/health", "status", "healthy")
	return api
}

func numbered(from, to int, format string) (lines []string) {
	for n := from; n < to; n++ {
		lines = append(lines, fmt.Sprintf(format, n))
	}
	return lines
}

func linesOf(path string) []string {
	text, _ := os.ReadFile(path) // It may not be there yet.
	return strings.Fields(string(text))
}

func (r rivalry) migrateSink(t *testing.T) {
	const half, partitions = 3000, 3
	r.kafka.CreateTopic("moving", partitions)
	all := numbered(0, 2*half, "record-%04d")
	send := func(values []string) {
		var records []*kgo.Record
		for i, v := range values {
			records = append(records, &kgo.Record{Topic: "moving", Partition: int32(i % partitions), Value: []byte(v)})
		}
		r.kafka.Produce(records...)
	}
	out := filepath.Join(r.dir, "moved.txt")
	connect := resttest.Connect(t, r.connectURL)
	send(all[:half])
	connect.Want(http.StatusCreated, "PUT /connectors/moving/config", map[string]string{"connector.class": "FileStreamSink", "topics": "moving", "file": out})
	r.kafka.AwaitCommitted("connect-moving", half)
	connect.Want(http.StatusNoContent, "PUT /connectors/moving/stop", nil)
	connect.Await("/connectors/moving/status", "tasks", "[]")
	send(all[half:])
	if got := len(linesOf(out)); got != half {
		t.Fatalf("Connect has written %d lines", got)
	}

	ferrule := r.ferrule(t, "sinks")
	ferrule.Want(http.StatusCreated, "PUT /connectors/moving/config", connect.Want(http.StatusOK, "GET /connectors/moving/config", nil).Text)
	r.kafka.AwaitCommitted("connect-moving", 2*half)
	if got := linesOf(out); !slices.Equal(slices.Sorted(slices.Values(got)), all) {
		t.Errorf("the file has %d lines, which are not each of the %d records once", len(got), len(all))
	}
	connect.Want(http.StatusNoContent, "DELETE /connectors/moving", nil)
}

func (r rivalry) migrateSource(t *testing.T) {
	const half = 500
	r.kafka.CreateTopic("lines", 1)
	in, all := filepath.Join(r.dir, "lines.txt"), numbered(0, 2*half, "line-%04d")
	write := func(lines []string) {
		if err := os.WriteFile(in, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	connect, config := resttest.Connect(t, r.connectURL), map[string]string{"connector.class": "FileStreamSource", "topic": "lines", "file": in}
	write(all[:half])
	connect.Want(http.StatusCreated, "PUT /connectors/lines/config", config)
	connect.Await("/connectors/lines/offsets", "offsets/0/offset/position", fmt.Sprint(half*len("line-0000\n")))
	connect.Want(http.StatusNoContent, "PUT /connectors/lines/stop", nil)
	connect.Await("/connectors/lines/status", "tasks", "[]")
	write(all)

	ferrule := r.ferrule(t, "sources")
	ferrule.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "lines", "config": config, "initial_state": "STOPPED"})
	ferrule.Want(http.StatusOK, "PATCH /connectors/lines/offsets", connect.Want(http.StatusOK, "GET /connectors/lines/offsets", nil).Text)
	ferrule.Want(http.StatusAccepted, "PUT /connectors/lines/resume", nil)
	for i, record := range r.kafka.Consume("lines", 2*half) {
		if string(record.Value) != all[i] {
			t.Fatalf("record %d is %s", i, record.Value)
		}
	}
	connect.Want(http.StatusNoContent, "DELETE /connectors/lines", nil)
}

func (r rivalry) thirdPartyClient(t *testing.T) {
	r.kafka.CreateTopic("driven", 2)
	r.kafka.Values("driven", "a", "b")
	api := r.ferrule(t, "driven", "rest.auth.basic.users.ops=open-sesame")
	if out, err := peer.Python(t, "connect-py", "life.py", api.URL, "ops:open-sesame", "driven", filepath.Join(r.dir, "driven.txt")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
