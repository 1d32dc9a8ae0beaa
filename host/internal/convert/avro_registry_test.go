package convert

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/java"
)

const (
	seven      = "\x00\x00\x00\x00\x01\x0e" // one int, 7, with the schema 1
	manual     = "auto.register.schemas=false "
	useLatest  = manual + "use.latest.version=true "
	associated = "value.subject.name.strategy=" + strategyPackage + "AssociatedNameStrategy "
)

func record(fields string) string {
	return `{"type":"record","name":"Order","namespace":"shop","fields":[` + fields + `]}`
}

func oneInt(name string) string { return record(`{"name":"` + name + `","type":"int"}`) }

func (f avroFixture) registerWith(subject string, s sr.Schema) {
	f.Helper()
	if _, err := f.admin.RegisterSchema(f.Context(), subject, s, -1, -1); err != nil {
		f.Fatal(err)
	}
}

// read returns the value as text, or the error.
func (f avroFixture) read(c Converter, topic, p string) string {
	var out abi.Builder
	if _, err := c.Read(f.Context(), &out, topic, []byte(p)); err != nil {
		return err.Error()
	}
	return string(java.AppendText(nil, abi.Value(out)))
}

// front puts routes in front of the stand-in, and returns the setting that uses them.
func (f avroFixture) front(routes map[string]http.HandlerFunc) string {
	standIn, _ := url.Parse(f.server.URL())
	mux := http.NewServeMux()
	mux.Handle("/", httputil.NewSingleHostReverseProxy(standIn))
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewServer(mux)
	f.Cleanup(server.Close)
	return "schema.registry.url=" + server.URL + " "
}

func answer(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func noSubject(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, `{"error_code":40401}`, http.StatusNotFound)
}

func (f avroFixture) expect(got, want string) {
	f.Helper()
	if !strings.Contains(got, want) {
		f.Errorf("got %s, want %s", got, want)
	}
}

func TestAvroReadsAnIDInItsSubjectsContext(t *testing.T) {
	f := startAvro(t)
	f.register("people-value", oneInt("age"))
	f.register(":.eu:orders-value", oneInt("amount"))
	c := f.values("")
	for range 2 {
		f.expect(f.read(c, "people", seven), "Struct{age=7}")
		f.expect(f.read(c, "orders", seven), "Struct{amount=7}")
	}
	plain := abi.Data{Value: abi.Map(abi.String("amount"), abi.Int(abi.KindInt64, 7))}
	f.expect(f.trip(f.values(manual+"use.schema.id=1"), plain), "Struct{amount=7}")

	money := func(field string) string {
		return `{"type":"record","name":"shop.Money","fields":[{"name":"` + field + `","type":"int"}]}`
	}
	f.register("money", money("dollars"))
	f.register(":.eu:money", money("euros"))
	f.registerWith(":.eu:bills-value", sr.Schema{
		Schema:     record(`{"name":"sum","type":"Money"}`),
		References: []sr.SchemaReference{{Name: "shop.Money", Subject: "money", Version: 1}},
	})
	f.expect(f.read(c, "bills", "\x00\x00\x00\x00\x03\x0e"), "Struct{sum=Struct{euros=7}}")
}

func ruled(schema, kind string, mode sr.SchemaRuleMode) sr.Schema {
	rules := []sr.SchemaRule{{Name: "pii", Type: kind, Mode: mode, OnFailure: "ERROR,NONE"}}
	if mode == sr.SchemaRuleModeUpgrade {
		return sr.Schema{Schema: schema, SchemaRuleSet: &sr.SchemaRuleSet{MigrationRules: rules}}
	}
	return sr.Schema{Schema: schema, SchemaRuleSet: &sr.SchemaRuleSet{DomainRules: rules}}
}

func TestAvroWritesNothingUnderARule(t *testing.T) {
	f := startAvro(t)
	f.registerWith("orders-value", ruled(oneInt("id"), "ENCRYPT", sr.SchemaRuleModeWriteRead))
	// This registry adds a rule from its own configuration to a subject that is new.
	adding := f.front(map[string]http.HandlerFunc{
		"GET /subjects/orders-value/versions/latest": noSubject,
		"POST /subjects/orders-value/versions":       answer(`{"id":9,"ruleSet":{"encodingRules":[{"name":"pii","type":"ENCRYPT_PAYLOAD","mode":"WRITEREAD"}]}}`),
	})
	for _, settings := range []string{"", manual, useLatest, manual + "use.schema.id=1", adding} {
		p, err := f.values(settings).Write(t.Context(), []byte{}, "orders", avroOrder())
		if p != nil || blame(err) != "task" || !strings.Contains(err.Error(), `rule "pii"`) {
			t.Errorf("%s: wrote %q, %v; want the task to fail", settings, p, err)
		}
	}
	if versions, err := f.admin.SubjectVersions(t.Context(), "orders-value"); len(versions) != 1 {
		t.Errorf("the subject has the versions %v, %v", versions, err)
	}
}

func TestAvroSeesARuleThatIsAddedLater(t *testing.T) {
	f := startAvro(t)
	order := avroOrder()
	var running []Converter
	for _, settings := range []string{"", manual, useLatest, manual + "use.schema.id=1"} {
		c := f.values("latest.cache.ttl.sec=1 " + settings)
		f.expect(f.trip(c, order), "Struct{id=7}")
		running = append(running, c)
	}
	f.registerWith("orders-value", ruled(oneInt("id"), "ENCRYPT", sr.SchemaRuleModeWriteRead))
	time.Sleep(time.Second)

	f.server.Fail(http.StatusNotFound) // A proxy that has lost the registry does not show that there are no rules.
	for i, c := range running {
		p, err := c.Write(t.Context(), []byte{}, "orders", order)
		if p != nil || !failure.IsTemporary(err) {
			t.Errorf("converter %d wrote %q, %v; want an outage", i, p, err)
		}
	}
	f.server.Fail(0)
	for i, c := range append(running, f.values(manual+"use.schema.id=1")) {
		p, err := c.Write(t.Context(), []byte{}, "orders", order)
		if p != nil || blame(err) != "task" || !strings.Contains(err.Error(), `rule "pii"`) {
			t.Errorf("converter %d wrote %q, %v; want the task to fail", i, p, err)
		}
	}
}

func TestAvroReadsThroughAProxyThatAllowsOnlyGET(t *testing.T) {
	f := startAvro(t)
	front := f.front(map[string]http.HandlerFunc{
		"GET /schemas/ids/1": answer(fmt.Sprintf(`{"schema":%q}`, oneInt("id"))),
		"POST /":             func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusMethodNotAllowed) },
	})
	f.expect(f.read(f.values(front), "orders", seven), "Struct{id=7}")
}

func TestAvroReadsNothingUnderARule(t *testing.T) {
	f := startAvro(t)
	f.registerWith("orders-value", ruled(oneInt("id"), "ENCRYPT", sr.SchemaRuleModeWriteRead))
	f.expect(f.read(f.values(""), "orders", seven), `reading it takes the ENCRYPT rule "pii"`)

	f = startAvro(t)
	f.registerWith("orders-value", ruled(oneInt("id"), "CEL", sr.SchemaRuleModeWrite))
	f.expect(f.read(f.values(""), "orders", seven), "Struct{id=7}")
	f.expect(f.trip(f.values(useLatest), avroOrder()), "list it in ignore.rules")
	f.expect(f.trip(f.values(useLatest+"ignore.rules=pii"), avroOrder()), "Struct{id=7}")

	f.registerWith("orders-value", ruled(record(`{"name":"cents","type":"int","default":0}`), "JSONATA", sr.SchemaRuleModeUpgrade))
	f.register("orders-value", record(`{"name":"cents","type":"long","default":0}`))
	f.expect(f.read(f.values(useLatest), "orders", seven), `upgrading it takes the JSONATA rule "pii"`)
}

func TestAvroKeepsLogicalTypesAndTheSubjectsVersion(t *testing.T) {
	const fields = `{"name":"t","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"u","type":{"type":"string","logicalType":"uuid"}}`
	f := startAvro(t)
	f.register("orders-value", oneInt("id"))
	f.register("orders-value", record(fields))
	// An older registry gives no subject or version with a schema.
	older := f.front(map[string]http.HandlerFunc{"GET /schemas/ids/2": answer(fmt.Sprintf(`{"schema":%q}`, record(fields)))})
	for _, settings := range []string{"", older} {
		c := f.values(settings)
		var out abi.Builder
		schema, err := c.Read(t.Context(), &out, "orders", []byte("\x00\x00\x00\x00\x02\x0e\x02a"))
		if err == nil {
			_, err = c.Write(t.Context(), []byte{}, "copy", abi.Data{Value: abi.Value(out), Schema: schema})
		}
		if err != nil {
			t.Fatal(err)
		}
		copied, _ := f.admin.SchemaByVersion(t.Context(), "copy-value", -1)
		f.expect(copied.Schema.Schema, fields)
		f.expect(copied.Schema.Schema, `"connect.version":2`)
	}
}

func TestAvroReadsByTheLatestVersion(t *testing.T) {
	f := startAvro(t)
	f.register("orders-value", oneInt("id"))
	f.register("orders-value", record(`{"name":"note","type":"string","default":"-"},{"name":"id","type":"long"}`))
	c := f.values(useLatest)
	f.expect(f.read(c, "orders", seven), "Struct{note=-,id=7}")

	// The converter still takes version 2 for the latest, but must not drop the field that version 3 adds.
	f.register("orders-value", record(`{"name":"id","type":"long"},{"name":"tip","type":"int","default":0}`))
	f.expect(f.read(c, "orders", "\x00\x00\x00\x00\x03\x0e\x02"), "Struct{id=7,tip=1}")
}

func TestAvroReadsAGUID(t *testing.T) {
	f := startAvro(t)
	f.register("orders-value", oneInt("id"))
	registered, _ := f.admin.SchemaByVersion(t.Context(), "orders-value", 1)
	guid, _ := hex.DecodeString(strings.ReplaceAll(registered.GUID, "-", ""))
	f.expect(f.read(f.values(""), "orders", "\x01"+string(guid)+"\x0e"), "Struct{id=7}")
}

func TestAvroTakesTheAssociatedSubject(t *testing.T) {
	f := startAvro(t)
	front := f.front(map[string]http.HandlerFunc{
		"GET /associations/resources/lkc-1/orders": func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, `[{"subject":"%s.%s"}]`, r.FormValue("resourceType"), r.FormValue("associationType"))
		},
		"GET /associations/resources/lkc-2/orders": answer(`[{"subject":"a"},{"subject":"b"}]`),
	})
	for _, c := range []struct{ settings, want string }{
		{"subject.name.strategy.kafka.cluster.id=lkc-1", "Struct{id=7}"},
		{"subject.name.strategy.kafka.cluster.id=lkc-2", "2 subjects are associated"},
		{"", "Struct{id=7}"},
		{"subject.name.strategy.fallback.type=RECORD", "Struct{id=7}"},
		{"subject.name.strategy.fallback.type=NONE", "associates no subject"},
	} {
		f.expect(f.trip(f.values(front+associated+c.settings), avroOrder()), c.want)
	}
	subjects, _ := f.admin.Subjects(t.Context())
	f.expect(fmt.Sprint(subjects), "[orders-value shop.Order topic.value]")
}

func TestAvroTakesNoOutageForAMissingAssociation(t *testing.T) {
	f := startAvro(t)
	front := f.front(map[string]http.HandlerFunc{"GET /associations/": http.NotFound, "GET /schemas/": http.NotFound})
	c := f.values(front + associated + "subject.name.strategy.fallback.type=NONE")
	_, err := c.Write(t.Context(), []byte{}, "orders", avroOrder())
	if !failure.IsTemporary(err) {
		t.Errorf("got %v, want an outage", err)
	}
}

func TestAvroSeesAnAssociationThatIsAddedLater(t *testing.T) {
	f := startAvro(t)
	f.registerWith("protected", ruled(oneInt("id"), "ENCRYPT", sr.SchemaRuleModeWriteRead))
	var associations atomic.Value
	associations.Store(`[]`)
	front := f.front(map[string]http.HandlerFunc{
		"GET /associations/": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, associations.Load()) },
	})
	c := f.values(front + associated + "latest.cache.ttl.sec=1")
	order := avroOrder()
	f.expect(f.trip(c, order), "Struct{id=7}")
	associations.Store(`[{"subject":"protected"}]`)
	time.Sleep(time.Second)
	f.expect(f.trip(c, order), `subject protected: writing it takes the ENCRYPT rule "pii"`)
}

func TestAvroLogsInWithOAuth(t *testing.T) {
	f := startAvro(t)
	var issued atomic.Int64
	front := f.front(map[string]http.HandlerFunc{
		"POST /token": func(w http.ResponseWriter, r *http.Request) {
			id, secret, _ := r.BasicAuth()
			if id != "me" || secret != "hush" || r.FormValue("scope") != "sr" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":"t%d","expires_in":3600}`, issued.Add(1))
		},
		// The first token has been revoked.
		"GET /schemas/ids/1": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization")+r.Header.Get("target-sr-cluster")+r.Header.Get("Confluent-Identity-Pool-Id") != "Bearer t2lsrc-1pool-1" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			fmt.Fprintf(w, `{"schema":%q}`, oneInt("id"))
		},
	})
	cloud := front + "bearer.auth.logical.cluster=lsrc-1 bearer.auth.identity.pool.id=pool-1 "
	login := cloud + "bearer.auth.credentials.source=OAUTHBEARER bearer.auth.client.id=me bearer.auth.scope=sr " +
		"bearer.auth.issuer.endpoint.url=" + f.raw(front)["schema.registry.url"] + "/token bearer.auth.client.secret="
	f.expect(f.read(f.values(cloud+"bearer.auth.token=t2"), "orders", seven), "Struct{id=7}")
	f.expect(f.read(f.values(login+"hush"), "orders", seven), "Struct{id=7}")
	if issued.Load() != 2 {
		t.Errorf("%d tokens were issued, want 2", issued.Load())
	}
	_, err := f.values(login+"wrong-hush").Read(t.Context(), new(abi.Builder), "orders", []byte(seven))
	if blame(err) != "task" || !strings.Contains(err.Error(), "check bearer.auth.client.id") || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v, want the task to fail", err)
	}
}
