// Package tlsconf builds a client's TLS configuration from Kafka's ssl.* settings.
package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/settings"
)

const (
	keyStoreType       = "ssl.keystore.type"
	keyStoreLocation   = "ssl.keystore.location"
	keyStorePassword   = "ssl.keystore.password"
	inlineKey          = "ssl.keystore.key"
	inlineChain        = "ssl.keystore.certificate.chain"
	keyPassword        = "ssl.key.password"
	trustStoreType     = "ssl.truststore.type"
	trustStoreLocation = "ssl.truststore.location"
	trustStorePassword = "ssl.truststore.password"
	inlineTrust        = "ssl.truststore.certificates"
	identification     = "ssl.endpoint.identification.algorithm"
	protocol           = "ssl.protocol"
	enabledProtocols   = "ssl.enabled.protocols"
	cipherSuites       = "ssl.cipher.suites"
	engineFactory      = "ssl.engine.factory.class"
)

// javaOnly are the settings that choose among Java's implementations of TLS.
var javaOnly = []string{
	"ssl.provider", "ssl.keymanager.algorithm", "ssl.trustmanager.algorithm", "ssl.secure.random.implementation",
}

// Names returns the settings that [Parse] knows.
func Names() []string {
	return append([]string{
		keyStoreType, keyStoreLocation, keyStorePassword, inlineKey, inlineChain, keyPassword,
		trustStoreType, trustStoreLocation, trustStorePassword, inlineTrust,
		identification, protocol, enabledProtocols, cipherSuites, engineFactory,
	}, javaOnly...)
}

// Parse reads the settings that [Names] lists, and the stores that they name,
// and ignores all others. With no trust store, the system's roots are
// trusted. The configuration is nil when any problem is an error.
func Parse(props map[string]string) (*tls.Config, settings.Problems) {
	p := parser{props: props}
	config := &tls.Config{
		MinVersion:   tls.VersionTLS12,
		MaxVersion:   tls.VersionTLS13,
		RootCAs:      p.roots(),
		Certificates: p.identities(),
	}
	p.limitVersions(config)
	p.limitCipherSuites(config)

	if algorithm, set := props[identification]; set {
		switch strings.ToLower(strings.TrimSpace(algorithm)) {
		case "https":
		case "":
			ignoreHostName(config)
		default:
			p.problems.Errorf(identification, "must be https, or empty to accept a trusted certificate for any host")
		}
	}
	if class := p.get(engineFactory); class != "" && !strings.HasSuffix(class, ".DefaultSslEngineFactory") {
		p.problems.Errorf(engineFactory, "Java classes cannot be loaded; give a key store and a trust store instead")
	}
	for _, name := range javaOnly {
		if p.get(name) != "" {
			p.problems.Warnf(name, "has no effect in Ferrule")
		}
	}
	if p.problems.Err() != nil {
		return nil, p.problems
	}
	return config, p.problems
}

type parser struct {
	props    map[string]string
	problems settings.Problems
}

// get trims passwords too, as Kafka does.
func (p *parser) get(name string) string {
	return strings.TrimSpace(p.props[name])
}

// ignoreHostName verifies the server's certificate chain, but not its host name. crypto/tls can only switch off both
// checks, so the chain is verified here instead.
func ignoreHostName(config *tls.Config) {
	roots := config.RootCAs
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		chain := state.PeerCertificates // never empty on a client
		_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: pool(chain[1:])})
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
		}
		return nil
	}
}

func pool(certs []*x509.Certificate) *x509.CertPool {
	p := x509.NewCertPool()
	for _, c := range certs {
		p.AddCert(c)
	}
	return p
}
