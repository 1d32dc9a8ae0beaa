package httpapi

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strconv"

	"golang.org/x/net/http/httpguts"

	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
)

// A login is how requests are authorized. At most one of header and oauth is set.
type login struct {
	header  string
	oauth   *oauth.Config
	renewOn []int // the statuses that ask for a new token
	// setting is where the login comes from, or empty if there is none.
	setting string
	// secrets are the texts that a server's error must not pass on.
	secrets []string
}

// readLogin takes the one login that the settings give. The two settings for its type can only turn a login off, or insist on it.
func (p *parser) readLogin(inURL *url.Userinfo) {
	kind, basicKind := p.settings.String(authorizationType), p.settings.String(authType)
	use := func(setting string, l login) {
		if earlier := p.config.login.setting; earlier != "" {
			p.problems.Errorf(setting, "cannot be used together with %s; keep the login that the server wants", earlier)
		}
		if !httpguts.ValidHeaderFieldValue(l.header) {
			p.problems.Errorf(setting, "has a line break or a control character in it")
		}
		l.setting = setting
		p.config.login = l
	}
	if p.config.hasHeader("Authorization") {
		use("the header Authorization in "+headersSetting+" or "+requestHeaders, login{})
	}
	if inURL != nil {
		password, _ := inURL.Password()
		use(p.config.URLSetting, basicLogin(inURL.Username(), password))
	}
	if p.wants(authType, basicKind, "Basic", userSetting) {
		use(p.nameOf(userSetting), basicLogin(p.text(userSetting), p.text(passwordSetting)))
	} else if p.text(passwordSetting) != "" && basicKind == "" {
		p.problems.Errorf(userSetting, "is required with %s", p.nameOf(passwordSetting))
	}
	if token := p.text(tokenSetting); token != "" {
		use(tokenSetting, login{header: "Bearer " + token, secrets: []string{token}})
	}
	if header := p.text(authorizationSetting); p.wants(authorizationType, kind, "static", authorizationSetting) {
		use(authorizationSetting, login{header: header, secrets: []string{header}})
	}
	if p.wants(authorizationType, kind, "oauth2", tokenURLSetting) {
		use(tokenURLSetting, p.oauthLogin())
	}
}

// wants reports whether to use the login that a setting stands for. chosen is what the config gives as the type of login.
func (p *parser) wants(typeSetting, chosen, kind, setting string) bool {
	isGiven := p.text(setting) != ""
	switch {
	case chosen == kind && !isGiven:
		p.problems.Errorf(setting, "is required with %s=%s", typeSetting, kind)
	case chosen != kind && chosen != "" && isGiven:
		p.problems.Warnf(p.nameOf(setting), "has no effect with %s=%s", typeSetting, chosen)
		return false
	}
	return isGiven
}

func basicLogin(user, password string) login {
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	return login{header: "Basic " + encoded, secrets: []string{encoded, password}}
}

func (p *parser) oauthLogin() login {
	text := p.settings.String
	if u := httpclient.ParseURL(text(tokenURLSetting)); u == nil || u.User != nil {
		p.problems.Errorf(tokenURLSetting, "must be an http or https URL with no user name or password")
	}
	for _, name := range []string{clientIDSetting, clientSecretSetting} {
		if text(name) == "" {
			p.problems.Errorf(name, "is required with %s", tokenURLSetting)
		}
	}
	l := login{renewOn: []int{http.StatusUnauthorized}}
	for _, item := range p.settings.List(renewSetting) {
		status, err := strconv.Atoi(item)
		if err != nil || status < 400 || status > 599 {
			p.problems.Errorf(renewSetting, "has %q, which is not a status from 400 to 599", item)
		}
		l.renewOn = append(l.renewOn, status)
	}
	l.oauth = &oauth.Config{
		TokenURL: text(tokenURLSetting), Timeout: p.config.timeout,
		ClientID: text(clientIDSetting), Secret: text(clientSecretSetting), SecretStyle: oauth.SecretInHeaderUnencoded,
		Scope: text("oauth2.client.scope"), Audience: text("oauth2.client.audience"), GrantType: text("oauth2.grant.type"),
		Names: oauth.Names{
			GrantType: text("oauth2.request.grant.type.property"), ClientID: text("oauth2.request.client.id.property"),
			ClientSecret: text("oauth2.request.client.secret.property"), AccessToken: text("oauth2.response.token.property"),
		},
	}
	if text("oauth2.client.authorization.mode") == "URL" {
		l.oauth.SecretStyle = oauth.SecretInForm
	}
	return l
}
