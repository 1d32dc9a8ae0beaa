package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const pemBegin = "-----BEGIN "

// pemBlock needs no line breaks, unlike encoding/pem: a properties file joins
// continued lines with a space, or with nothing.
var pemBlock = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END [A-Z0-9 ]+-----`)

type pemStore string

func (s pemStore) trusted(string) ([]*x509.Certificate, error) {
	var certs []*x509.Certificate
	for _, block := range pemBlock.FindAllStringSubmatch(string(s), -1) {
		if block[1] != "CERTIFICATE" {
			continue
		}
		der, err := pemBody(block[2])
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", len(certs)+1, err)
		}
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", len(certs)+1, err)
		}
		certs = append(certs, cert)
	}
	return certs, nil
}

func (s pemStore) identities(_, keyPassword string) ([]tls.Certificate, error) {
	key, err := s.privateKey(keyPassword)
	if err != nil {
		return nil, err
	}
	certs, err := s.trusted("")
	if err != nil {
		return nil, err
	}
	id, err := identity(key, certs)
	return []tls.Certificate{id}, err
}

func (s pemStore) privateKey(password string) (any, error) {
	for _, block := range pemBlock.FindAllStringSubmatch(string(s), -1) {
		kind, isKey := strings.CutSuffix(block[1], "PRIVATE KEY")
		if !isKey {
			continue
		}
		der, err := pemBody(block[2])
		if err != nil {
			return nil, fmt.Errorf("private key: %w; give it as PKCS#8", err)
		}
		switch kind {
		case "ENCRYPTED ":
			return decryptKey(der, password)
		case "RSA ":
			return x509.ParsePKCS1PrivateKey(der)
		case "EC ":
			return x509.ParseECPrivateKey(der)
		default:
			return x509.ParsePKCS8PrivateKey(der)
		}
	}
	return nil, errors.New("holds no private key")
}

func pemBody(text string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
}
