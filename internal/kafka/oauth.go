package kafka

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// assertionKeyNames are the settings that ask for a login by signed assertion.
var assertionKeyNames = []string{"sasl.oauthbearer.assertion.file", "sasl.oauthbearer.assertion.private.key.file"}

// A tokenSource gives the token for one login.
type tokenSource func(context.Context) (string, error)

// oauthBearer takes the JAAS options in Kafka's spelling, and in Strimzi's, which starts with "oauth.".
func (r *reader) oauthBearer(options map[string]string) sasl.Mechanism {
	for _, name := range assertionKeyNames {
		if r.text(name) != "" {
			r.errorf(name, "signed assertions are not supported; use a client id and secret, or a token in a file")
			return nil
		}
	}
	extensions := cutPrefixes(options, "extension_", "unsecuredLoginExtension_", "oauth.sasl.extension.")
	source := r.tokenSource(options)
	if source == nil {
		return nil
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := source(ctx)
		if err != nil && !Refused(err) {
			// franz-go fails buffered records at any error of a login but a failed
			// dial, which it logs and retries. An outage must get that treatment.
			err = &net.OpError{Op: "dial", Net: "for a token", Err: outageError(err.Error())}
		}
		return oauth.Auth{Token: token, Extensions: extensions}, err
	})
}

// An outageError keeps only the text of its cause, so that franz-go does not
// take the token endpoint's network error for the broker's.
type outageError string

func (e outageError) Error() string { return string(e) }

func (r *reader) tokenSource(options map[string]string) tokenSource {
	setting, address := tokenURL, r.text(tokenURL)
	if address == "" {
		setting, address = jaasConfig, options["oauth.token.endpoint.uri"]
	}
	switch token, file := options["oauth.access.token"], options["oauth.access.token.location"]; {
	case token != "":
		return func(context.Context) (string, error) { return token, nil }
	case file != "":
		return r.tokenFile(jaasConfig, file)
	case address == "":
		return r.unsecuredLogin(options)
	}
	switch u, err := url.Parse(address); {
	case err == nil && u.Scheme == "file":
		return r.tokenFile(setting, cmp.Or(u.Path, u.Opaque))
	case httpclient.ParseURL(address) != nil:
		return r.clientCredentials(setting, address, options)
	}
	r.errorf(setting, "the token endpoint must be an https, http or file URL")
	return nil
}

// tokenFile refuses a file that only a connector's config names: that also names the broker to which the file's content would go.
func (r *reader) tokenFile(setting, path string) tokenSource {
	if (!r.ofWorker || IsConnectorSetting(r.key(setting))) && !slices.Contains(r.tokenFiles, path) {
		r.errorf(setting, "a connector may not send %s as its token; add that path to %s in the worker's file", path, tokenFilesSetting)
		return nil
	}
	return tokenFile(path)
}

func (r *reader) clientCredentials(setting, address string, options map[string]string) tokenSource {
	login := basicAuth{
		id:     cmp.Or(r.text(oauthClientID), options["clientId"], options["oauth.client.id"]),
		secret: cmp.Or(r.text(oauthClientSecret), options["clientSecret"], options["oauth.client.secret"]),
	}
	if login.id == "" || login.secret == "" {
		r.missing(setting, "the token endpoint needs clientId and clientSecret in %s, or %s and %s",
			jaasConfig, oauthClientID, oauthClientSecret)
		return nil
	}
	if r.boolean(oauthURLEncode, false) {
		login.id, login.secret = url.QueryEscape(login.id), url.QueryEscape(login.secret)
	}
	// As in Kafka, the endpoint's TLS settings are JAAS options, apart from the brokers'.
	tlsConfig, problems := tlsconf.Parse(cutPrefixes(options, "", "oauth."))
	for _, p := range problems {
		p.Setting, p.Message = r.key(jaasConfig), p.Error()
		r.problems.Add(p)
	}
	config := clientcredentials.Config{
		TokenURL: address,
		Scopes:   strings.Fields(cmp.Or(r.text(oauthScope), options["scope"], options["oauth.scope"])),
	}
	if audience := options["oauth.audience"]; audience != "" {
		config.EndpointParams = url.Values{"audience": {audience}}
	}
	timeout := r.millis(loginConnectTimeout, 10_000, 1, 15*minute) + r.millis(loginReadTimeout, 10_000, 1, 15*minute)
	return newTokenEndpoint(config, login, httpclient.New(tlsConfig, timeout)).token
}

// cutPrefixes returns the options that have one of the prefixes, without it.
func cutPrefixes(options map[string]string, prefixes ...string) map[string]string {
	found := map[string]string{}
	for _, prefix := range prefixes {
		maps.Copy(found, settings.Section(options, prefix))
	}
	return found
}
