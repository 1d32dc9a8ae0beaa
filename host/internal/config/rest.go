package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	userPrefix    = "rest.auth.basic.users."
	tokensSetting = "rest.auth.bearer.tokens"
	openSetting   = "rest.allow.unauthenticated"
	httpsPrefix   = "listeners.https."
	clientAuth    = "ssl.client.auth"
)

// RESTSettings are those of a worker's file that concern its REST API. NAME stands for a user's name.
var RESTSettings = []abi.Setting{
	{Name: "listeners", Type: abi.TypeList, Default: "http://127.0.0.1:8083", Doc: "The URLs to listen on, http or https. Port 0 picks a free one. Empty serves nothing."},
	{Name: httpsPrefix + clientAuth, Default: "none", Choices: []string{"none", "requested", "required"}, Doc: "Whether clients show a certificate. The key store and trust store are Kafka's `ssl.` settings, under `listeners.https.`."},
	{Name: "rest.advertised.host.name", Doc: "The host in this worker's worker_id. Without it, the one that `listeners` names, or else the machine's name."},
	{Name: "rest.advertised.port", Type: abi.TypeInt, Min: 1, Max: 65535, Doc: "The port in it. Without it, the listener's."},
	{Name: "rest.advertised.listener", Choices: []string{"http", "https"}, Doc: "Which listener that is. Without it, the first."},
	{Name: userPrefix + "NAME", Type: abi.TypePassword, Doc: "The password of a user who may use the API, by HTTP basic authentication."},
	{Name: tokensSetting, Type: abi.TypePassword, Doc: "The bearer tokens that may use the API, with commas between them."},
	{Name: openSetting, Type: abi.TypeBoolean, Default: "false", Doc: "Lets a listener that is not on loopback serve without authentication."},
	{Name: "rest.allowed.hosts", Type: abi.TypeList, Doc: "Further host names by which clients may call an API that has no authentication, or `*` for any."},
	{Name: "rest.mask.secrets", Type: abi.TypeBoolean, Default: "false", Doc: "Shows `[hidden]` for each secret that is written out in a connector's config."},
	{Name: "rest.extension.classes", Type: abi.TypeList, Doc: "Java's extensions cannot run. As they may be what guards the API, naming any makes authentication necessary."},
	{Name: "access.control.allow.origin", Type: abi.TypeList, Doc: "The origins whose pages may call the API through a browser, or `*` for any."},
	{Name: "access.control.allow.methods", Type: abi.TypeList, Default: "GET,POST,HEAD", Doc: "The methods that they may use."},
	{Name: "admin.listeners", Type: abi.TypeList, Doc: "With any value, even an empty one, the routes under /admin are not served."},
	{Name: "topic.tracking.enable", Type: abi.TypeBoolean, Default: "true", Doc: "Whether the API tells which topics a connector has used."},
	{Name: "topic.tracking.allow.reset", Type: abi.TypeBoolean, Default: "true", Doc: "Whether it lets a client empty that list."},
}

// REST holds the checked settings of the REST API.
type REST struct {
	Listeners []Listener
	TLS       *tls.Config // for the https listeners
	Access

	MaskSecrets                bool
	Admin, Topics, ResetTopics bool // whether those routes are served

	advertised Listener // the rest.advertised settings
}

// A Listener is one of the API's addresses. Without a host, it is on every interface.
type Listener struct{ Scheme, Host, Port string }

func (l Listener) String() string { return l.Scheme + "://" + net.JoinHostPort(l.Host, l.Port) }

// WorkerID returns Connect's worker_id, given the listeners with the ports that they got.
func (r *REST) WorkerID(bound []Listener) string {
	var own Listener
	if len(bound) > 0 {
		own = bound[max(0, slices.IndexFunc(bound, func(l Listener) bool { return l.Scheme == r.advertised.Scheme }))]
	}
	if own.Host == "" || net.ParseIP(own.Host).IsUnspecified() {
		own.Host = machineName()
	}
	// Without a listener, the process's id tells apart the workers of one machine.
	return net.JoinHostPort(cmp.Or(r.advertised.Host, own.Host), cmp.Or(r.advertised.Port, own.Port, "pid-"+strconv.Itoa(os.Getpid())))
}

func machineName() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}

// isRESTSetting reports whether name is a REST setting that [RESTSettings] cannot list.
func isRESTSetting(name string) bool {
	return name == clientAuth || matches(name, []string{userPrefix, httpsPrefix + "ssl."})
}

func parseREST(raw map[string]string) (*REST, settings.Problems) {
	s, problems := settings.Parse(RESTSettings, raw)
	r := &REST{
		Access: parseAccess(s, raw, &problems), MaskSecrets: s.Bool("rest.mask.secrets"),
		Admin: !s.Has("admin.listeners"), Topics: s.Bool("topic.tracking.enable"), ResetTopics: s.Bool("topic.tracking.allow.reset"),
		advertised: Listener{Scheme: s.String("rest.advertised.listener"), Host: s.String("rest.advertised.host.name")},
	}
	if _, given := raw["listeners"]; !given {
		// The default address is the same on every machine, so it would tell no two workers apart.
		r.advertised.Host = cmp.Or(r.advertised.Host, machineName())
	}
	if s.Has("rest.advertised.port") {
		r.advertised.Port = strconv.FormatInt(s.Int("rest.advertised.port"), 10)
	}
	if len(s.List("admin.listeners")) > 0 {
		problems.Warnf("admin.listeners", "Ferrule has no listeners of that kind, so /admin is not served; remove the setting to serve it with the rest")
	}
	for _, text := range s.List("listeners") {
		u, err := url.Parse(strings.TrimSuffix(text, "/"))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Path != "" || u.User != nil || !isPort(u.Port()) {
			problems.Errorf("listeners", "each must be of the form http://HOST:PORT or https://HOST:PORT")
			continue
		}
		l := Listener{u.Scheme, u.Hostname(), u.Port()}
		r.Listeners, r.Hosts = append(r.Listeners, l), append(r.Hosts, strings.ToLower(l.Host))
		if l.Scheme == "https" && r.TLS == nil {
			r.TLS = parseServerTLS(raw, &problems)
		}
		r.checkExposure(l, s, &problems)
	}
	r.Hosts = append(r.Hosts, strings.ToLower(r.advertised.Host), strings.ToLower(machineName()))
	return r, problems
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}
