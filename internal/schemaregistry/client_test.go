package schemaregistry

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/settings"
	"github.com/ferrule-connect/ferrule/internal/standin/registry"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start returns a stand-in in which the schema "int" has the id 1.
func start(t *testing.T) *registry.Server {
	server, err := registry.Start("127.0.0.1:0")
	must(t, err)
	t.Cleanup(server.Close)
	register(t, server, "first", sr.Schema{Schema: `"int"`})
	return server
}

func register(t *testing.T, server *registry.Server, subject string, s sr.Schema) int {
	admin, err := sr.NewClient(sr.URLs(server.URL()))
	must(t, err)
	id, err := admin.RegisterSchema(t.Context(), subject, s, -1, -1)
	must(t, err)
	return id
}

func connect(t *testing.T, urls string, namesAndValues ...string) *Client {
	raw := map[string]string{urlSetting: urls}
	for i := 0; i < len(namesAndValues); i += 2 {
		raw[namesAndValues[i]] = namesAndValues[i+1]
	}
	s, problems := settings.Parse(Settings(), raw)
	must(t, problems.Err())
	config, problems := ParseConfig(s)
	must(t, problems.Err())
	c, err := New(config)
	must(t, err)
	return c
}

func TestLogsIn(t *testing.T) {
	const basic = "Basic bWU6c2VjcmV0OjE=" // me:secret:1
	server := start(t)
	for _, c := range []struct {
		header, user string
		settings     []string
	}{
		{basic, "", []string{sourceSetting, "USER_INFO", userInfoSetting, "me:secret:1"}},
		{basic, "", []string{prefix + userInfoSetting, "me:secret:1"}},
		{basic, "me:secret%3A1@", []string{sourceSetting, "URL"}},
		{"Bearer secret", "", []string{tokenSetting, "secret"}},
	} {
		client := connect(t, strings.Replace(server.URL(), "//", "//"+c.user, 1), c.settings...)
		server.Require("something else")
		if _, err := client.ByID(t.Context(), ID{Number: 1}, ""); !errors.Is(err, ErrRefused) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%v: got %v, want a refusal that holds no secret", c.settings, err)
		}
		server.Require(c.header)
		_, err := client.ByID(t.Context(), ID{Number: 1}, "")
		must(t, err)
	}
}

func TestTrustsOnlyTheGivenCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"schema":"\"int\""}`) }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	if _, err := connect(t, server.URL).ByID(t.Context(), ID{Number: 1}, ""); !errors.Is(err, ErrRefused) {
		t.Errorf("got %v, want a refusal", err)
	}
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	_, err := connect(t, server.URL, prefix+"ssl.truststore.type", "PEM", prefix+"ssl.truststore.certificates", certificate).ByID(t.Context(), ID{Number: 1}, "")
	must(t, err)
}

func TestARegistryThatWantsAClientCertificateIsNoOutage(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12} // whose alert names no certificate
	server.StartTLS()
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	if _, err := connect(t, server.URL, prefix+"ssl.truststore.certificates", certificate).ByID(t.Context(), ID{Number: 1}, ""); !errors.Is(err, ErrRefused) {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestMovesOnToAnAddressThatAnswers(t *testing.T) {
	dropping := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dropping.Close()
	failing, sound := start(t), start(t)
	failing.Fail(http.StatusBadGateway)
	c := connect(t, dropping.URL+","+failing.URL()+","+sound.URL())
	_, err := c.ByID(t.Context(), ID{Number: 1}, "")
	must(t, err)
	before := failing.Requests()
	_, err = c.Latest(t.Context(), "first")
	if err != nil || failing.Requests() != before {
		t.Errorf("it went back to the failing address: %v", err)
	}
	sound.Fail(http.StatusServiceUnavailable)
	if _, err := c.ByID(t.Context(), ID{Number: 2}, ""); !failure.IsTemporary(err) {
		t.Errorf("got %v, want an outage", err)
	}
}

func TestOddAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		temporary bool
		answer    http.HandlerFunc
	}{
		"a web page":  {true, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }},
		"other JSON":  {true, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }},
		"a plain 404": {true, http.NotFound},
		"silence":     {true, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		"too long":    {false, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxResponseBytes+1)) }},
		"Protobuf": {false, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"schema":"x","schemaType":"PROTOBUF"}`)
		}},
	} {
		server, timeout := httptest.NewServer(c.answer), "30000"
		if name == "silence" {
			timeout = "20"
		}
		if _, err := connect(t, server.URL, "http.read.timeout.ms", timeout).ByID(t.Context(), ID{Number: 1}, ""); err == nil || failure.IsTemporary(err) != c.temporary {
			t.Errorf("%s: got %v, want temporary=%t", name, err, c.temporary)
		}
		server.Close()
	}
}

func TestFollowsReferences(t *testing.T) {
	server := start(t)
	add := func(name, fieldType string, uses ...string) int {
		s := sr.Schema{Schema: `{"type":"record","name":"` + name + `","namespace":"shop","fields":[{"name":"f","type":` + fieldType + `}]}`}
		for _, used := range uses {
			s.References = append(s.References, sr.SchemaReference{Name: "shop." + used, Subject: "types/" + used, Version: 1})
		}
		return register(t, server, "types/"+name, s)
	}
	add("Money", `"long"`)
	add("Line", `"Money"`, "Money")
	add("Fee", `"shop.Money"`, "Money")
	id := add("Order", `["Line","Fee"]`, "Line", "Fee")
	before := server.Requests()
	found, err := connect(t, server.URL()).ByID(t.Context(), ID{Number: id}, "")
	must(t, err)
	if name := found.Schema.Connect().Field("f").Field("Fee").Field("f").Name; name != "shop.Money" || server.Requests()-before != 4 {
		t.Errorf("got %s in %d requests, want shop.Money in 4", name, server.Requests()-before)
	}
	must(t, found.Schema.CanRead(found.Schema))
}

func TestAsksOnceForManyRecords(t *testing.T) {
	server := start(t)
	c, before := connect(t, server.URL(), "max.schemas.per.subject", "2"), server.Requests()
	var tasks sync.WaitGroup
	for range 50 {
		tasks.Go(func() {
			_, good := c.ByID(t.Context(), ID{Number: 1}, "")
			if _, bad := c.ByID(t.Context(), ID{Number: 99}, ""); good != nil || !errors.Is(bad, ErrNotFound) {
				t.Errorf("got %v and %v", good, bad)
			}
		})
	}
	tasks.Wait()
	for id := 100; id < 110; id++ {
		_, _ = c.ByID(t.Context(), ID{Number: id}, "")
	}
	if _, err := c.ByID(t.Context(), ID{Number: 1}, ""); err != nil || server.Requests()-before != 12 || c.failures.Len() != 2 {
		t.Errorf("%d requests, %d failures remembered, %v; want 12 and 2", server.Requests()-before, c.failures.Len(), err)
	}
}

func TestForgetsFailuresAndLatestVersions(t *testing.T) {
	server := start(t)
	c := connect(t, server.URL())
	ids := func() [2]int {
		byID, _ := c.ByID(t.Context(), ID{Number: 2}, "")
		latest, _ := c.Latest(t.Context(), "first")
		return [2]int{byID.ID, latest.ID}
	}
	ids()
	register(t, server, "first", sr.Schema{Schema: `"long"`})
	if got := ids(); got != [2]int{0, 1} {
		t.Errorf("at once: got %v", got)
	}
	for _, cache := range []*cache{c.schemas, c.failures} {
		for _, q := range cache.Keys() {
			if a, _ := cache.Get(q); !a.expires.IsZero() {
				a.expires = a.expires.Add(-time.Hour)
				cache.Add(q, a)
			}
		}
	}
	if got := ids(); got != [2]int{2, 2} {
		t.Errorf("an hour on: got %v", got)
	}
}

func TestRulesAreNeverRememberedForLong(t *testing.T) {
	server := start(t)
	for _, seconds := range []string{"-1", "300"} {
		c := connect(t, server.URL(), "latest.cache.ttl.sec", seconds)
		before := server.Requests()
		for range 3 {
			validUntil, err := c.CheckSubjectRules(t.Context(), "first")
			must(t, err)
			remembered, _ := c.lookUp(cacheKey{kind: rulesCheck, subject: "first"})
			if time.Until(validUntil) > time.Minute || remembered.expires.IsZero() || time.Until(remembered.expires) > time.Minute {
				t.Errorf("%s: valid until %v, and remembered until %v", seconds, validUntil, remembered.expires)
			}
		}
		if got := server.Requests() - before; got != 1 {
			t.Errorf("%s: %d requests, want 1", seconds, got)
		}
	}
}
