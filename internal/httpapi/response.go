package httpapi

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// Describe names a response by its request and its status.
func (c *Config) Describe(response *abi.Response) string {
	server := c.origins[0].String()
	if len(c.origins) > 1 {
		server = "a node of " + c.URLSetting
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s: HTTP %d %s", response.Method, server, response.Status, http.StatusText(response.Status)))
}

// Explain returns the error for a status that is no success, which is a [failure.TemporaryError] for 408, 429 and 5xx.
// It leaves out the response's body, which may quote the request.
func (c *Config) Explain(response *abi.Response) error {
	described := c.Describe(response)
	switch status := response.Status; {
	case abi.OutcomeOf(status) == abi.Temporary:
		return &failure.TemporaryError{Err: errors.New(described)}
	case status == http.StatusProxyAuthRequired:
		return fmt.Errorf("%s; check %shttp.proxy.username and its password", described, c.Prefix)
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return fmt.Errorf("%s; check %s%s, and what the server expects", described, c.Prefix, c.URLSetting)
	case c.login.setting == "":
		return fmt.Errorf("%s; give a login, such as %s%s or %s%s, or check the key that the config sends", described, c.Prefix, userSetting, c.Prefix, tokenSetting)
	default:
		return fmt.Errorf("%s; check the login (%s%s) and its rights", described, c.Prefix, c.login.setting)
	}
}

// ReadJSON sets a response's Document. A body that is not JSON is an error only in a success.
func (c *Config) ReadJSON(response *abi.Response, maxDepth int) error {
	var document abi.Builder
	reader := jsonvalue.Reader{MaxDepth: maxDepth}
	err := reader.Read(&document, response.Body)
	if err == nil {
		response.Document = abi.Value(document)
	} else if abi.OutcomeOf(response.Status) == abi.Done {
		return fmt.Errorf("%s, but the body is malformed (%w); check that %s%s is the API's own URL", c.Describe(response), err, c.Prefix, c.URLSetting)
	}
	return nil
}
