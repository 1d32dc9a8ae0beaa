package confluent

import (
	"errors"
	"net/url"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/internal/schemaregistry"
	"github.com/ferrule-connect/ferrule/internal/standin/registry"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARuleThatIsAddedLaterStopsTheWriter(t *testing.T) {
	server, err := registry.Start("127.0.0.1:0")
	must(t, err)
	defer server.Close()
	s, err := configure("value.format=avro-confluent", "confluent-registry.url="+server.URL(), "stream.schema=card STRING")
	must(t, err)
	// This client remembers nothing of the rules, so the test need not wait for a minute.
	address, _ := url.Parse(server.URL())
	s.target.registry, err = schemaregistry.New(schemaregistry.Config{URLs: []*url.URL{address}, LatestTTL: time.Nanosecond})
	must(t, err)
	m, err := prepare(s, `{"card":"4111"}`)
	must(t, err)
	w := &writer{sink: s}
	out := m.Payload.(*output)
	value := func(r *kgo.Record) []byte { return r.Value }
	must(t, w.setSchemaID(t.Context(), out, out.encoders.value, "value", value))

	admin, err := sr.NewClient(sr.URLs(server.URL()))
	must(t, err)
	rules := &sr.SchemaRuleSet{DomainRules: []sr.SchemaRule{{Name: "pii", Type: "ENCRYPT", Mode: sr.SchemaRuleModeWriteRead}}}
	tagged := `{"type":"record","name":"row","fields":[{"name":"card","type":"string","confluent:tags":["PII"]}]}`
	_, err = admin.RegisterSchema(t.Context(), "a-value", sr.Schema{Schema: tagged, SchemaRuleSet: rules}, -1, -1)
	must(t, err)
	err = w.setSchemaID(t.Context(), out, out.encoders.value, "value", value)
	if !errors.Is(err, schemaregistry.ErrRule) {
		t.Errorf("got %v, want the rule to stop the writer", err)
	}
}
