//go:build real

package faults

import (
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

// TestRealModuleTopicNeedsAGrant gives a cluster the rights that it needs for everything but the topic of its modules.
func TestRealModuleTopicNeedsAGrant(t *testing.T) {
	const modules = workerGroup + "-plugins"
	secured := peer.FreeAddr(t)
	broker := peer.Kafka(t, map[string]string{
		"listeners":               "SASL_PLAINTEXT://" + secured,
		"authorizer.class.name":   "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":             "User:ANONYMOUS",
		"sasl.enabled.mechanisms": "PLAIN",
		"listener.name.sasl_plaintext.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required user_worker="secret";`,
	})
	kafka := connect(t, &peer.Cluster{Brokers: []*peer.Broker{broker}})
	kafka.createTopics(topic{name: "in", partitions: 1}, topic{name: "out", partitions: 1})
	ownTopics := kadm.NewACLs().Topics(workerGroup+"-configs", workerGroup+"-status", workerGroup+"-offsets", "in", "out")
	kafka.grant(ownTopics.ResourcePatternType(kadm.ACLPatternLiteral), kadm.OpRead, kadm.OpWrite, kadm.OpDescribe, kadm.OpCreate)
	kafka.grant(kadm.NewACLs().Groups(workerGroup, "connect-copy").ResourcePatternType(kadm.ACLPatternLiteral), kadm.OpRead, kadm.OpDescribe)
	kafka.grant(kadm.NewACLs().TransactionalIDs(workerGroup+"-").ResourcePatternType(kadm.ACLPatternPrefixed), kadm.OpWrite, kadm.OpDescribe)

	settings := config{"bootstrap.servers": secured, "plugin.path": filepath.Join(ownDir, pluginFolder), "plugin.push.enable": "true"}
	for _, prefix := range []string{"", "consumer.", "producer.", "admin."} {
		settings[prefix+"security.protocol"] = "SASL_PLAINTEXT"
		settings[prefix+"sasl.mechanism"] = "PLAIN"
		settings[prefix+"sasl.jaas.config"] = `org.apache.kafka.common.security.plain.PlainLoginModule required username="worker" password="secret";`
	}
	d := deploy(t, ferruleBinary(t), layout{brokers: 1, workers: 2}, settings, nil)
	for _, w := range d.workers {
		guesttest.Install(t, w.pluginFile("tiny"), guesttest.Tiny{Version: "1"}.Native())
	}
	w := d.workers[0]
	connector := copyConfig("copy", "in", "out").with(config{"tasks.max": "2", "transforms": "tiny", "transforms.tiny.type": "Tiny"})
	w.awaitValid(connector)
	d.create(connector)
	awaitVersion := func(version string) {
		t.Helper()
		for _, w := range d.workers {
			w.awaitPlugins("of the version "+version, func(p pluginInUse) bool { return p.Version == version })
		}
		await(t, "a record has passed the version "+version, func() bool {
			kafka.produce(&kgo.Record{Topic: "in", Value: []byte("{}")})
			copies := kafka.readAll("out")["out"]
			return len(copies) > 0 && string(copies[len(copies)-1].Headers[0].Value) == version
		})
	}
	awaitVersion("1")

	const advice = "grant the workers Read, Write and Describe on the topic " + modules + ", and either grant Create or"
	push := func() resttest.Answer {
		return w.api.Call("POST /ferrule/deployments", string(guesttest.Tiny{Version: "2"}.Native()), "Content-Type: application/wasm")
	}
	refusal := push()
	if refusal.Status != http.StatusConflict || !strings.Contains(refusal.Text, advice) {
		t.Errorf("a push got %d, want a refusal that says what to grant: %s", refusal.Status, refusal.Text)
	}
	await(t, "the status says what to grant", func() bool { return strings.Contains(w.status("copy").Text, advice) })
	if !strings.Contains(w.process.Logged(), advice) {
		t.Error("the log does not say what to grant")
	}

	kafka.grant(kadm.NewACLs().Topics(modules).ResourcePatternType(kadm.ACLPatternLiteral), kadm.OpRead, kadm.OpWrite, kadm.OpDescribe, kadm.OpCreate)
	await(t, "a push is accepted", func() bool { return push().Status == http.StatusAccepted })
	awaitVersion("2")
	await(t, "the status no longer asks for a grant", func() bool { return !strings.Contains(w.status("copy").Text, advice) })
}

// grant allows the user "worker" some operations on the resources.
func (k *kafkaClient) grant(resources *kadm.ACLBuilder, operations ...kadm.ACLOperation) {
	k.t.Helper()
	results, err := k.admin.CreateACLs(k.t.Context(), resources.Allow("User:worker").Operations(operations...))
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	must(k.t, err)
}
