package convert

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/standin/registry"
)

type avroFixture struct {
	*testing.T
	server *registry.Server
	admin  *sr.Client
}

func startAvro(t *testing.T) avroFixture {
	server, err := registry.Start("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	admin, err := sr.NewClient(sr.URLs(server.URL()))
	if err != nil {
		t.Fatal(err)
	}
	return avroFixture{t, server, admin}
}

func (f avroFixture) raw(lines string) map[string]string {
	raw := map[string]string{"schema.registry.url": f.server.URL()}
	for line := range strings.FieldsSeq(lines) {
		name, value, _ := strings.Cut(line, "=")
		raw[name] = value
	}
	return raw
}

func (f avroFixture) config(use Use, lines string) Config {
	f.Helper()
	use.MaxDepth = 8
	config, problems := Configure("Avro", f.raw(lines), use)
	if len(problems) > 0 {
		f.Fatal(problems)
	}
	return config
}

func (f avroFixture) values(lines string) Converter {
	return f.config(Use{Part: abi.PartValue}, lines).New()
}

func (f avroFixture) register(subject, schema string) {
	f.Helper()
	if _, err := f.admin.RegisterSchema(f.Context(), subject, sr.Schema{Schema: schema}, -1, -1); err != nil {
		f.Fatal(err)
	}
}

// trip writes d and reads it back, and returns the value as text or the error.
func (f avroFixture) trip(c Converter, d abi.Data) string {
	var out abi.Builder
	p, err := c.Write(f.Context(), []byte{}, "orders", d)
	if err == nil {
		_, err = c.Read(f.Context(), &out, "orders", p)
	}
	if err != nil {
		return err.Error()
	}
	return string(java.AppendText(nil, abi.Value(out)))
}

func avroOrder() abi.Data {
	var b abi.Builder
	start := b.Open(abi.KindStruct)
	b.Field("id", abi.Int(abi.KindInt32, 7))
	b.Close(start)
	return abi.Data{Value: abi.Value(b), Schema: &abi.Schema{Type: abi.KindStruct, Name: "shop.Order", Fields: []abi.Field{{Name: "id", Schema: &abi.Schema{Type: abi.KindInt32}}}}}
}

func TestAvroSubjects(t *testing.T) {
	for _, c := range []struct {
		part           abi.Parts
		settings, want string
	}{
		{abi.PartValue, "", "[orders-value]"},
		{abi.PartKey, "value.subject.name.strategy=" + byRecord, "[orders-key]"},
		{abi.PartKey, "key.subject.name.strategy=" + byRecord, "[shop.Order]"},
		{abi.PartValue, "value.subject.name.strategy=" + byBoth, "[orders-shop.Order]"},
	} {
		f := startAvro(t)
		config := f.config(Use{Part: c.part}, c.settings)
		for range 3 { // tasks
			p, err := config.New().Write(t.Context(), []byte("x"), "orders", avroOrder())
			if string(p) != "x\x00\x00\x00\x00\x01\x0e" || err != nil {
				t.Errorf("wrote %q, %v", p, err)
			}
		}
		if n := f.server.Requests(); n != 3 {
			t.Errorf("%d requests, want the regular check of the rules, the check before registering, and the registration", n)
		}
		if subjects, err := f.admin.Subjects(t.Context()); fmt.Sprint(subjects) != c.want {
			t.Errorf("%s: the subjects are %v, %v; want %s", c.settings, subjects, err, c.want)
		}
	}
}

func TestAvroChoosesASchema(t *testing.T) {
	const (
		wider  = `{"type":"record","name":"shop.Order","fields":[{"name":"note","type":"string","default":"-"},{"name":"id","type":"long"}]}`
		other  = `{"type":"record","name":"Other","fields":[{"name":"id","type":"int"}]}`
		latest = useLatest
	)
	plain := abi.Data{Value: abi.Map(abi.String("id"), abi.Int(abi.KindInt64, 7))}
	for _, c := range []struct {
		registered, settings string
		data                 abi.Data
		want                 string
	}{
		{other, "", plain, "{id=7}"},
		{other, "", abi.Data{Value: abi.Bytes([]byte("abc")), Schema: &abi.Schema{Type: abi.KindBytes}}, "YWJj"},
		{other, "", abi.Data{Schema: avroOrder().Schema}, "not optional"},
		{other, "value.subject.name.strategy=" + byRecord, abi.Data{Value: abi.String("a"), Schema: optionalString}, "no struct"},
		{other, manual, avroOrder(), "set auto.register.schemas=true"},
		{`{"type":"record","name":"Order","namespace":"shop","fields":[{"name":"id","type":"int"}],"connect.name":"shop.Order"}`, manual, avroOrder(), "Struct{id=7}"},
		{wider, latest, avroOrder(), "Struct{note=-,id=7}"},
		{wider, latest, plain, "Struct{note=-,id=7}"},
		{wider, manual + "use.schema.id=1", avroOrder(), "Struct{note=-,id=7}"},
		{other, latest, avroOrder(), "set latest.compatibility.strict=false"},
		{other, latest + "latest.compatibility.strict=false", avroOrder(), "Struct{id=7}"},
		{other, manual + "use.schema.id=1", avroOrder(), "set id.compatibility.strict=false"},
	} {
		f := startAvro(t)
		f.register("orders-value", c.registered)
		converter := f.values(c.settings)
		for range 5 {
			if got := f.trip(converter, c.data); !strings.Contains(got, c.want) {
				t.Fatalf("%s: got %s, want %s", c.settings, got, c.want)
			}
		}
		if n := f.server.Requests(); n > 5 {
			t.Errorf("%s: %d requests", c.settings, n)
		}
	}
}

func TestAvroDryRunRegistersNothing(t *testing.T) {
	f := startAvro(t)
	p, err := f.config(Use{Part: abi.PartValue, DryRun: true}, "").New().Write(t.Context(), []byte{}, "orders", avroOrder())
	if subjects, _ := f.admin.Subjects(t.Context()); string(p) != "\x00\x00\x00\x00\x00\x0e" || len(subjects) > 0 {
		t.Errorf("wrote %q, %v; the subjects are %v", p, err, subjects)
	}
}

func blame(err error) string {
	if _, ok := errors.AsType[*connector.TemporaryError](err); ok {
		return "outage"
	} else if _, ok := errors.AsType[*FatalError](err); ok {
		return "task"
	} else if err != nil {
		return "record"
	}
	return "nobody"
}

func TestAvroBadRecordsSayWhatToDo(t *testing.T) {
	f := startAvro(t)
	f.register("orders-value", `{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`)
	c := f.values("")
	for input, want := range map[string]string{
		`{"secret":1}`:               "looks like JSON",
		"secret":                     "StringConverter",
		"":                           "zero byte",
		"Obj\x01secret":              "container file",
		"\x00\x00\x00\x00\x09secret": "names the registry that the producer used",
		"\x00\x00\x00\x00\x01":       "field next: the data ends too soon",
		"\x00\x00\x00\x00\x01" + strings.Repeat("\x02", 8) + "\x00": "record.max.depth",
	} {
		_, err := c.Read(t.Context(), new(abi.Builder), "orders", []byte(input))
		if blame(err) != "record" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want the record's error with %q", input, err, want)
		}
	}
}

func TestAvroBlamesRightly(t *testing.T) {
	for status, want := range map[int]string{500: "outage", 503: "outage", 429: "outage", 408: "outage", 404: "outage", 401: "task", 403: "task", 409: "record", 422: "record"} {
		f := startAvro(t)
		c := f.values("")
		f.server.Fail(status)
		_, reading := c.Read(t.Context(), new(abi.Builder), "orders", []byte{0, 0, 0, 0, 1, 14})
		_, writing := c.Write(t.Context(), []byte{}, "orders", avroOrder())
		if blame(reading) != want || blame(writing) != want || status == http.StatusConflict && !strings.Contains(writing.Error(), "incompatible") {
			t.Errorf("HTTP %d: got %v and %v, want the %s blamed", status, reading, writing, want)
		}
		f.server.Fail(0)
		if want == "outage" && f.trip(c, avroOrder()) != "Struct{id=7}" {
			t.Errorf("HTTP %d: the outage did not pass", status)
		}
	}
}

func TestAvroSettings(t *testing.T) {
	f := startAvro(t)
	for lines, want := range map[string]string{
		"schema.registry.url=":                                    "error schema.registry.url: is required",
		"schema.registry.url=,":                                   "error schema.registry.url: holds no address",
		"schema.registry.url=me:secret@127.0.0.1":                 "error schema.registry.url: address 1",
		"basic.auth.user.info=secret":                             "error basic.auth.user.info: must be USER:PASSWORD",
		"basic.auth.credentials.source=USER_INFO":                 "error basic.auth.user.info: must be",
		"basic.auth.credentials.source=SASL_INHERIT":              "error basic.auth.credentials.source:",
		"basic.auth.user.info=me:secret bearer.auth.token=secret": "error bearer.auth.token: cannot be used",
		"schema.registry.ssl.truststore.location=missing.jks":     "error schema.registry.ssl.truststore.location:",
		"use.latest.version=true":                                 "warning use.latest.version: applies only to reading until",
		"use.latest.with.metadata=a=b":                            "error use.latest.with.metadata: is not supported",
		"context.name.strategy=com.example.Mine":                  "error context.name.strategy: names a Java class",
		"bearer.auth.issuer.endpoint.url=http://127.0.0.1:1":      "error bearer.auth.credentials.source: must be OAUTHBEARER",
		"specific.avro.reader=true":                               "warning specific.avro.reader: has no effect",
		"auto.register.schema=true":                               "did you mean auto.register.schemas",
	} {
		_, problems := Configure(AvroClass, f.raw(lines), Use{Part: abi.PartValue})
		if len(problems) != 1 {
			t.Errorf("%s: got %v, want one problem", lines, problems)
			continue
		}
		p := problems[0]
		if got := map[bool]string{true: "warning ", false: "error "}[p.Warning] + p.Setting + ": " + p.Message; !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %q", lines, got, want)
		}
	}
	if _, problems := Configure(AvroClass, f.raw(""), Use{Part: abi.PartHeaders}); problems.Err() == nil {
		t.Error("it serves as a header converter")
	}
	if n := f.server.Requests(); n != 0 {
		t.Errorf("configuring made %d requests", n)
	}
}
