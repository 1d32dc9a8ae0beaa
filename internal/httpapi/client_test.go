package httpapi

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// poster returns a function that sends the body "record", and returns the response's status and body, or the kind and text of the error.
func poster(t *testing.T, c *Config, method string) func() string {
	client := c.NewClient(1, hclog.NewNullLogger())
	t.Cleanup(client.Close)
	request, err := c.NewRequest(&abi.Request{Body: values("record")}, method)
	if err != nil {
		t.Fatal(err)
	}
	return func() string {
		switch response, err := client.Do(t.Context(), &request); {
		case failure.IsTemporary(err):
			return "temporary: " + err.Error()
		case err != nil:
			return "fatal: " + err.Error()
		default:
			return fmt.Sprintf("%d %s", response.Status, response.Body)
		}
	}
}

func want(t *testing.T, got, start string, parts ...string) {
	t.Helper()
	for _, part := range append(parts, "") {
		if !strings.HasPrefix(got, start) || !strings.Contains(got, part) {
			t.Errorf("got %.300q, want %q with %q", got, start, part)
			return
		}
	}
}

func TestLogins(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization"), ".") })
	for header, given := range map[string][]string{
		".":                   {"http.url=" + url, "http.auth.type=None", "http.auth.user=me"},
		"Basic bWU6cEBzcw==.": {"http.url=" + strings.Replace(url, "//", "//me:p%40ss@", 1)},
		"Basic bWU6cGFzcw==.": {"connection.url=" + url, "connection.username=me", "connection.password=pass"},
		"ApiKey k.":           {"http.url=" + url, "http.authorization.type=static", "http.headers.authorization=ApiKey k"},
		"Token k.":            {"http.request.url=" + url, "http.request.headers=authorization: Token k"},
	} {
		want(t, poster(t, mustParse(t, given...), "POST")(), "200 "+header)
	}
}

func TestARefusedTokenIsRenewedOnce(t *testing.T) {
	var issued, requests atomic.Int32
	tokens := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := fmt.Sprint(r.ParseForm(), r.PostForm); got != "<nil> map[app:[id] key:[secret] kind:[own]]" {
			t.Error(got)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jwt":"token-%d"}`, issued.Add(1))
	})
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) != 2 {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, r.Header.Get("Authorization"))
	})
	post := poster(t, mustParse(t, "http.url="+url, "oauth2.access.token.url="+tokens, "oauth2.client.id=id", "oauth2.client.secret=secret",
		"oauth2.client.authorization.mode=URL", "oauth2.grant.type=own", "oauth2.request.grant.type.property=kind", "oauth2.request.client.id.property=app",
		"oauth2.request.client.secret.property=key", "oauth2.response.token.property=jwt", "oauth2.token.renew.on.status.codes=403"), "POST")
	want(t, post(), "200 Bearer token-2")
	want(t, post(), "403")
	if requests.Load() != 4 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestRedirectsKeepTheOriginAndTheMethod(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request has left its origin") })
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		to := map[string]string{"/same": "/end", "/found": "/end", "/away": other, "/loop": "/loop"}[r.URL.Path]
		switch {
		case to == "":
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, r.Method, " ", string(body), " ", r.Header.Get("Authorization"))
		case r.URL.Path == "/found":
			http.Redirect(w, r, to, http.StatusFound)
		default:
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		}
	})
	send := func(method, path string) string {
		return poster(t, mustParse(t, "http.url="+url+path, "http.auth.token=t"), method)()
	}
	want(t, send("PUT", "/same"), "200 PUT record Bearer t")
	want(t, send("GET", "/found"), "200 GET")
	want(t, send("POST", "/found"), "fatal", "asks for a GET without the body")
	want(t, send("GET", "/away"), "fatal", "never leave their origin")
	want(t, send("GET", "/loop"), "fatal", "more than 5 times")
}

func TestABadResponseEndsInANamedError(t *testing.T) {
	raw := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, text)
			conn.Close()
		}
	}
	flood := func(w io.Writer) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<16))
		}
	}
	for name, c := range map[string]struct {
		handler     http.HandlerFunc
		start, part string
	}{
		"endless": {func(w http.ResponseWriter, _ *http.Request) { flood(w) }, "fatal", "raise http.response.max.bytes"},
		"endless when decompressed": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			flood(gzip.NewWriter(w))
		}, "fatal", "raise http.response.max.bytes"},
		"an endless error": {func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadGateway)
			flood(w)
		}, "502", ""},
		"stalled": {func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}, "temporary", "has not ended within 1s"},
		"not HTTP":  {raw("SSH-2.0 record\r\n"), "temporary", "is not HTTP"},
		"cut short": {raw("HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nabc"), "temporary", "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := mustParse(t, "http.url="+serve(t, c.handler)+"/path-secret", "http.response.max.bytes=100000")
			if name == "stalled" {
				config.timeout = time.Second
			}
			got := poster(t, config, "POST")()
			want(t, got, c.start, c.part)
			if strings.Contains(got, "secret") || strings.Contains(got, "record") {
				t.Errorf("the error quotes the request: %s", got)
			}
		})
	}
}

func TestNothingIsSentWhileRetryAfterLasts(t *testing.T) {
	var requests atomic.Int32
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "200")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	post := poster(t, mustParse(t, "http.url="+url), "POST")
	want(t, post(), "429")
	want(t, post(), "temporary", "HTTP 429", "a wait of 3m20s")
	if requests.Load() != 1 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestRequestsMoveToTheNextNode(t *testing.T) {
	down := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	post := poster(t, mustParse(t, "connection.url="+down+", "+serve(t, func(http.ResponseWriter, *http.Request) {})+"/"), "POST")
	want(t, post(), "503")
	want(t, post(), "200")
	want(t, post(), "200")
}

func TestTLSAndAProxy(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	send := func(given ...string) string { return poster(t, mustParse(t, given...), "POST")() }
	want(t, send("http.url="+server.URL), "fatal", "check the settings under http.ssl.")
	want(t, send("http.url="+server.URL, "http.ssl.trust.all.certs=true"), "200")
	want(t, send("connection.url="+server.URL, "elastic.https.ssl.truststore.type=PEM", "elastic.https.ssl.truststore.certificates="+certificate), "200")

	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI, " ", r.Header.Get("Proxy-Authorization"))
	})
	host, port, _ := net.SplitHostPort(strings.TrimPrefix(proxy, "http://"))
	want(t, send("http.url="+server.URL[:4]+server.URL[5:]+"/a", "http.client.proxy.host="+host, "http.client.proxy.port="+port, "http.client.proxy.username=me"), "200 http://127.0.0.1", "/a Basic bWU6")
}

// fakeDialer resolves every name to one address, and opens no socket.
func fakeDialer(address string, dials *atomic.Int32) dialer {
	return func(_ context.Context, _, _ string, check func(string) error) (net.Conn, error) {
		if err := check(address); err != nil {
			return nil, &net.OpError{Op: "dial", Err: err}
		}
		dials.Add(1)
		return nil, errors.New("the fake dialer connects nowhere")
	}
}

func TestLinkLocalAddressesAreRefusedWhenDialling(t *testing.T) {
	for address, isRefused := range map[string]bool{
		"169.254.169.254:80": true, "169.254.0.1:443": true, "[::ffff:169.254.169.254]:80": true, "[fe80::1%eth0]:80": true,
		"[64:ff9b::a9fe:a9fe]:80": true, "[fd00:ec2::254]:80": true, "100.100.100.200:80": true,
		"127.0.0.1:80": false, "10.0.0.1:80": false, "[2001:db8::1]:80": false,
	} {
		for _, login := range [][]string{nil, {"oauth2.access.token.url=http://tokens.invalid", "oauth2.client.id=a", "oauth2.client.secret=b"}} {
			for _, isAllowed := range []bool{false, true} {
				var dials atomic.Int32
				c := mustParse(t, append(login, "http.url=http://api.invalid")...)
				c.dial, c.AllowsLinkLocal = fakeDialer(address, &dials), isAllowed
				got := poster(t, c, "GET")()
				if isRefused && !isAllowed {
					want(t, fmt.Sprint(dials.Load(), " ", got), "0 fatal", LinkLocalSetting)
				} else {
					want(t, got, "temporary", "connects nowhere")
				}
			}
		}
	}

	var dials atomic.Int32
	c := mustParse(t, "http.url=http://169.254.169.254", "http.proxy.host=proxy.invalid")
	c.dial = fakeDialer("127.0.0.1:3128", &dials)
	want(t, poster(t, c, "GET")(), "fatal", LinkLocalSetting)
}

func TestTheRealDialerChecksTheResolvedAddress(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) {})
	_, port, _ := net.SplitHostPort(strings.TrimPrefix(url, "http://"))
	refuse := func(address string) error { return fmt.Errorf("refused %s", address) }
	if _, err := dialChecked(t.Context(), "tcp4", "localhost:"+port, refuse); err == nil || !strings.Contains(err.Error(), "refused 127.0.0.1:"+port) {
		t.Errorf("got %v", err)
	}
}

func TestASwitchOfProtocolsFailsAtOnce(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
	})
	want(t, poster(t, mustParse(t, "http.url="+url), "GET")(), "fatal", "another protocol")
}

func TestAnErrorThatQuotesTheRequestKeepsNoSecret(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Location", r.RequestURI)
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, strings.ReplaceAll(fmt.Sprint(r.URL.Query(), r.Header), "/", `\/`))
	})
	c := mustParse(t, "http.url="+url+"?q=query%2Fsecret", "http.auth.token=token/secret", "http.headers.additional=Cookie: sid=cookiesecret; a=b, X-K: headersecret v2, X-V: othersecret:${a}")
	client := c.NewClient(1, hclog.NewNullLogger())
	defer client.Close()
	request, _ := c.NewRequest(&abi.Request{Variables: values("a")}, "GET")
	response, err := client.Do(t.Context(), &request)
	if text := fmt.Sprintf("%s %s", response.Body, response.Headers); err != nil || strings.Contains(text, "secret") || strings.Count(text, "[hidden]") != 6 {
		t.Error(text, err)
	}
}

func TestAKeyInTheQueryStaysWithTheHost(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/here?page=2", http.StatusTemporaryRedirect)
			return
		}
		fmt.Fprintf(w, `{"next":"%s","limit":"ten-thousand"}`, r.RequestURI)
	})
	c := mustParse(t, "http.url="+url+"/moved?api_key=query-secret&limit=ten-thousand")
	want(t, poster(t, c, "GET")(), `200 {"next":"/here?page=2&api_key=[hidden]","limit":"ten-thousand"}`)
	for _, link := range []string{"/x?page=3", "/x?api_key=[hidden]&page=3", "/x?page=3&api_key=rotated-away"} {
		request, _ := c.NewRequest(&abi.Request{Link: link}, "GET")
		want(t, request.target+".", "/x?page=3&api_key=query-secret.")
		shown, _ := c.Show(&abi.Request{Link: link}, "GET")
		want(t, shown.URL, url+"/x?page=3&api_key=[hidden]")
	}
}
