package main

import (
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/httpclient"
)

var (
	// httpURLSetting matches the settings that say where a sink, a source or a lookup sends its requests.
	httpURLSetting = regexp.MustCompile(`^(http\.url|http\.request\.url|connection\.url|lookups\..+\.url|(.+\.)?oauth2\.access\.token\.url)$`)
	// origins matches the start of a URL, or of each in a list, up to its path.
	origins = regexp.MustCompile(`(?:^|[,\s])(\w+://[^/?#,\s]*)`)
)

func isThisMachine(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// refuseRemoteHTTP refuses a config whose requests may leave this machine. An HTTP API has no stand-in.
func refuseRemoteHTTP(config map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(config)) {
		isRegistry := strings.HasSuffix(name, ".schema.registry.url")
		if httpURLSetting.MatchString(name) && !isRegistry && strings.TrimSpace(config[name]) != "" && !isLocalURL(config[name]) {
			return &abi.SettingError{Setting: name, Message: "dev has no stand-in for that server, and would send it test data; write out a URL on this machine, or add --remote-http"}
		}
	}
	return nil
}

func isLocalURL(text string) bool {
	found := origins.FindAllStringSubmatch(text, -1)
	return len(found) > 0 && !slices.ContainsFunc(found, func(match []string) bool {
		u := httpclient.ParseURL(match[1])
		return u == nil || !isThisMachine(u.Hostname())
	})
}
