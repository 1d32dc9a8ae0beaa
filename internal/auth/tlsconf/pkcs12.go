package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	"software.sslmate.com/src/go-pkcs12"
)

const derSequence = "\x30"

type pkcs12Store []byte

func (s pkcs12Store) trusted(password string) ([]*x509.Certificate, error) {
	certs, err := pkcs12.DecodeTrustStore(s, password)
	if err == nil {
		return certs, nil
	}
	// Java takes any password for a store that has none, such as a recent JDK's cacerts.
	if certs, err := pkcs12.DecodeTrustStore(s, ""); err == nil {
		return certs, nil
	}
	// One file may serve as key store and trust store.
	if _, first, rest, err := pkcs12.DecodeChain(s, password); err == nil {
		return append(rest, first), nil
	}
	return nil, pkcs12Error(err)
}

// identities ignores the key's own password, because keytool and openssl both protect the key in a PKCS12 file with the
// store's password.
func (s pkcs12Store) identities(password, _ string) ([]tls.Certificate, error) {
	key, first, rest, err := pkcs12.DecodeChain(s, password)
	if err != nil {
		return nil, pkcs12Error(err)
	}
	id, err := identity(key, append([]*x509.Certificate{first}, rest...))
	return []tls.Certificate{id}, err
}

func pkcs12Error(err error) error {
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return errStorePassword
	}
	return err
}
