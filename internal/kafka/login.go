package kafka

import (
	"slices"
	"strings"
)

// namesOtherBrokers reports whether a connector's bootstrap.servers has an address that the worker's lacks.
func namesOtherBrokers(connector, worker values) bool {
	known := (&reader{values: worker}).list(bootstrapServers)
	return slices.ContainsFunc((&reader{values: connector}).list(bootstrapServers), func(address string) bool {
		return !slices.Contains(known, address)
	})
}

// keepLoginAtHome reports an error if a secret from the worker's file would go to an address that a connector has given.
func (r *reader) keepLoginAtHome(isOAuth bool, options map[string]string) {
	isWorkers := func(name string) bool {
		return r.ofWorker && r.values[name].text != "" && !IsConnectorSetting(r.key(name))
	}
	var address string
	switch {
	case r.otherBrokers:
		address = bootstrapServers
	case isOAuth && r.otherTokenServer:
		address = tokenURL
	case isOAuth && r.values[tokenURL].text == "" && options["oauth.token.endpoint.uri"] != "" && !isWorkers(jaasConfig):
		address = jaasConfig
	default:
		return
	}
	var secret string
	switch {
	case isWorkers(jaasConfig) && len(options) > 0:
		secret = jaasConfig
	case isOAuth && isWorkers(oauthClientSecret):
		secret = oauthClientSecret
	case isOAuth && isWorkers(tokenURL) && strings.HasPrefix(strings.ToLower(r.values[tokenURL].text), "file:"):
		secret = tokenURL
	default:
		return
	}
	prefix := strings.TrimSuffix(r.key(address), address)
	r.errorf(address, "has an address that the worker's file does not, so the worker's %s is not used for it; give the connector a login of its own in %s",
		r.key(secret), prefix+secret)
}
