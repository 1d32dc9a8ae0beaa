//go:build real

package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/internal/schemaregistry"
	"github.com/ferrule-connect/ferrule/internal/standin/registry"
	"github.com/ferrule-connect/ferrule/internal/testing/certtest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

const (
	cloudKey, cloudSecret       = "ABCDERAAFNJDHZL", "cl0ud/s3cret+of=the-key"
	registryKey, registrySecret = "ABCDJ6B2WQMHXL7K", "r3gistry-s3cret"
)

// A cloud is a real Kafka that takes SASL_SSL with PLAIN, a stand-in for its registry, and the worker's own Kafka.
type cloud struct {
	id             string
	addr           string
	registry       *registry.Server
	source, target string // their plaintext addresses, for the test's own use
}

func newCloud(t *testing.T) *cloud {
	authority, listener := certtest.Issue("authority", nil), peer.FreeAddr(t)
	server := certtest.Issue("127.0.0.1", authority)
	// The workers trust it as they would a public authority, with no setting.
	t.Setenv("SSL_CERT_FILE", writeFile(t, "authority.pem", authority.PEM()))
	c := &cloud{addr: listener, source: peer.Kafka(t, nil).Addr}
	c.target = peer.Kafka(t, map[string]string{
		"listeners": "SASL_SSL://" + listener, "num.partitions": "3",
		"ssl.keystore.type": "PEM", "ssl.keystore.key": server.KeyPEM(), "ssl.keystore.certificate.chain": server.PEM(),
		"sasl.enabled.mechanisms":                       "PLAIN",
		"listener.name.sasl_ssl.plain.sasl.jaas.config": fmt.Sprintf("org.apache.kafka.common.security.plain.PlainLoginModule required user_%s=%q;", cloudKey, cloudSecret),
	}).Addr
	metadata, err := kafkatest.Connect(t, c.target).Admin.BrokerMetadata(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	c.registry, err = registry.Start("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.registry.Close)
	c.registry.Require("Basic " + base64.StdEncoding.EncodeToString([]byte(registryKey+":"+registrySecret)))
	c.id = metadata.Cluster
	return c
}

func (c *cloud) worker(t *testing.T) string {
	return writeFile(t, "worker.properties", "listeners=", "bootstrap.servers="+c.source, "offset.flush.interval.ms=100",
		"consumer.session.timeout.ms=3000", "consumer.heartbeat.interval.ms=300")
}

// connector writes one that reads the stream of its own name. Later settings win.
func (c *cloud) connector(t *testing.T, name string, settings ...string) string {
	config := map[string]string{
		"name": name, "connector.class": "confluent-cloud", "topics": name,
		"cluster.id": c.id, "cluster.bootstrap.servers": c.addr, "cluster.api.key": cloudKey, "cluster.api.secret": cloudSecret,
		"confluent-registry.url": c.registry.URL(), "confluent-registry.api-key": registryKey, "confluent-registry.api-secret": registrySecret,
	}
	for i := 0; i < len(settings); i += 2 {
		config[settings[i]] = settings[i+1]
	}
	text, _ := json.Marshal(config) // Strings always encode.
	return writeFile(t, name+".json", string(text))
}

// countRecords returns how many records a topic has been given.
func countRecords(t *testing.T, kafka *kafkatest.Cluster, topic string) (sum int) {
	ends, _ := kafka.Admin.ListEndOffsets(t.Context(), topic) // A topic that does not exist has none.
	ends.Each(func(o kadm.ListedOffset) { sum += int(max(o.Offset, 0)) })
	return sum
}

// A reading is a question to testdata/peers/flink/Formats.java.
type reading struct {
	Format   string         `json:"format"`
	Columns  string         `json:"columns"`
	Schemas  map[int]string `json:"schemas"`
	Messages [][]byte       `json:"messages"`
}

// reading takes the schemas from the registry, as a consumer would: by the ids in the messages.
func (c *cloud) reading(t *testing.T, format, columns string, records []*kgo.Record, part func(*kgo.Record) []byte) reading {
	client, err := sr.NewClient(sr.URLs(c.registry.URL()), sr.BasicAuth(registryKey, registrySecret))
	if err != nil {
		t.Fatal(err)
	}
	r := reading{Format: format, Columns: columns, Schemas: map[int]string{}}
	for _, record := range records {
		r.Messages = append(r.Messages, part(record))
		if id, _, framed := schemaregistry.Unframe(part(record)); framed && format != "avro" && r.Schemas[id.Number] == "" {
			schema, err := client.SchemaByID(t.Context(), id.Number)
			if err != nil {
				t.Fatal(err)
			}
			r.Schemas[id.Number] = schema.Schema
		}
	}
	return r
}

func recordKey(r *kgo.Record) []byte   { return r.Key }
func recordValue(r *kgo.Record) []byte { return r.Value }

// readWithFlink returns the rows of each reading, as Flink prints them.
func readWithFlink(t *testing.T, readings ...reading) (rows [][]string) {
	var input, stderr bytes.Buffer
	for _, r := range readings {
		if err := json.NewEncoder(&input).Encode(r); err != nil {
			t.Fatal(err)
		}
	}
	cmd := peer.Java(t, "flink", "Formats.java")
	cmd.Stdin, cmd.Stderr = &input, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	answers := json.NewDecoder(bytes.NewReader(out))
	for _, r := range readings {
		var answer struct {
			Rows  []string
			Error string
		}
		if err := answers.Decode(&answer); err != nil || answer.Error != "" {
			t.Fatalf("Flink reading %s: %v %s", r.Format, err, answer.Error)
		}
		rows = append(rows, answer.Rows)
	}
	return rows
}
