package oauthconf

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/go-jose/go-jose/v4"
	"github.com/youmark/pkcs8"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/standin/tokenserver"
)

const unused = "http://127.0.0.1:1/token"

var (
	signing = props{method: privateKeyJWT}
	rsaKey  = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ecKey(curve elliptic.Curve) *ecdsa.PrivateKey {
	return must(ecdsa.GenerateKey(curve, rand.Reader))
}

func asJWK(key any, id string) string {
	return string(must(jose.JSONWebKey{Key: key, KeyID: id}.MarshalJSON()))
}

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind + "PRIVATE KEY", Bytes: der}))
}

func encrypted(key any) string {
	return asPEM("ENCRYPTED ", must(pkcs8.MarshalPrivateKey(key, []byte(secret), nil)))
}

func traditional(kind string, der []byte, cipher x509.PEMCipher) string {
	return string(pem.EncodeToMemory(must(x509.EncryptPEMBlock(rand.Reader, kind+"PRIVATE KEY", der, []byte(secret), cipher)))) //nolint:staticcheck // Users have such keys.
}

func TestAlgorithms(t *testing.T) {
	for name, key := range map[string]crypto.Signer{
		"RS256": rsaKey(), "RS384": rsaKey(), "RS512": rsaKey(), "PS256": rsaKey(), "PS384": rsaKey(), "PS512": rsaKey(),
		"ES256": ecKey(elliptic.P256()), "ES384": ecKey(elliptic.P384()), "ES512": ecKey(elliptic.P521()),
	} {
		url := serve(t, standIn(t, tokenserver.Client{Method: privateKeyJWT, Key: key.Public(), KeyID: "k1", Algorithm: name}))
		expect(t, client(t, url, signing, props{algorithm: name, keyJWK: asJWK(key, "k1")}), "ok", "")
	}
}

func TestPEMForms(t *testing.T) {
	ec := ecKey(elliptic.P256())
	pkcs1, sec1 := x509.MarshalPKCS1PrivateKey(rsaKey()), must(x509.MarshalECPrivateKey(ec))
	for name, c := range map[string]struct {
		key   crypto.Signer
		forms []string
	}{
		"RS256": {rsaKey(), []string{
			asPEM("RSA ", pkcs1), asPEM("", must(x509.MarshalPKCS8PrivateKey(rsaKey()))), encrypted(rsaKey()), traditional("RSA ", pkcs1, x509.PEMCipherAES256),
		}},
		"ES256": {ec, []string{asPEM("EC ", sec1), asPEM("", must(x509.MarshalPKCS8PrivateKey(ec))), encrypted(ec), traditional("EC ", sec1, x509.PEMCipher3DES)}},
	} {
		url := serve(t, standIn(t, tokenserver.Client{Method: privateKeyJWT, Key: c.key.Public(), Algorithm: name}))
		for _, text := range c.forms {
			for _, joint := range []string{"\n", "", " ", `\n`} {
				expect(t, client(t, url, signing, props{algorithm: name, keyPEM: strings.ReplaceAll(text, "\n", joint), keyPassword: secret}), "ok", "")
			}
		}
	}
}

func TestClaims(t *testing.T) {
	assertions := make(chan string, 1)
	url := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { assertions <- r.PostFormValue("client_assertion") }))
	// The clock in a bubble starts at 946684800.
	for want, p := range map[string]props{
		`{"aud":"` + url + `","exp":946685100,"iss":"app:1","sub":"app:1"}`:                 nil,
		`{"aud":"` + url + `","exp":946685100,"iss":"app:1","nbf":946684800,"sub":"app:1"}`: {notBefore: "0"},
		`{"aud":"a","exp":946684860,"iat":946684800,"iss":"i","nbf":946684795,"sub":"app:1"}`: {
			issuer: "i", audience: "a", expiration: "60", notBefore: "-5", issuedAt: "true",
		},
	} {
		c := client(t, url, signing, props{keyJWK: asJWK(rsaKey(), "")}, p)
		synctest.Test(t, func(t *testing.T) { expect(t, c, "temporary", "no usable token") })
		payload := strings.Split(<-assertions, ".")[1]
		if got := string(must(base64.RawURLEncoding.DecodeString(payload))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAssertionsAreVerified(t *testing.T) {
	key := ecKey(elliptic.P256())
	url := serve(t, standIn(t, tokenserver.Client{Method: privateKeyJWT, Key: key.Public(), KeyID: "k1", Algorithm: "ES256", NeedsJWTID: true}))
	good := props{method: privateKeyJWT, algorithm: "ES256", keyJWK: asJWK(key, "k1"), jwtID: "true"}
	c := client(t, url, good)
	expect(t, c, "ok", "")
	expect(t, c, "ok", "") // The server takes each jti once.
	for _, bad := range []props{
		{keyJWK: asJWK(ecKey(elliptic.P256()), "k1")}, {keyJWK: asJWK(key, "k2")}, {clientID: "stranger"},
		{issuer: "other"}, {audience: "other"}, {notBefore: "200"}, {jwtID: "false"},
	} {
		expect(t, client(t, url, good, bad), "fatal", "invalid_client; check "+clientID+", "+scope+" and the amqp.oauth.private.key.*")
	}
}

func TestBadSettings(t *testing.T) {
	jwk, old := asJWK(rsaKey(), ""), traditional("RSA ", x509.MarshalPKCS1PrivateKey(rsaKey()), x509.PEMCipherAES128)
	for i, c := range []struct {
		given props
		want  []string
	}{
		{props{method: secretPost, endpoint: "https://me:hunter2@127.0.0.1", clientSecret: ""}, []string{endpoint, clientSecret}},
		{props{endpoint: "", clientID: ""}, []string{endpoint, clientID, keyJWK}},
		{props{keyJWK: jwk, keyPEM: old}, []string{keyPEM}},
		{props{keyJWK: `{"kty":"hunter2"}`}, []string{keyJWK}},
		{props{keyJWK: asJWK(rsaKey().Public(), "")}, []string{keyJWK}},
		{props{keyJWK: asJWK(must(rsa.GenerateKey(rand.Reader, 1024)), "")}, []string{keyJWK}},
		{props{keyJWK: jwk, algorithm: "ES256"}, []string{algorithm}},
		{props{keyJWK: asJWK(ecKey(elliptic.P384()), ""), algorithm: "ES256"}, []string{algorithm}},
		{props{keyJWK: jwk, notBefore: "300"}, []string{notBefore}},
		{props{keyPEM: "hunter2"}, []string{keyPEM}},
		{props{keyPEM: asPEM("", []byte("hunter2"))}, []string{keyPEM}},
		{props{keyPEM: encrypted(rsaKey())}, []string{keyPassword}},
		{props{keyPEM: encrypted(rsaKey()), keyPassword: "hunter2"}, []string{keyPassword}},
		{props{keyPEM: old, keyPassword: "hunter2"}, []string{keyPassword}},
	} {
		_, err := NewClient(parse(t, unused, signing, c.given), nil)
		var got []string
		for _, e := range abi.SettingErrors(err) {
			got = append(got, e.Setting)
		}
		if !slices.Equal(got, c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("case %d: got %v, want problems with %v", i, err, c.want)
		}
	}
}
