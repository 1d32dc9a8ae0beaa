package zeebe

import (
	"crypto/tls"
	"crypto/x509"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/smallfile"
)

const maxPEMMiB = 4

// readTLS sets the TLS configs for the gateway and, if there is one, for the token server.
func (c *config) readTLS(to *connection) {
	gateway := &tls.Config{MinVersion: tls.VersionTLS12}
	tokenServer := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca, ok := c.readPEM(caPath); ok {
		gateway.RootCAs = x509.NewCertPool()
		if !gateway.RootCAs.AppendCertsFromPEM(ca) {
			c.problems.Errorf(caPath, "%s holds no certificate in PEM form", c.settings.String(caPath))
		}
		// A private gateway may take tokens from a public identity provider.
		tokenServer.RootCAs = gateway.RootCAs
		if system, err := x509.SystemCertPool(); err == nil {
			system.AppendCertsFromPEM(ca)
			tokenServer.RootCAs = system
		}
	}

	if c.settings.String(clientCertPath) != "" {
		c.require(clientCertPath, clientKeyPath)
	} else if c.settings.String(clientKeyPath) != "" {
		c.require(clientKeyPath, clientCertPath)
	}
	chain, hasChain := c.readPEM(clientCertPath)
	key, hasKey := c.readPEM(clientKeyPath)
	if hasChain && hasKey {
		identity, err := tls.X509KeyPair(chain, key)
		if err != nil {
			c.problems.Errorf(clientKeyPath, "must hold the unencrypted key of the certificate in %s: %v", clientCertPath, err)
		}
		gateway.Certificates = []tls.Certificate{identity}
	}
	to.tls = gateway
	if to.oauth != nil {
		to.oauth.TLS = tokenServer
	}
}

// readPEM reads the file that a setting names, if it names one.
func (c *config) readPEM(setting string) (content []byte, ok bool) {
	path := c.settings.String(setting)
	if path == "" {
		return nil, false
	}
	if strings.Contains(path, "-----BEGIN") { // An error from opening this "path" would print the key.
		c.problems.Errorf(setting, "must be the path of a PEM file, not its content")
		return nil, false
	}
	content, err := smallfile.Read(path, maxPEMMiB)
	if err != nil {
		c.problems.Errorf(setting, "%v", err)
	}
	return content, err == nil
}
