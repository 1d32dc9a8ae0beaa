package oauth

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// maxTokenResponse is as much as x/oauth2 reads of a response.
const maxTokenResponse = 1 << 20

// Names are what a server that departs from RFC 6749 calls the fields. An empty one is the standard's.
type Names struct {
	GrantType, ClientID, ClientSecret string // in the request
	AccessToken                       string // in the response
}

// renaming translates between the standard's names, which x/oauth2 uses, and a server's own.
type renaming struct {
	names Names
	next  http.RoundTripper
}

func (r renaming) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if err := req.ParseForm(); err != nil {
		return nil, err
	}
	own := map[string]string{"grant_type": r.names.GrantType, "client_id": r.names.ClientID, "client_secret": r.names.ClientSecret}
	form := url.Values{}
	for name, values := range req.PostForm {
		form[cmp.Or(own[name], name)] = values
	}
	text := form.Encode()
	req.Body, req.ContentLength, req.GetBody = io.NopCloser(strings.NewReader(text)), int64(len(text)), nil

	response, err := r.next.RoundTrip(req)
	if err != nil || r.names.AccessToken == "" {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxTokenResponse))
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) == nil && fields[r.names.AccessToken] != nil {
		fields["access_token"] = fields[r.names.AccessToken]
		body, _ = json.Marshal(fields) // It has just been parsed.
	}
	renamed := *response
	renamed.Body = io.NopCloser(bytes.NewReader(body))
	return &renamed, nil
}
