package tlsconf_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
	"github.com/ferrule-connect/ferrule/internal/testing/certtest"
)

type props = map[string]string

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	root         = certtest.Issue("root", nil)
	intermediate = certtest.Issue("intermediate", root)
	server       = certtest.Issue("broker", intermediate)
	client       = certtest.Issue("client", intermediate)
	stranger     = certtest.Issue("stranger", nil)

	chainPEM     = client.PEM() + intermediate.PEM()
	keyPEM       = client.KeyPEM()
	encryptedDER = must(pkcs8.MarshalPrivateKey(client.Key, []byte("key-secret"), nil))
	encryptedPEM = block("ENCRYPTED PRIVATE KEY", encryptedDER)
	keyP12       = string(must(pkcs12.Modern.Encode(client.Key, client.Cert,
		[]*x509.Certificate{root.Cert, intermediate.Cert}, "store-secret")))
	trustP12 = string(must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{root.Cert}, "store-secret")))
)

func block(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// jks holds the client's key and the trusted root.
func jks(t *testing.T) string {
	t.Helper()
	entry := func(p *certtest.Party) keystore.Certificate {
		return keystore.Certificate{Type: "X.509", Content: p.Cert.Raw}
	}
	ks := keystore.New()
	var out bytes.Buffer
	if err := errors.Join(
		ks.SetTrustedCertificateEntry("root", keystore.TrustedCertificateEntry{Certificate: entry(root)}),
		ks.SetPrivateKeyEntry("client", keystore.PrivateKeyEntry{
			PrivateKey:       must(x509.MarshalPKCS8PrivateKey(client.Key)),
			CertificateChain: []keystore.Certificate{entry(client), entry(intermediate)},
		}, []byte("key-secret")),
		ks.Store(&out, []byte("store-secret")),
	); err != nil {
		t.Fatal(err)
	}
	return file(t, out.String())
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "store")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// handshake connects to the server as host, and returns what the server saw and the client's error.
func handshake(t *testing.T, p props, host string) (seen tls.ConnectionState, err error) {
	t.Helper()
	config, problems := tlsconf.Parse(p)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	config.ServerName = host
	roots := x509.NewCertPool()
	roots.AddCert(root.Cert)
	l := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer l.Close()
	var wg sync.WaitGroup
	wg.Go(func() {
		conn := tls.Server(must(l.Accept()), &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{server.Cert.Raw, intermediate.Cert.Raw}, PrivateKey: server.Key}},
			ClientAuth:   tls.VerifyClientCertIfGiven, ClientCAs: roots,
		})
		defer conn.Close()
		if conn.HandshakeContext(t.Context()) == nil {
			seen = conn.ConnectionState()
		}
	})
	conn, err := (&tls.Dialer{Config: config}).DialContext(t.Context(), "tcp", l.Addr().String())
	if err == nil {
		defer conn.Close()
	}
	wg.Wait()
	return seen, err
}

func TestStoresGiveMutualTLS(t *testing.T) {
	inline := func(lineEnd string) props {
		join := strings.NewReplacer("\n", lineEnd).Replace
		return props{
			"ssl.keystore.key": join(keyPEM), "ssl.keystore.certificate.chain": join(chainPEM),
			"ssl.truststore.certificates": join(stranger.PEM() + root.PEM()),
		}
	}
	for name, p := range map[string]props{
		"inline":                    inline("\r\n"),
		"inline, joined by spaces":  inline(" "),
		"inline, joined by nothing": inline(""),
		"PEM files, encrypted key, chain out of order": {
			"ssl.keystore.type": "pem", "ssl.key.password": " key-secret ", "ssl.truststore.location": file(t, root.PEM()),
			"ssl.keystore.location": file(t, intermediate.PEM()+encryptedPEM+client.PEM()),
		},
		"PKCS12 under the default type": {
			"ssl.keystore.location": file(t, keyP12), "ssl.keystore.password": "store-secret",
			"ssl.truststore.location": file(t, trustP12), "ssl.truststore.password": "store-secret",
		},
		"one PKCS12 file as both stores": {
			"ssl.keystore.location": file(t, keyP12), "ssl.keystore.password": "store-secret",
			"ssl.truststore.location": file(t, keyP12), "ssl.truststore.password": "store-secret",
		},
		"JKS called PKCS12, trust store without its password": {
			"ssl.keystore.type": "PKCS12", "ssl.keystore.location": jks(t), "ssl.keystore.password": "store-secret",
			"ssl.key.password": "key-secret", "ssl.truststore.location": jks(t),
		},
	} {
		t.Run(name, func(t *testing.T) {
			seen, err := handshake(t, p, "broker")
			if err != nil || len(seen.VerifiedChains) == 0 || !seen.VerifiedChains[0][0].Equal(client.Cert) {
				t.Errorf("the server did not verify the client: %v", err)
			}
		})
	}
}

func TestServerIsVerified(t *testing.T) {
	for _, c := range []struct {
		trusted         *certtest.Party
		algorithm, host string
		accepted        bool
	}{
		{root, "HTTPS", "broker", true},
		{root, "https", "other", false},
		{root, "", "other", true},
		{stranger, "https", "broker", false},
		{stranger, "", "broker", false},
	} {
		_, err := handshake(t, props{"ssl.truststore.certificates": c.trusted.PEM(), "ssl.endpoint.identification.algorithm": c.algorithm}, c.host)
		if (err == nil) != c.accepted || err != nil && !errors.As(err, new(*tls.CertificateVerificationError)) {
			t.Errorf("trusting %s, algorithm %q, host %s: got %v", c.trusted.Cert.Subject, c.algorithm, c.host, err)
		}
	}
}

func TestVersionsAndSuites(t *testing.T) {
	const suite = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
	for _, c := range []struct {
		name, value string
		version     uint16
	}{
		{"ssl.enabled.protocols", "TLSv1.2, TLSv1.3", tls.VersionTLS13},
		{"ssl.enabled.protocols", "TLSv1.2", tls.VersionTLS12},
		{"ssl.protocol", "TLSv1.2", tls.VersionTLS12},
		{"ssl.cipher.suites", suite, tls.VersionTLS12},
	} {
		seen, err := handshake(t, props{"ssl.truststore.certificates": root.PEM(), c.name: c.value}, "broker")
		if err != nil || seen.Version != c.version || c.value == suite && tls.CipherSuiteName(seen.CipherSuite) != suite {
			t.Errorf("%s=%s: got version %x, suite %x, %v", c.name, c.value, seen.Version, seen.CipherSuite, err)
		}
	}
}

func TestErrorsNameTheSettingAndNoSecret(t *testing.T) {
	const location, key, chain = "ssl.keystore.location", "ssl.keystore.key", "ssl.keystore.certificate.chain"
	// The IV's length byte follows the identifier of AES-256-CBC.
	shortIV := bytes.Replace(encryptedDER, []byte{0x01, 0x2a, 0x04, 0x10}, []byte{0x01, 0x2a, 0x04, 0x0f}, 1)
	for _, c := range []struct {
		props         props
		setting, want string
	}{
		{props{location: filepath.Join(t.TempDir(), "absent")}, location, "absent"},
		{props{location: t.TempDir()}, location, "not a regular file"},
		{props{location: file(t, "text")}, location, "not a JKS, PKCS12 or PEM file"},
		{props{location: file(t, "\xfe\xed\xfe\xed\x00")}, location, "damaged"},
		{props{location: keyPEM}, location, "must name a file"},
		{props{location: jks(t), "ssl.keystore.password": "bad-secret"}, location, "check ssl.keystore.password"},
		{props{location: jks(t), "ssl.keystore.password": "store-secret"}, location, "check ssl.key.password"},
		{props{location: file(t, keyP12), "ssl.keystore.password": "bad-secret"}, location, "check ssl.keystore.password"},
		{props{location: file(t, chainPEM)}, location, "no private key"},
		{props{location: jks(t), key: keyPEM, chain: chainPEM}, location, "together with"},
		{props{key: keyPEM}, key, "needs " + chain},
		{props{key: keyPEM, chain: stranger.PEM()}, key, "no certificate matches"},
		{props{key: encryptedPEM, chain: chainPEM, "ssl.key.password": "bad-secret"}, key, "check ssl.key.password"},
		{props{key: block("ENCRYPTED PRIVATE KEY", shortIV), chain: chainPEM, "ssl.key.password": "key-secret"}, key, "damaged"},
		{props{"ssl.truststore.location": file(t, trustP12)}, "ssl.truststore.location", "check ssl.truststore.password"},
		{props{"ssl.truststore.certificates": "text"}, "ssl.truststore.certificates", "no certificate"},
		{props{"ssl.truststore.type": "PKCS11"}, "ssl.truststore.type", "not supported"},
		{props{"ssl.enabled.protocols": "TLSv1"}, "ssl.enabled.protocols", "must include"},
		{props{"ssl.cipher.suites": "TLS_RSA_WITH_RC4_128_SHA"}, "ssl.cipher.suites", "no supported suite"},
		{props{"ssl.endpoint.identification.algorithm": "none"}, "ssl.endpoint.identification.algorithm", "must be https"},
	} {
		config, problems := tlsconf.Parse(c.props)
		err := problems.Err()
		if config != nil || err == nil {
			t.Errorf("no error where %s: %s was due", c.setting, c.want)
		} else if text := err.Error(); !strings.HasPrefix(text, c.setting+": ") || !strings.Contains(text, c.want) ||
			strings.Contains(text, "-secret") || strings.Contains(text, "BEGIN") {
			t.Errorf("got %q, want %s: %s", text, c.setting, c.want)
		}
	}
}
