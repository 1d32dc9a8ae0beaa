package tlsconf

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/smallfile"
)

const maxStoreMiB = 16

var (
	errStorePassword = errors.New("the store's password is missing or wrong")
	// ErrKeyPassword is the error for an encrypted key that could not be decrypted.
	ErrKeyPassword = errors.New("the private key's password is missing or wrong")
)

// A store is the content of a key store or trust store, in one of three formats.
type store interface {
	trusted(password string) ([]*x509.Certificate, error)
	identities(storePassword, keyPassword string) ([]tls.Certificate, error)
}

// roots returns nil, which stands for the system's roots, when no trust store is set.
func (p *parser) roots() *x509.CertPool {
	s, setting := p.open(trustStoreType, trustStoreLocation, inlineTrust)
	if s == nil {
		return nil
	}
	certs, err := s.trusted(p.get(trustStorePassword))
	if err == nil && len(certs) == 0 {
		err = errors.New("holds no certificate")
	}
	p.report(err, setting, trustStorePassword)
	return pool(certs)
}

func (p *parser) identities() []tls.Certificate {
	if key, chain := p.get(inlineKey), p.get(inlineChain); (key == "") != (chain == "") {
		given, missing := inlineKey, inlineChain
		if key == "" {
			given, missing = missing, given
		}
		p.problems.Errorf(given, "needs %s too", missing)
		return nil
	}
	s, setting := p.open(keyStoreType, keyStoreLocation, inlineKey, inlineChain)
	if s == nil {
		return nil
	}
	password := p.get(keyStorePassword)
	identities, err := s.identities(password, cmp.Or(p.get(keyPassword), password))
	p.report(err, setting, keyStorePassword)
	return identities
}

func (p *parser) report(err error, setting, passwordSetting string) {
	switch {
	case errors.Is(err, errStorePassword):
		p.problems.Errorf(setting, "%v; check %s", err, passwordSetting)
	case errors.Is(err, ErrKeyPassword):
		p.problems.Errorf(setting, "%v; check %s", err, keyPassword)
	case err != nil:
		p.problems.Errorf(setting, "%v", err)
	}
}

// open returns the store that is given as a file or inline, if any, and the
// setting that gave it. The content decides the format: Java opens JKS and
// PKCS12 files under either type, so the type in a working config can be wrong.
func (p *parser) open(typeSetting, location string, inline ...string) (store, string) {
	if kind := p.get(typeSetting); !slices.Contains([]string{"", "JKS", "PKCS12", "PEM"}, strings.ToUpper(kind)) {
		p.problems.Errorf(typeSetting, "%q is not supported; convert the store to JKS, PKCS12 or PEM", kind)
		return nil, ""
	}
	var text []byte
	for _, name := range inline {
		text = append(text, p.get(name)...)
	}
	switch path := p.get(location); {
	case path != "" && len(text) > 0:
		p.problems.Errorf(location, "cannot be set together with %s", inline[0])
	case len(text) > 0:
		return pemStore(text), inline[0]
	case strings.Contains(path, pemBegin): // An error from opening this "path" would print the key.
		p.problems.Errorf(location, "must name a file; PEM text goes in %s", inline[0])
	case path != "":
		s, err := readStore(path)
		p.report(err, location, "")
		return s, location
	}
	return nil, ""
}

func readStore(path string) (store, error) {
	data, err := smallfile.Read(path, maxStoreMiB)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(data, []byte(jksMagic)):
		return jksStore(data), nil
	case bytes.Contains(data, []byte(pemBegin)):
		return pemStore(data), nil
	case bytes.HasPrefix(data, []byte(derSequence)):
		return pkcs12Store(data), nil
	}
	return nil, fmt.Errorf("%s is not a JKS, PKCS12 or PEM file", path)
}

// identity pairs a key with its certificate and the certificate's issuers. A store may hold them in any order, and may
// hold unrelated certificates too.
func identity(key any, certs []*x509.Certificate) (tls.Certificate, error) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return tls.Certificate{}, errors.New("the private key must be an RSA, ECDSA or Ed25519 key")
	}
	i := slices.IndexFunc(certs, func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(signer.Public())
	})
	if i < 0 {
		return tls.Certificate{}, errors.New("no certificate matches the private key")
	}
	id := tls.Certificate{PrivateKey: key, Leaf: certs[i]}
	for rest := slices.Clone(certs); i >= 0; {
		cert := rest[i]
		id.Certificate = append(id.Certificate, cert.Raw)
		rest = slices.DeleteFunc(rest, cert.Equal)
		i = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, cert.RawIssuer) })
	}
	return id, nil
}
