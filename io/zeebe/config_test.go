package zeebe

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// The sinks here are never opened, so none of their addresses is dialled.
func TestWhereAConfigLeads(t *testing.T) {
	const camunda, own, fromEnv = "https://login.cloud.camunda.io/oauth/token", "https://own.example/token", "https://env.example/token"
	t.Setenv(tokenURLVariable, fromEnv)
	login := props{clientID: "id", clientSecret: private, tokenAudience: "zeebe-api"}
	type target struct {
		address       string
		tls           bool
		timeout       time.Duration
		url, audience string
	}
	for _, c := range []struct {
		given, login props
		want         target
	}{
		{nil, nil, target{"localhost:26500", true, time.Second, "", ""}},
		{props{contactPoint: "old:1", plaintext: "true", requestTimeout: "0"}, nil, target{"old:1", false, 10 * time.Second, "", ""}},
		{props{contactPoint: "old:1", gatewayAddress: "[::1]:2", clusterID: ""}, nil, target{"[::1]:2", true, time.Second, "", ""}},
		{props{clusterID: "abc", plaintext: "true", gatewayAddress: "x:1"}, login,
			target{"abc.bru-2.zeebe.camunda.io:443", true, 10 * time.Second, camunda, "zeebe.camunda.io"}},
		{props{clusterID: "abc", region: "syd-1", requestTimeout: "1000", tokenURL: own}, login,
			target{"abc.syd-1.zeebe.camunda.io:443", true, time.Second, own, "zeebe.camunda.io"}},
		{props{gatewayAddress: "a.zeebe.camunda.io:443"}, login, target{"a.zeebe.camunda.io:443", true, time.Second, camunda, "zeebe-api"}},
		{props{gatewayAddress: "notcamunda.io:443"}, login, target{"notcamunda.io:443", true, time.Second, fromEnv, "zeebe-api"}},
		{props{gatewayAddress: "z:1", tokenURL: own}, login, target{"z:1", true, time.Second, own, "zeebe-api"}},
	} {
		s := mustConfigure(t, c.given, c.login).to
		got := target{address: s.address, tls: s.tls != nil, timeout: s.timeout}
		if s.oauth != nil {
			got.url, got.audience = s.oauth.TokenURL, s.oauth.Audience
		}
		if got != c.want {
			t.Errorf("%v:\ngot  %+v\nwant %+v", c.given, got, c.want)
		}
	}
}

func TestEveryProblemIsReported(t *testing.T) {
	t.Setenv(tokenURLVariable, "")
	a, b, dir := newIdentity(t, "127.0.0.1"), newIdentity(t, "127.0.0.1"), t.TempDir()
	for _, c := range []struct {
		given props
		want  []string
	}{
		{props{clientID: "id", gatewayAddress: "zeebe"}, []string{gatewayAddress, clientSecret, tokenAudience, tokenURL}},
		{props{gatewayAddress: "https://u:" + private + "@zeebe:26500", tenantID: ""}, []string{tenantID, gatewayAddress}},
		{props{username: "demo"}, []string{password}},
		{props{username: "a:b", password: private}, []string{username}},
		{props{username: "demo", password: private, clientID: "id", clientSecret: private, tokenAudience: "z", tokenURL: "http://127.0.0.1:1"}, []string{username}},
		{props{contactPoint: "zeebe:70000"}, []string{contactPoint}},
		{props{clusterID: "other.example/", region: "a b"}, []string{clientID, clientSecret, clusterID, region}},
		{props{clusterID: "a", clientID: "id", clientSecret: private, tokenURL: "https://id:" + private + "@idp/"}, []string{tokenURL}},
		{props{clusterID: "a", clientID: "id", clientSecret: private, tokenURL: "idp/token"}, []string{tokenURL}},
		{props{caPath: a.keyFile, clientCertPath: a.certFile}, []string{caPath, clientKeyPath}},
		{props{caPath: dir, clientCertPath: a.certFile, clientKeyPath: b.keyFile}, []string{caPath, clientKeyPath}},
		{props{caPath: filepath.Join(dir, "none"), clientKeyPath: "-----BEGIN PRIVATE KEY-----" + private}, []string{caPath, clientCertPath, clientKeyPath}},
	} {
		_, err := configure(t, c.given)
		expect(t, err, "fatal", "")
		var got []string
		for _, e := range abi.SettingErrors(err) {
			got = append(got, e.Setting)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%v: got\n%v\nwant problems with %v", c.given, err, c.want)
		}
	}
}

func TestIgnoredSettingGetsAWarning(t *testing.T) {
	class, warnings := Connector(), ""
	typed, _ := settings.Parse(class.Settings, props{clientSecret: private})
	_, err := class.NewSink(connector.Config{Settings: typed, Warn: func(setting, message string) { warnings += setting + ": " + message }})
	if want := clientSecret + ": has no effect without " + clientID; err != nil || warnings != want {
		t.Errorf("got %q (%v), want %q", warnings, err, want)
	}
}
