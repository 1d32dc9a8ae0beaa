package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/certtest"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func TestTheClientsAddressAndLogin(t *testing.T) {
	for _, c := range []struct {
		flag string
		env  []string
		want string // the base URL and the header, or a part of the error
	}{
		{"", nil, "http://127.0.0.1:8083 "},
		{"", []string{"FERRULE_URL=https://a.example/connect/"}, "https://a.example/connect "},
		{"http://b.example", []string{"FERRULE_URL=https://a.example", "FERRULE_TOKEN=s3cret"}, "http://b.example Bearer s3cret"},
		{"", []string{"FERRULE_USER=u", "FERRULE_PASSWORD=p"}, "Basic dTpw"},
		{"http://u:p@b.example", []string{"FERRULE_TOKEN=s3cret"}, "http://b.example Basic dTpw"},
		{"http://u@b.example", []string{"FERRULE_PASSWORD=p"}, "http://b.example Basic dTpw"},
		{"", []string{"FERRULE_USER=u", "FERRULE_TOKEN=s3cret"}, "unset one kind of login"},
		{"", []string{"FERRULE_TOKEN=s3cret\nx"}, "control character"},
		{"u:s3cret@b.example", nil, "must be a URL"},
		{"http://u:1/s3cret@b.example", nil, "must be a URL"},
		{"http://u:1#s3cret@b.example", nil, "must be a URL"},
		{"", []string{"FERRULE_CA_FILE=" + writeFile(t, "ca.pem", "x")}, "has no certificate"},
		{"", []string{"FERRULE_KEY_FILE=key.pem"}, "give --cert-file too"},
	} {
		for _, name := range []string{envURL, envUser, envPassword, envToken, envCAFile, envCertFile, envKeyFile} {
			t.Setenv(name, "")
		}
		for _, variable := range c.env {
			name, value, _ := strings.Cut(variable, "=")
			t.Setenv(name, value)
		}
		api, err := (&clientFlags{url: c.flag}).client()
		got := fmt.Sprint(err)
		if err == nil {
			got = api.base + " " + api.authorization
		}
		if !strings.Contains(got, c.want) || err != nil && strings.Contains(got, "s3cret") {
			t.Errorf("%s %v: got %q, want %q", c.flag, c.env, got, c.want)
		}
	}
}

// standInAPI serves h on loopback, and returns a caller for it.
func standInAPI(t *testing.T, h http.HandlerFunc) caller {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return caller{t: t, url: server.URL}
}

func TestAnAnswerThatIsNoSuccessSaysWhatToDo(t *testing.T) {
	var redirected atomic.Bool
	elsewhere := standInAPI(t, func(http.ResponseWriter, *http.Request) { redirected.Store(true) })
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{307, "", "is not followed"},
		{404, `{"message":"there is no such route"}`, "upgrade the worker"},
		{413, `{"message":"the body is larger than 512 KiB"}`, "upgrade the worker"},
		{502, "<html>", "502 Bad Gateway"},
		{200, "<html>", "not what a Ferrule worker gives"},
		{200, strings.Repeat(" ", maxAnswerBytes+1), "larger than 16 MiB"},
		{409, `{"message":"a\u001b[2J\r\nb\u202e\u009b"}`, `a\x1b[2J  b\u202e\u009b`},
	} {
		api := standInAPI(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", elsewhere.url)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		api.url = strings.Replace(api.url, "//", "//ops:s3cret@", 1)
		wantNone(t, api.want(1, "deployments", c.want), "s3cret")
	}
	if redirected.Load() {
		t.Error("a redirect was followed")
	}

	gone := httptest.NewServer(nil)
	gone.Close()
	caller{t: t, url: gone.URL}.want(1, "deployments", "no worker answers at "+gone.URL, "--url or FERRULE_URL")
}

func TestAWaitOutlastsAnOutageAndEndsAtItsTimeout(t *testing.T) {
	var calls atomic.Int32
	api := standInAPI(t, func(w http.ResponseWriter, r *http.Request) {
		switch n := calls.Add(1); {
		case strings.Contains(r.URL.Path, "/connectors/"):
			fmt.Fprint(w, `{"name":"c","behind":["w2"]}`)
		case n == 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		case n == 4:
			fmt.Fprint(w, `{"id":"1","done":true,"connectors":[{"name":"c\u0007","outcome":"swapped"}]}`)
		default:
			fmt.Fprint(w, `{"id":"1","connectors":[{"name":"c\u0007","outcome":"pending"}]}`)
		}
	})
	file := tinyFile(t, guesttest.Tiny{Version: "1"})
	if out := api.want(0, "push "+file, `c\a: swapped`); strings.Count(out, "pending") != 1 {
		t.Errorf("want one line for each change, got:\n%s", out)
	}
	api.want(1, "push --timeout=300ms "+file, "gave up waiting after 300ms", "the push is not undone")
	api.want(1, "rollback --timeout=300ms c", "do not repeat it", "has not reached w2")
}

func TestAnEmptyValueNeverMeansAll(t *testing.T) {
	api := standInAPI(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) })
	file := tinyFile(t, guesttest.Tiny{Version: "1"})
	for _, line := range []string{
		"push --only= " + file, "push --only=, " + file, "push --only=a --only= " + file, "push --timeout=0 " + file,
		"rollback --stage= c", "allow c ''", "history ''", "preview --records=0 " + file + " c",
	} {
		api.want(2, line, "usage:")
	}
}

func TestTheClientLogsInOverTLS(t *testing.T) {
	authority := certtest.Issue("ca", nil)
	server, client := certtest.Issue("127.0.0.1", authority), certtest.Issue("ops", authority)
	caFile := writeFile(t, "ca.pem", authority.PEM())
	w := startWorker(t, startBroker(t).Addr(),
		"listeners=https://127.0.0.1:0", "listeners.https.ssl.client.auth=required",
		"listeners.https.ssl.keystore.type=PEM", "listeners.https.ssl.keystore.location="+writeFile(t, "server.pem", server.KeyPEM(), server.PEM()),
		"listeners.https.ssl.truststore.type=PEM", "listeners.https.ssl.truststore.location="+caFile,
		"rest.auth.basic.users.ops=a-long-password", "rest.auth.bearer.tokens=a-token-that-is-long-enough")
	cli := w.cli
	cli.want(1, "deployments", "give its CA with --ca-file")
	cli.env = []string{"FERRULE_CA_FILE=" + caFile}
	cli.want(1, "deployments", "give --cert-file")
	certified := []string{cli.env[0], "FERRULE_CERT_FILE=" + writeFile(t, "c.pem", client.PEM()), "FERRULE_KEY_FILE=" + writeFile(t, "k.pem", client.KeyPEM())}
	as := func(login ...string) caller { return caller{t: t, url: cli.url, env: append(login, certified...)} }

	push := "push " + tinyFile(t, guesttest.Tiny{Version: "1"})
	as().want(1, push, "needs a login; set FERRULE_USER")
	wantNone(t, as("FERRULE_USER=ops", "FERRULE_PASSWORD=s3cret").want(1, push, "has refused the login"), "s3cret")
	as("FERRULE_TOKEN=wrong").want(1, push, "has refused the login")
	as("FERRULE_USER=ops", "FERRULE_PASSWORD=a-long-password").want(0, "deployments", "no build is deployed")
	as("FERRULE_TOKEN=a-token-that-is-long-enough").want(0, push, "no connector uses Tiny yet")
	wantNone(t, as("FERRULE_URL=https://ops:s3cret@a.example").want(0, "push --help", "FERRULE_URL"), "s3cret")

	cli.url = strings.Replace(cli.url, "https", "http", 1)
	cli.want(1, "deployments", "start the URL with https://")
}
