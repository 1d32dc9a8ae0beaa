// Package certtest issues certificates for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// A Party is a key and its certificate. Each may issue others.
type Party struct {
	Key  *ecdsa.PrivateKey
	Cert *x509.Certificate
}

// Issue makes a certificate for a host name or an IP address, self-signed when there is no issuer.
func Issue(name string, issuer *Party) *Party {
	p := &Party{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), Cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: name, SerialNumber: rand.Text()}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}}
	if ip := net.ParseIP(name); ip != nil {
		p.Cert.IPAddresses = []net.IP{ip}
	} else {
		p.Cert.DNSNames = []string{name}
	}
	if issuer == nil {
		issuer = p
	}
	p.Cert = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, p.Cert, issuer.Cert, p.Key.Public(), issuer.Key))))
	return p
}

// PEM returns the certificate.
func (p *Party) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.Cert.Raw}))
}

// KeyPEM returns the key, in PKCS #8.
func (p *Party) KeyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(p.Key))}))
}

// must panics, since tests issue certificates before they have a testing.T.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
