package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	sasloauth "github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
	"github.com/ferrule-connect/ferrule/internal/settings"
	"github.com/ferrule-connect/ferrule/internal/smallfile"
)

const maxTokenMiB = 1

// assertionKeyNames are the settings that ask for a login by signed assertion.
var assertionKeyNames = []string{"sasl.oauthbearer.assertion.file", "sasl.oauthbearer.assertion.private.key.file"}

// A tokenSource returns the token for one login. An error is permanent unless it is a [failure.TemporaryError].
type tokenSource func(context.Context) (string, error)

// oauthBearer accepts Kafka's names for the JAAS options, and also Strimzi's, which start with "oauth.".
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
	return sasloauth.Oauth(func(ctx context.Context) (sasloauth.Auth, error) {
		token, err := source(ctx)
		switch {
		case failure.IsTemporary(err):
			// franz-go retries a failed dial, but fails its buffered records on any other login error. So an
			// outage is reported as a failed dial. Only its text is kept, so that franz-go does not mistake
			// the token server's network error for the broker's.
			return sasloauth.Auth{}, &net.OpError{Op: "dial", Net: "for a token", Err: errors.New(err.Error())}
		case err != nil:
			return sasloauth.Auth{}, refusalError{err}
		}
		return sasloauth.Auth{Token: token, Extensions: extensions}, nil
	})
}

func (r *reader) tokenSource(options map[string]string) tokenSource {
	setting, address := tokenURL, r.text(tokenURL)
	if address == "" {
		setting, address = jaasConfig, options["oauth.token.endpoint.uri"]
	}
	token := options["oauth.access.token"]
	file := options["oauth.access.token.location"]
	switch {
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

// tokenFile returns a source that reads the file at each login, because another program renews it. A connector may name
// only a file that the worker allows, since it also chooses the broker that receives the file's content.
func (r *reader) tokenFile(setting, path string) tokenSource {
	if (!r.ofWorker || IsConnectorSetting(r.key(setting))) && !slices.Contains(r.tokenFiles, path) {
		r.errorf(setting, "a connector may not send %s as its token; add that path to %s in the worker's file", path, tokenFilesSetting)
		return nil
	}
	return func(context.Context) (string, error) {
		data, err := smallfile.Read(path, maxTokenMiB)
		if errors.Is(err, smallfile.ErrUnfit) {
			return "", err
		}
		if err != nil {
			return "", &failure.TemporaryError{Err: err}
		}
		token := strings.TrimSpace(string(data))
		if token == "" {
			return "", &failure.TemporaryError{Err: fmt.Errorf("%s is empty", path)}
		}
		return token, nil
	}
}

func (r *reader) clientCredentials(setting, address string, options map[string]string) tokenSource {
	config := oauth.Config{
		TokenURL:      address,
		ClientID:      cmp.Or(r.text(oauthClientID), options["clientId"], options["oauth.client.id"]),
		Secret:        cmp.Or(r.text(oauthClientSecret), options["clientSecret"], options["oauth.client.secret"]),
		SecretStyle:   oauth.SecretInHeaderUnencoded,
		Scope:         cmp.Or(r.text(oauthScope), options["scope"], options["oauth.scope"]),
		Audience:      options["oauth.audience"],
		AlsoTemporary: []oauth.Cause{oauth.WrongEndpoint},
		Advice:        map[oauth.Cause]string{oauth.ClientRefused: "check the client id, secret and scope"},
	}
	if config.ClientID == "" || config.Secret == "" {
		r.missing(setting, "the token endpoint needs clientId and clientSecret in %s, or %s and %s",
			jaasConfig, oauthClientID, oauthClientSecret)
		return nil
	}
	if r.boolean(oauthURLEncode, false) {
		config.SecretStyle = oauth.SecretInHeader
	}
	// As in Kafka, the endpoint's TLS settings are JAAS options, separate from the brokers' TLS settings.
	tlsConfig, problems := tlsconf.Parse(cutPrefixes(options, "", "oauth."))
	for _, p := range problems {
		p.Message = p.Error()
		p.Setting = r.key(jaasConfig)
		r.problems.Add(p)
	}
	config.TLS = tlsConfig
	config.Timeout = r.millis(loginConnectTimeout, 10_000, 1, 15*minute) + r.millis(loginReadTimeout, 10_000, 1, 15*minute)
	return oauth.NewLoginCache(oauth.NewClient(config)).Token
}

// cutPrefixes returns the options that have one of the prefixes, with the prefix removed.
func cutPrefixes(options map[string]string, prefixes ...string) map[string]string {
	found := map[string]string{}
	for _, prefix := range prefixes {
		maps.Copy(found, settings.Section(options, prefix))
	}
	return found
}
