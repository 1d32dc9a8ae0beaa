package config

import (
	"crypto/tls"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// Access says who may call the API.
type Access struct {
	Users            map[string]string // passwords by user name
	Tokens           []string
	Hosts            []string // in lower case
	Origins, Methods []string
}

// Authenticates reports whether callers need credentials.
func (a Access) Authenticates() bool { return len(a.Users)+len(a.Tokens) > 0 }

func (r *REST) checkExposure(l Listener, s abi.Settings, problems *settings.Problems) {
	const how = "set " + userPrefix + "NAME=PASSWORD or " + tokensSetting
	guarded := r.Authenticates() || l.Scheme == "https" && r.TLS.ClientAuth == tls.RequireAndVerifyClientCert
	local := strings.EqualFold(l.Host, "localhost") || net.ParseIP(l.Host).IsLoopback()
	switch extended := len(s.List("rest.extension.classes")) > 0; {
	case extended && !guarded:
		problems.Errorf("rest.extension.classes", "Java classes cannot be loaded, and the API would be open without them; %s, or remove this setting if they do not guard it", how)
	case extended:
		problems.Warnf("rest.extension.classes", "has no effect in Ferrule, which authenticates by its own settings")
	case !guarded && !local && !s.Bool(openSetting):
		problems.Errorf("listeners", "%v can be reached from other machines, and has no authentication; %s, or listen on 127.0.0.1, or set %s=true if the network guards it", l, how, openSetting)
	}
	if r.Authenticates() && !local && l.Scheme == "http" {
		problems.Warnf("listeners", "%v takes credentials in the clear; use https, unless a proxy in front of it does", l)
	}
	if !guarded && slices.Contains(r.Origins, "*") {
		problems.Warnf("access.control.allow.origin", "lets any page that a user opens call the API, which has no authentication; name the origins")
	}
}

// unfilled matches a value that is still a reference. If it were taken as a password, anyone who had seen the file would know it.
var unfilled = regexp.MustCompile(`^\$\{[^}]*:[^}]*\}$`)

func parseAccess(s abi.Settings, raw map[string]string, problems *settings.Problems) Access {
	a := Access{Users: settings.Section(raw, userPrefix)}
	check := func(setting, secret string) string {
		secret = strings.TrimSpace(secret)
		if secret == "" {
			problems.Errorf(setting, "is empty; give it a value, or remove it")
		} else if unfilled.MatchString(secret) {
			problems.Errorf(setting, "is a reference that was not filled in; declare its provider in config.providers")
		}
		return secret
	}
	for _, user := range slices.Sorted(maps.Keys(a.Users)) {
		a.Users[user] = check(userPrefix+user, a.Users[user])
	}
	if s.Has(tokensSetting) {
		for token := range strings.SplitSeq(strings.Trim(s.String(tokensSetting), ","), ",") {
			a.Tokens = append(a.Tokens, check(tokensSetting, token))
		}
	}
	for _, host := range s.List("rest.allowed.hosts") {
		a.Hosts = append(a.Hosts, strings.ToLower((&url.URL{Host: host}).Hostname()))
	}
	for _, origin := range s.List("access.control.allow.origin") {
		origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
		if u, err := url.Parse(origin); origin != "*" && (err != nil || u.Host == "" || u.Scheme == "" || u.Path != "" || strings.Contains(origin, "*")) {
			problems.Errorf("access.control.allow.origin", "%q is neither * nor of the form https://HOST or https://HOST:PORT", origin)
		}
		a.Origins = append(a.Origins, origin)
	}
	for _, method := range s.List("access.control.allow.methods") {
		a.Methods = append(a.Methods, strings.ToUpper(method))
	}
	return a
}

// parseServerTLS takes the worker's own ssl settings when there are none under the prefix, as Connect does.
func parseServerTLS(raw map[string]string, problems *settings.Problems) *tls.Config {
	prefix := httpsPrefix
	if len(settings.Section(raw, prefix+"ssl.")) == 0 {
		prefix = ""
	}
	given := maps.Clone(raw)
	delete(given, prefix+clientAuth)
	c, found := tlsconf.ParseUnder(given, prefix+"ssl.")
	problems.Add(found...)
	if c == nil || len(c.Certificates) == 0 {
		if found.Err() == nil {
			problems.Errorf(httpsPrefix+"ssl.keystore.location", "an https listener needs a key store")
		}
		return &tls.Config{}
	}
	server := &tls.Config{Certificates: c.Certificates, ClientCAs: c.RootCAs, MinVersion: c.MinVersion, MaxVersion: c.MaxVersion, CipherSuites: c.CipherSuites}
	switch strings.ToLower(strings.TrimSpace(raw[prefix+clientAuth])) {
	case "required":
		server.ClientAuth = tls.RequireAndVerifyClientCert
	case "requested":
		server.ClientAuth = tls.VerifyClientCertIfGiven
	}
	if server.ClientAuth != tls.NoClientCert && server.ClientCAs == nil {
		problems.Errorf(prefix+clientAuth, "needs %sssl.truststore.location, or else any certificate from a public authority would do", prefix)
	}
	return server
}
