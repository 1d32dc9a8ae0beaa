package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// parse reads settings of the form name=value.
func parse(given ...string) (*Config, settings.Problems) {
	raw := map[string]string{}
	for _, setting := range given {
		name, value, _ := strings.Cut(setting, "=")
		raw[name] = value
	}
	parsed, problems := settings.Parse(Settings, raw)
	c, more := Parse(parsed, raw)
	problems.Add(more...)
	return c, problems
}

func mustParse(t *testing.T, given ...string) *Config {
	t.Helper()
	c, problems := parse(given...)
	if err := problems.Err(); err != nil {
		t.Fatal(err)
	}
	return c
}

func values(texts ...string) (all []abi.Value) {
	for _, text := range texts {
		all = append(all, abi.String(text))
	}
	return all
}

func TestARequestKeepsTextAsText(t *testing.T) {
	const awkward = "a/b?c=d&e#f %+é"
	const escaped = "a%2Fb%3Fc%3Dd%26e%23f%20%25%2B%C3%A9"
	for name, c := range map[string]struct {
		settings []string
		asked    abi.Request
		want     string
	}{
		"no path":            {[]string{"http.url=http://h"}, abi.Request{}, "/ map[] "},
		"the user's escapes": {[]string{"http.url=http://h/a%2Fb/c d/é?x=1%262&y=100%&flag#part"}, abi.Request{}, "/a%2Fb/c%20d/%C3%A9?x=1%262&y=100%25&flag map[] "},
		"segments and query": {
			[]string{"http.url=http://h/base/?k=1"}, abi.Request{Path: []string{awkward, "z"}, Query: []abi.Pair{{Name: awkward, Value: awkward}}},
			"/base/" + escaped + "/z?k=1&" + escaped + "=" + escaped + " map[] ",
		},
		"variables": {
			[]string{"http.url=http://h/${a}/x?q=${b?c['}']}", "http.request.params=r = <${c}> & s=2"}, abi.Request{Variables: values(awkward, awkward, "1")},
			"/" + escaped + "/x?q=" + escaped + "&r=%3C1%3E&s=2 map[] ",
		},
		"null variables": {
			[]string{"http.url=http://h?a=${a}&b=1", "http.headers.additional=X-A: ${a}, X-B: 1"}, abi.Request{Variables: []abi.Value{abi.Null(), abi.Null()}},
			"/?b=1 map[X-B:[1]] ",
		},
		"commas in a header": {
			[]string{"http.url=http://h", "http.request.headers=Accept: a/b, c/d, If-Modified-Since: Tue, 01 Jan 2030 00:00:00 GMT,x-c:${a, b}"}, abi.Request{Variables: values("v")},
			"/ map[Accept:[a/b, c/d] If-Modified-Since:[Tue, 01 Jan 2030 00:00:00 GMT] X-C:[v]] ",
		},
		"the config's header wins": {
			[]string{"http.url=http://h", "http.headers.content.type=text/x"}, abi.Request{Headers: []abi.Pair{{Name: "content-type", Value: "y"}}, Body: []abi.Value{abi.Map()}},
			"/ map[Content-Type:[text/x]] {}",
		},
		"parts":           {[]string{"http.url=http://h"}, abi.Request{Body: []abi.Value{abi.Array(abi.String("\n")), abi.String("\n")}}, "/ map[Content-Type:[application/json]] [\"\\n\"]\n"},
		"a JSON body":     {[]string{"http.url=http://h", `http.request.body={"a":"${a}"}`}, abi.Request{Variables: values(`","b":"`)}, `/ map[] {"a":"\",\"b\":\""}`},
		"a relative link": {[]string{"http.url=http://h/a/b?key=1"}, abi.Request{Link: "c?page=2 3"}, "/a/c?page=2%203 map[] "},
		"a whole link":    {[]string{"http.url=http://h/a"}, abi.Request{Link: "HTTP://user@H:80//other/x"}, "//other/x map[] "},
		"a form": {
			[]string{"http.url=http://h", "http.request.body=a=${a}", "http.headers.content.type=application/x-www-form-urlencoded"}, abi.Request{Variables: values("&b=")},
			"/ map[Content-Type:[application/x-www-form-urlencoded]] a=%26b%3D",
		},
	} {
		config := mustParse(t, c.settings...)
		r, err := config.NewRequest(&c.asked, "POST")
		if got := fmt.Sprint(r.target, " ", config.allHeaders(&r), " ", string(r.Body)); err != nil || got != c.want {
			t.Errorf("%s:\n got %s, %v\nwant %s", name, got, err, c.want)
		}
	}
}

func TestARequestCannotLeaveItsPlace(t *testing.T) {
	config := mustParse(t, "http.url=https://h/a")
	header := func(name, value string) abi.Request {
		return abi.Request{Headers: []abi.Pair{{Name: name, Value: value}}}
	}
	for i, asked := range []abi.Request{
		{Path: []string{".."}}, {Path: []string{""}}, {Method: "TRACE"}, {Method: "CONNECT"}, {Method: "GET /x"}, {Method: "trace"},
		{Link: "https://other/a"}, {Link: "http://h/a"}, {Link: "https://h:444/a"}, {Link: "//h.other/"}, {Link: "https://h@other/"}, {Link: "mailto:a"}, {Link: "/a", Path: []string{"b"}},
		header("host", "other"), header("AUTHORIZATION", "x"), header("Cookie", "x"), header("Transfer-Encoding", "chunked"), header("Content-Length", "0"),
		header("X", "a\r\nHost: other"), header("X: y", "z"), header("", "z"), header("X", strings.Repeat("x", maxHeadBytes)),
		{Variables: values("one too many")},
	} {
		if r, err := config.NewRequest(&asked, "POST"); err == nil {
			t.Errorf("case %d is allowed: %.100v", i, r)
		}
	}
}

func TestProblemsNameTheSettingAndQuoteNoSecret(t *testing.T) {
	for want, given := range map[string][]string{
		"http.url: is required":                           nil,
		"http.request.url: must be an http or https URL":  {"http.request.url=ftp://user:hunter2@h"},
		"http.url: has a variable in its host":            {"http.url=http://${hunter2}/"},
		"http.url: has a ${ that is not closed":           {"http.url=http://h/${hunter2"},
		"http.url: has a variable after #":                {"http.url=http://h/#${hunter2}"},
		"http.url: has a variable in the name":            {"http.url=http://h/?${hunter2}=1"},
		"connection.url: lists URLs with different paths": {"connection.url=http://a/hunter2, http://b"},
		"http.request.params: has a FreeMarker directive": {"http.url=http://h", "http.request.params=<#if hunter2>a=b</#if>"},
		"http.request.headers: must be a list of headers": {"http.url=http://h", "http.request.headers=hunter2"},
		"has a line break or a control character in the":  {"http.url=http://h", "http.request.headers=A: hunter2\nB: c"},
		"has a variable in the header Host":               {"http.url=http://h", "http.request.headers=Host: ${a}"},
		"http.auth.token: cannot be used together with":   {"http.url=http://me:hunter2@h", "http.auth.token=hunter2"},
		"http.auth.user: is required with connection.pas": {"http.url=http://h", "connection.password=hunter2"},
		"http.headers.authorization: is required with":    {"http.url=http://h", "http.authorization.type=static"},
		"has no effect with http.authorization.type=none": {"http.url=http://h", "http.authorization.type=none", "http.headers.authorization=hunter2"},
		"oauth2.client.id: is required":                   {"http.url=http://h", "oauth2.access.token.url=http://t", "oauth2.client.secret=hunter2"},
		"proxy.host: must be a host name alone":           {"http.url=http://h", "proxy.host=http://me:hunter2@p"},
		"http.ssl.truststore.location":                    {"http.url=https://h", "http.ssl.truststore.location=missing.jks"},
	} {
		_, problems := parse(given...)
		if text := fmt.Sprint(problems); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("got %s, want %s", text, want)
		}
	}
}

func TestShowHidesWhatTheConfigGives(t *testing.T) {
	config := mustParse(t, "http.url=http://me:password@h/${a}?key=url-secret&n=10", "http.request.headers=X-Key: header-secret, Accept: text/plain", "http.request.body=body-secret ${b}")
	shown, err := config.Show(&abi.Request{Variables: values("first-value", "second-value")}, "GET")
	got := fmt.Sprint(shown.URL, " ", shown.Headers, " ", *shown.Body, " ", err)
	if want := "http://h/first-value?key=[hidden]&n=10 map[Accept:text/plain Authorization:[hidden] X-Key:[hidden]] [hidden]second-value <nil>"; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
