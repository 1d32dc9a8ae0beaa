package main

import (
	"strings"
	"testing"
)

func TestDevSendsNoRequestsOffTheMachine(t *testing.T) {
	for setting, isRefused := range map[string]bool{
		"http.url=http://127.0.0.1:8080/a,b?to=http://example.com": false,
		"http.request.url=https://localhost/${offset.key}":         false,
		"connection.url=http://[::1]:9200, http://localhost:9201":  false,
		"lookups.a.value.converter.schema.registry.url=http://a":   false,
		"http.url=https://example.com":                             true,
		"http.url=http://localhost@example.com":                    true,
		"http.url=${env:URL}":                                      true,
		"connection.url=http://localhost,http://example.com":       true,
		"connection.url=http://localhost http://example.com":       true,
		"lookups.a.url=https://example.com/{key}":                  true,
		"lookups.a.oauth2.access.token.url=https://example.com":    true,
	} {
		name, value, _ := strings.Cut(setting, "=")
		if err := refuseRemoteHTTP(map[string]string{name: value}); (err != nil) != isRefused {
			t.Errorf("%s: %v", setting, err)
		}
	}
}
