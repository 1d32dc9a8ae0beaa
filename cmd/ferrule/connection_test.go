package main

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/standin/broker"
)

// finish runs ferrule to its end.
func finish(t *testing.T, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	command, log := exec.CommandContext(t.Context(), "ferrule", args...), &strings.Builder{}
	command.Env, command.Stderr = append(command.Environ(), cacheEnv()...), log
	out, err := command.Output()
	return string(out), log.String(), err
}

func startBroker(t *testing.T, options ...kfake.Opt) *broker.Broker {
	t.Helper()
	kafka, err := broker.Start("127.0.0.1:0", "", options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(kafka.Close)
	return kafka
}

func TestScanListsTheTopicsOfAWorkersKafka(t *testing.T) {
	kafka := startBroker(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "admin", "hunter2"),
		kfake.SeedTopics(1, "orders", "orders-dead", "007", "_schemas", "ferrule-starting-states"))
	worker := func(password string) string {
		return writeFile(t, "worker.properties", "bootstrap.servers="+kafka.Addr(), "security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN",
			`sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" password="`+password+`";`)
	}
	secret := writeFile(t, "secret.yaml", "{kind: secret, metadata: {name: pw}, spec: {value_literal: hunter2}}")
	out, log, err := finish(t, "connection", "scan", secret, "--worker", worker("hunter2"), "--exclude-pattern=.*-dead", "--output-resource-name-template=eu.{stream-name}",
		"--prop=cluster.id=lkc-1", "--prop=cluster.bootstrap.servers=127.0.0.1:1", "--prop=cluster.api.key=KEY", "--prop=cluster.api.secret=pw")
	if err != nil || log != "" || strings.Contains(out, "hunter2") {
		t.Fatalf("%v\n%s%s", err, out, log)
	}
	want := []string{`stream_name: "007"`, "topic: eu.007", "stream_name: orders", "topic: eu.orders"}
	if got := regexp.MustCompile(`(stream_name|topic): .*`).FindAllString(out, -1); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if out, log, err := finish(t, "validate", writeFile(t, "connection.yaml", out), secret); err != nil {
		t.Errorf("validate: %v\n%s%s", err, out, log)
	}

	out, log, err = finish(t, "connection", "scan", "--worker", worker("hunter3"))
	if err == nil || out != "" || !strings.Contains(log, "listing the topics of "+kafka.Addr()) || strings.Contains(log, "hunter3") {
		t.Errorf("with a wrong password: %v\n%s%s", err, out, log)
	}
}

func TestScanLeavesOutTheTopicsThatAClusterMakes(t *testing.T) {
	kafka := startBroker(t, kfake.SeedTopics(1, "orders"))
	file := writeFile(t, "worker.properties", "bootstrap.servers="+kafka.Addr(), "group.id=g", "listeners=")
	worker := start(t, "run", file)
	worker.await("joined the group")
	out, log, err := finish(t, "connection", "scan", "--worker", file)
	if got := regexp.MustCompile(`stream_name: .*`).FindAllString(out, -1); err != nil || !slices.Equal(got, []string{"stream_name: orders"}) {
		t.Errorf("got %q (%v)\n%s", got, err, log)
	}
	worker.stop()
}

func TestLoadLeavesOutAnInactiveConnection(t *testing.T) {
	document := func(name, active string) string {
		return "---\n{kind: connection, metadata: {name: " + name + "}, spec: {connector: confluent-cloud, stream_name: s, execution: {active: " + active + "},\n" +
			"properties: {cluster.id: a, cluster.bootstrap.servers: '127.0.0.1:1', cluster.producer.security.protocol: PLAINTEXT}}}"
	}
	worker, err := new(workerFlags).read()
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	_, configs, err := new(cli).load(t.Context(), &checker{out: &out}, worker, []string{writeFile(t, "c.yaml", document("off", "false"), document("on", "true"))}, (*host.Worker).Validate)
	if err != nil || len(configs) != 1 || configs[0]["name"] != "on" || strings.Count(out.String(), "c.yaml:2: warning: spec.execution.active: is false") != 1 {
		t.Errorf("got %v, %v\n%s", configs, err, &out)
	}
}
