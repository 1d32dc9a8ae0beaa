package httpapi

import (
	"cmp"
	"crypto/tls"
	"maps"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// A Config says where requests go, and what each of them carries. It does not change once it is in use.
type Config struct {
	// Variables are the ${...} in the URL, the headers and the body.
	Variables []abi.Variable
	// URLSetting is the name under which the URL was given.
	URLSetting string
	// Prefix goes before the name of each setting in the errors of a [Client].
	Prefix string
	// PathIsSecret has [Config.Show] hide the URL's path too.
	PathIsSecret bool
	// AllowsLinkLocal lets a client dial link-local addresses.
	AllowsLinkLocal bool

	origins []*url.URL // each has only a scheme and a host
	path    template
	query   []field
	headers []field
	body    template

	login       login
	tls         *tls.Config
	proxy       *url.URL
	timeout     time.Duration
	maxResponse int64
	// dial is [dialChecked], except in tests.
	dial dialer
}

// A field is a query parameter or a header. A parameter's value is nil if it has no "=".
type field struct {
	name  string
	value template
}

// A parser reads settings into a config, and collects their problems.
type parser struct {
	config   *Config
	settings abi.Settings
	problems settings.Problems
}

// Parse reads [Settings], and those of prefixed that are under [Prefixes]. It connects to nothing.
func Parse(given abi.Settings, prefixed map[string]string) (*Config, settings.Problems) {
	c := &Config{timeout: time.Duration(given.Int(timeoutSetting)) * time.Second, maxResponse: given.Int(MaxResponseSetting), dial: dialChecked}
	for _, name := range readTimeouts {
		c.timeout = max(c.timeout, settings.Millis(given, name))
	}
	p := &parser{config: c, settings: given}
	userInURL := p.readURL()
	p.readParams()
	p.readHeaders()
	c.body = p.template(bodySetting, given.String(bodySetting))
	p.readTLS(prefixed)
	p.readProxy()
	p.readLogin(userInURL)
	return c, p.problems
}

// nameOf returns the name under which a setting is given, or its first name if it is not.
func (p *parser) nameOf(setting string) string {
	for _, name := range append([]string{setting}, otherNames[setting]...) {
		if v := abi.Value(p.settings).Field(name); v.Text() != "" || v.Int() > 0 {
			return name
		}
	}
	return setting
}

func (p *parser) text(setting string) string { return p.settings.String(p.nameOf(setting)) }

// readURL returns the user and the password that the URL holds, if any. No problem quotes the URL, which may hold a secret.
func (p *parser) readURL() *url.Userinfo {
	c := p.config
	c.URLSetting = p.nameOf(URLSetting)
	text := p.text(URLSetting)
	if text == "" {
		p.problems.Errorf(URLSetting, "is required: the URL that requests go to. It may also be given as %s or %s", RequestURLSetting, NodesSetting)
		return nil
	}
	urls := []string{text}
	if c.URLSetting == NodesSetting {
		urls = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	}
	var user *url.Userinfo
	var firstRest string
	for i, text := range urls {
		origin, rest := cutOrigin(text)
		u := httpclient.ParseURL(origin)
		switch {
		case strings.Contains(origin, "${"):
			p.problems.Errorf(c.URLSetting, "has a variable in its host or its login; variables may stand only in the path and the query")
			return nil
		case u == nil:
			p.problems.Errorf(c.URLSetting, "must be an http or https URL with a host, such as https://api.example.com/orders")
			return nil
		case i == 0:
			user, firstRest = u.User, rest
		case strings.TrimSuffix(rest, "/") != strings.TrimSuffix(firstRest, "/"):
			p.problems.Errorf(c.URLSetting, "lists URLs with different paths; they must be nodes of one cluster")
		}
		c.origins = append(c.origins, &url.URL{Scheme: u.Scheme, Host: u.Host})
	}
	if len(urls) == 0 {
		p.problems.Errorf(c.URLSetting, "lists no URL")
	}
	target, fragment, _ := p.template(c.URLSetting, firstRest).cut("#")
	if fragment.hasVariables() {
		p.problems.Errorf(c.URLSetting, "has a variable after #, and that part of a URL is never sent; write %%23 for a # that is to be sent")
	}
	path, query, _ := target.cut("?")
	c.path = path.mapText(escapeWhatIsNot)
	p.addQuery(c.URLSetting, query)
	return user
}

// cutOrigin splits a URL where its path starts.
func cutOrigin(text string) (origin, rest string) {
	scheme, after, _ := strings.Cut(text, "://")
	end := strings.IndexAny(after, "/?#")
	if end < 0 {
		return text, ""
	}
	return scheme + "://" + after[:end], after[end:]
}

func (p *parser) readParams() {
	p.addQuery(paramsSetting, p.template(paramsSetting, p.settings.String(paramsSetting)))
}

func (p *parser) addQuery(setting string, query template) {
	for _, parameter := range query.split("&") {
		name, value, hasValue := parameter.cut("=")
		text, isText := name.trim().text()
		switch {
		case !isText:
			p.problems.Errorf(setting, "has a variable in the name of a query parameter; variables may stand only in values")
		case hasValue:
			p.config.query = append(p.config.query, field{escapeWhatIsNot(text), value.trim().mapText(escapeWhatIsNot)})
		case text != "":
			p.config.query = append(p.config.query, field{name: escapeWhatIsNot(text)})
		}
	}
}

func (p *parser) readTLS(prefixed map[string]string) {
	given := map[string]string{}
	maps.Copy(given, prefixed)
	delete(given, trustAllSetting)
	prefix := tlsPrefix
	if len(settings.Section(given, elasticTLSPrefix)) > 0 {
		prefix = elasticTLSPrefix
	}
	if prefix != tlsPrefix && len(settings.Section(given, tlsPrefix)) > 0 {
		p.problems.Errorf(p.config.URLSetting, "has TLS settings under both %s and %s; keep one of them", tlsPrefix, elasticTLSPrefix)
	}
	if store := p.settings.String(keyStoreSetting); store != "" {
		given[prefix+"keystore.location"] = store
		given[prefix+"keystore.password"] = p.settings.String(keyStoreSetting + ".password")
	}
	config, problems := tlsconf.ParseUnder(given, prefix)
	p.problems.Add(problems...)
	if p.settings.Bool(trustAllSetting) {
		p.problems.Warnf(trustAllSetting, "lets anyone on the way read the records and the login; give the server's certificate under %struststore. instead", tlsPrefix)
		config = cmp.Or(config, &tls.Config{MinVersion: tls.VersionTLS12})
		config.InsecureSkipVerify, config.VerifyConnection = true, nil
	}
	p.config.tls = config
}

func (p *parser) readProxy() {
	name := p.nameOf("http.proxy.host")
	host := p.settings.String(name)
	if host == "" {
		return
	}
	port := p.settings.Int(p.nameOf("http.proxy.port"))
	switch {
	case port > 0:
	case name == "proxy.host":
		port = 8080
	default:
		port = 3128
	}
	proxy := httpclient.ParseURL("http://" + net.JoinHostPort(strings.Trim(host, "[]"), strconv.FormatInt(port, 10)))
	if proxy == nil || strings.ContainsAny(host, "/@") {
		p.problems.Errorf(name, "must be a host name alone; the port and the login have settings of their own")
		return
	}
	if user := p.text("http.proxy.username"); user != "" {
		proxy.User = url.UserPassword(user, p.text("http.proxy.password"))
	}
	p.config.proxy = proxy
}
