package tlsconf

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

const jksMagic = "\xfe\xed\xfe\xed"

type jksStore []byte

// load reads the store. As in Java, a password is needed only to check the
// digest at the file's end, and without one the check is left out.
func (s jksStore) load(password string) (keystore.KeyStore, error) {
	ks := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	switch err := ks.Load(bytes.NewReader(s), latin1(password)); {
	case err == nil:
	case !wrongDigest(err):
		return ks, fmt.Errorf("damaged JKS store: %w", err)
	case password != "":
		return ks, errStorePassword
	}
	return ks, nil
}

// trusted includes the certificate of each private key, as Java does.
func (s jksStore) trusted(password string) ([]*x509.Certificate, error) {
	ks, err := s.load(password)
	if err != nil {
		return nil, err
	}
	var found []keystore.Certificate
	for _, alias := range ks.Aliases() {
		if entry, err := ks.GetTrustedCertificateEntry(alias); err == nil {
			found = append(found, entry.Certificate)
		} else if chain, _ := ks.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			found = append(found, chain[0])
		}
	}
	return parseJKSCertificates(found)
}

func (s jksStore) identities(storePassword, keyPassword string) ([]tls.Certificate, error) {
	ks, err := s.load(storePassword)
	if err != nil {
		return nil, err
	}
	var ids []tls.Certificate
	for _, alias := range ks.Aliases() {
		if !ks.IsPrivateKeyEntry(alias) {
			continue
		}
		id, err := jksIdentity(ks, alias, keyPassword)
		if err != nil {
			return nil, fmt.Errorf("entry %q: %w", alias, err)
		}
		ids = append(ids, id)
	}
	if len(ids) == 0 {
		return nil, errors.New("holds no private key")
	}
	return ids, nil
}

func jksIdentity(ks keystore.KeyStore, alias, password string) (tls.Certificate, error) {
	entry, err := ks.GetPrivateKeyEntry(alias, latin1(password))
	if err != nil {
		if wrongDigest(err) {
			err = ErrKeyPassword
		}
		return tls.Certificate{}, err
	}
	key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	chain, err := parseJKSCertificates(entry.CertificateChain)
	if err != nil {
		return tls.Certificate{}, err
	}
	return identity(key, chain)
}

func parseJKSCertificates(entries []keystore.Certificate) ([]*x509.Certificate, error) {
	var der []byte
	for _, e := range entries {
		der = append(der, e.Content...)
	}
	return x509.ParseCertificates(der)
}

// wrongDigest matches the error's text, since the library exports no value for this error.
func wrongDigest(err error) bool {
	return strings.HasSuffix(err.Error(), "got invalid digest")
}

// latin1 encodes each character as one byte, which the library widens to one Java char.
func latin1(password string) []byte {
	var b []byte
	for _, r := range password {
		b = append(b, byte(r))
	}
	return b
}
