package zeebe

import (
	"context"
	"crypto/tls"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
	"github.com/ferrule-connect/ferrule/internal/tokenhttp"
)

var headerSafe = regexp.MustCompile(`^[!-~]+$`)

// tokenEndpoint returns a function that asks for one token, by the client credentials grant.
func tokenEndpoint(config *clientcredentials.Config, security *tls.Config) func(context.Context) (*oauth2.Token, error) {
	client := httpclient.New(security, 0) // the context bounds each request
	server, _, _ := strings.Cut(config.TokenURL, "?")
	return func(ctx context.Context) (*oauth2.Token, error) {
		t, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		if err == nil && headerSafe.MatchString(t.AccessToken) {
			return t, nil
		}
		cause, summary := tokenhttp.Judge(err)
		err = fmt.Errorf("token server %s: %s%s", server, summary.Error(), tokenAdvice[cause])
		if cause == tokenhttp.Refused || cause == tokenhttp.Misdirected {
			return nil, err
		}
		return nil, &connector.TemporaryError{Err: err}
	}
}

var tokenAdvice = map[tokenhttp.Cause]string{
	tokenhttp.Untrusted:   "; check " + caPath + " and " + tokenURL,
	tokenhttp.Garbled:     "; if that lasts, check " + tokenURL,
	tokenhttp.Misdirected: "; " + tokenURL + " must be the token endpoint itself",
	tokenhttp.Refused:     "; check " + clientID + ", " + clientSecret + ", " + tokenAudience + " and " + tokenScope,
}
