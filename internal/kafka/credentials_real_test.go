//go:build real

package kafka

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

const storePassword, keyPassword = "store-secret", "key-secret"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd.Path, err, out, &stderr)
	}
	return string(out)
}

// makeStores has the JDK's keytool make an authority, certificates for a
// broker and a client, and an impostor's. It returns a function that gives each file's path.
func makeStores(t *testing.T) func(name string) string {
	t.Helper()
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	keytool := func(args string) string {
		cmd := exec.CommandContext(t.Context(), "keytool",
			strings.Fields("-J-XX:TieredStopAtLevel=1 -noprompt -storepass "+storePassword+" "+args)...)
		cmd.Dir = dir
		return output(t, cmd)
	}
	keytool("-genkeypair -keystore all.p12 -alias ca -keyalg EC -dname CN=ca -ext bc:c")
	keytool("-genkeypair -keystore all.p12 -alias broker -keyalg EC -dname CN=broker -ext san=ip:127.0.0.1 -signer ca")
	keytool("-genkeypair -keystore all.p12 -alias client -keyalg RSA -dname CN=client -signer ca")
	// It bears the authority's name, so that a client offers it and the broker has to turn it down.
	keytool("-genkeypair -keystore impostor.p12 -alias client -keyalg EC -dname CN=ca")
	const from = "-importkeystore -srckeystore all.p12 -srcstorepass " + storePassword
	keytool(from + " -srcalias broker -destkeystore broker.p12")
	keytool(from + " -srcalias client -destkeystore client.p12")
	keytool(from + " -srcalias client -destkeystore client.jks -deststoretype JKS -destkeypass " + keyPassword)
	keytool("-exportcert -rfc -keystore all.p12 -alias ca -file ca.pem")
	keytool("-importcert -file ca.pem -alias ca -keystore trust.p12")
	keytool("-importcert -file ca.pem -alias ca -keystore trust.jks -storetype JKS")

	clientPEM := output(t, peer.Java(t, "kafka", "ExportKey.java", path("all.p12"), storePassword, "client", keyPassword)) +
		keytool("-exportcert -rfc -keystore all.p12 -alias client")
	if err := os.WriteFile(path("client.pem"), []byte(clientPEM), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// signingIssuer stands in for an identity provider. /token gives a signed JWT
// whose audience is the scope asked for, and /keys the key that checks it.
func signingIssuer(t *testing.T) (url string) {
	t.Helper()
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	encode := base64.RawURLEncoding.EncodeToString
	mux := http.NewServeMux()
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":"1","e":"AQAB","n":%q}]}`, encode(key.N.Bytes()))
	})
	mux.Handle("/token", issuer(func(r *http.Request) string {
		now := time.Now().Unix()
		signed := encode([]byte(`{"alg":"RS256","kid":"1"}`)) + "." + encode(fmt.Appendf(nil,
			`{"iss":"test","sub":"alice","aud":%q,"iat":%d,"exp":%d}`, r.FormValue("scope"), now, now+1000))
		digest := sha256.Sum256([]byte(signed))
		return signed + "." + encode(must(rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])))
	}))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}
