package host_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/testing/certtest"
)

func basic(credentials string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
}

// These workers are only checked. None listens.
func TestAWorkerThatWouldBeOpenIsRefused(t *testing.T) {
	t.Parallel()
	const extension = "rest.extension.classes=org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension"
	party := certtest.Issue("127.0.0.1", nil)
	https := []string{"listeners=https://:8443", "listeners.https.ssl.keystore.key=" + party.KeyPEM(), "listeners.https.ssl.keystore.certificate.chain=" + party.PEM()}
	for _, c := range []struct {
		want     string // in the error, or empty for none
		settings []string
	}{
		{"", nil},
		{"", []string{"listeners=HTTP://localhost:8083/, http://[::1]:0"}},
		{"rest.allow.unauthenticated=true", []string{"listeners=http://:8083"}},
		{"rest.auth.basic.users.NAME", []string{"listeners=http://127.0.0.1:8083,http://0.0.0.0:8084"}},
		{"can be reached from other machines", []string{"listeners=http://worker.example:8083"}},
		{"", []string{"listeners=http://:8083", "rest.allow.unauthenticated=true"}},
		{"", []string{"listeners=http://:8083", "rest.auth.bearer.tokens=one, two"}},
		{"is empty", []string{"listeners=http://:8083", "rest.auth.basic.users.ops= "}},
		{"is empty", []string{"rest.auth.bearer.tokens="}},
		{"not filled in", []string{"rest.auth.basic.users.ops=${env:PASSWORD}"}},
		{"would be open", []string{extension}},
		{"would be open", []string{extension, "listeners=http://:8083", "rest.allow.unauthenticated=true"}},
		{"", []string{extension, "rest.auth.basic.users.ops=x"}},
		{"of the form", []string{"listeners=127.0.0.1:8083"}},
		{"of the form", []string{"listeners=http://127.0.0.1"}},
		{"neither * nor", []string{"access.control.allow.origin=ui.example"}},
		{"needs a key store", []string{"listeners=https://127.0.0.1:8443"}},
		{"can be reached from other machines", https},
		{"public authority", append([]string{"listeners.https.ssl.client.auth=required"}, https...)},
		{"", append([]string{"listeners.https.ssl.client.auth=required", "listeners.https.ssl.truststore.certificates=" + party.PEM()}, https...)},
	} {
		_, problems := host.New(t.Context(), host.Options{Config: with(with(nil, "bootstrap.servers=127.0.0.1:1", "plugin.cache.dir="), c.settings...)})
		var err error
		for _, p := range problems {
			if !p.Warning || strings.Contains(p.Message, "unknown") {
				err = errors.Join(err, p)
			}
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q: got %v, want %q", c.settings, err, c.want)
		}
	}
}

func TestCredentialsAreNeededButForTheProbes(t *testing.T) {
	t.Parallel()
	s, party := newSite(t), certtest.Issue("127.0.0.1", nil)
	secrets, store := filepath.Join(t.TempDir(), "secrets.properties"), filepath.Join(t.TempDir(), "store.pem")
	writeText(t, secrets, "password=a:b,c")
	writeText(t, store, party.KeyPEM()+party.PEM())
	api := s.serve("listeners=https://127.0.0.1:0", "listeners.https.ssl.keystore.location="+store, "config.providers=file", "config.providers.file.class=FileConfigProvider",
		"rest.auth.basic.users.ops=${file:"+secrets+":password}", "rest.auth.bearer.tokens=old, new", "rest.advertised.host.name=worker.example", "rest.advertised.port=443")
	roots := x509.NewCertPool()
	roots.AddCert(party.Cert)
	api.HTTP.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}

	for _, good := range []string{basic("ops:a:b,c"), "Authorization: Bearer old", "Authorization: bearer new"} {
		wantFields(t, api.Want(http.StatusOK, "GET /ferrule/workers", nil, good), "worker_id=worker.example:443")
	}
	for _, bad := range []string{"Accept: */*", basic("ops:a"), basic("other:a:b,c"), basic("ops:new"), basic(":"), "Authorization: Bearer ", "Authorization: Bearer ops:a:b,c"} {
		for _, call := range []string{"GET /", "GET /metrics", "DELETE /connectors/c", "POST /health", "GET /health/../connectors"} {
			if a := api.Want(http.StatusUnauthorized, call, nil, bad); a.Header.Get("WWW-Authenticate") == "" || a.At("error_code") != "401" {
				t.Errorf("%s: got %v", call, a)
			}
		}
	}
	api.Await("/health", "status", "healthy")
	api.Want(http.StatusOK, "GET /ready", nil)
}

func TestAClientCertificateMustBeFromTheTrustStore(t *testing.T) {
	t.Parallel()
	server, authority := certtest.Issue("127.0.0.1", nil), certtest.Issue("authority", nil)
	known, stranger := certtest.Issue("ops", authority), certtest.Issue("ops", nil)
	roots := x509.NewCertPool()
	roots.AddCert(server.Cert)
	for mode, admitted := range map[string]map[*certtest.Party]bool{
		"required":  {known: true, stranger: false, nil: false},
		"requested": {known: true, stranger: false, nil: true},
	} {
		api := newSite(t).serve("listeners=https://127.0.0.1:0", "listeners.https.ssl.client.auth="+mode, "listeners.https.ssl.truststore.certificates="+authority.PEM(),
			"listeners.https.ssl.keystore.key="+server.KeyPEM(), "listeners.https.ssl.keystore.certificate.chain="+server.PEM())
		for client, want := range admitted {
			// Given only Certificates, a client keeps back one whose issuer the server has not named.
			show := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				if client == nil {
					return &tls.Certificate{}, nil
				}
				return &tls.Certificate{Certificate: [][]byte{client.Cert.Raw}, PrivateKey: client.Key}, nil
			}
			api.HTTP.Transport = &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots, GetClientCertificate: show}}
			answer, err := api.HTTP.Get(api.URL + "/connectors")
			if err == nil {
				answer.Body.Close()
			}
			if (err == nil) != want || want && answer.StatusCode != http.StatusOK {
				t.Errorf("%s, with a certificate (%t) that is known (%t): got %v, %v", mode, client != nil, client == known, answer, err)
			}
		}
	}
}

func TestAPageOfAnotherSiteCannotDriveTheAPI(t *testing.T) {
	t.Parallel()
	const ui, stranger, crossSite = "Origin: https://ui.example", "Origin: https://stranger.example", "Sec-Fetch-Site: cross-site"
	s := newSite(t)
	api := s.serve("access.control.allow.origin=https://ui.example", "access.control.allow.methods=GET,PUT", "rest.allowed.hosts=Connect.example")
	api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "c", "config": s.sink(), "initial_state": "STOPPED"})
	for _, c := range []struct {
		status   int
		readable bool
		call     string
		headers  []string
	}{
		{http.StatusForbidden, false, "POST /connectors/c/restart", []string{stranger, crossSite}},
		{http.StatusForbidden, false, "POST /connectors/c/restart", []string{stranger}},
		{http.StatusForbidden, false, "POST /connectors/c/restart", []string{"Origin: http://127.0.0.1:1", "Sec-Fetch-Site: same-site"}},
		{http.StatusOK, false, "GET /connectors/c/config", []string{stranger, crossSite}},
		{http.StatusNoContent, false, "POST /connectors/c/restart", []string{"Origin: " + api.URL, "Sec-Fetch-Site: same-origin"}},
		{http.StatusNoContent, true, "OPTIONS /connectors/c/stop", []string{ui, crossSite}},
		{http.StatusNoContent, true, "PUT /connectors/c/stop", []string{ui, crossSite}},
		{http.StatusForbidden, false, "DELETE /connectors/c", []string{ui, crossSite}},
		{http.StatusForbidden, false, "GET /connectors/c/config", []string{"Host: rebound.example:8083"}},
		{http.StatusOK, false, "GET /connectors/c/config", []string{"Host: connect.example:8083"}},
		{http.StatusOK, false, "GET /connectors/c/config", []string{"Host: localhost"}},
		{http.StatusOK, false, "GET /health", []string{"Host: rebound.example"}},
	} {
		a := api.Want(c.status, c.call, nil, c.headers...)
		if (a.Header.Get("Access-Control-Allow-Origin") != "") != c.readable || a.Header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s %v: the headers are %v", c.call, c.headers, a.Header)
		}
	}
}

func TestRoutesThatAreTurnedOffAndABusyPort(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	api := s.serve("admin.listeners=", "topic.tracking.enable=false")
	api.Want(http.StatusNotFound, "GET /admin/loggers", nil)
	api.Want(http.StatusForbidden, "GET /connectors/c/topics", nil)
	api.Want(http.StatusRequestHeaderFieldsTooLarge, "GET /connectors", nil, "Cookie: "+strings.Repeat("x", 40<<10))
	s.worker = with(s.worker, "listeners="+api.URL)
	wantError(t, s.run().wait(), "cannot listen on "+api.URL, "choose another address with listeners")
}
