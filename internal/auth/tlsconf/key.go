package tlsconf

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"regexp"
)

// traditional matches a key in OpenSSL's older encrypted format. If its lines have been joined, only the cipher's name
// tells where the IV ends.
var traditional = regexp.MustCompile(`-----BEGIN (RSA|EC) PRIVATE KEY-----\s*Proc-Type: *4,ENCRYPTED\s*DEK-Info: *` +
	`(AES-\d+-CBC,[[:xdigit:]]{32}|DES-(?:EDE3-)?CBC,[[:xdigit:]]{16})([^-]*)-----END `)

// PrivateKey reads the private key in PEM text, whose lines may have been joined.
// The key may be PKCS#1, SEC 1 or PKCS#8, and encrypted or not.
func PrivateKey(text, password string) (any, error) {
	found := traditional.FindStringSubmatch(text)
	if found == nil {
		return pemStore(text).privateKey(password)
	}
	data, err := pemBody(found[3])
	if err != nil {
		return nil, errDamagedKey
	}
	block := &pem.Block{Headers: map[string]string{"DEK-Info": found[2]}, Bytes: data}
	der, err := x509.DecryptPEMBlock(block, []byte(password)) //nolint:staticcheck // It is deprecated for a padding oracle, which a config file does not offer.
	if err != nil && !errors.Is(err, x509.IncorrectPasswordError) {
		return nil, errDamagedKey
	}
	// A wrong password can give good padding by chance.
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, ErrKeyPassword
}
