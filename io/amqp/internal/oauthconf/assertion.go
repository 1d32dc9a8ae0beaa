package oauthconf

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"errors"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
)

const minRSABits = 2048 // RFC 7518, section 3.3

var curveAlgorithms = map[string]string{"P-256": "ES256", "P-384": "ES384", "P-521": "ES512"}

// readAssertion reads the amqp.oauth.private.key.* settings.
func readAssertion(s abi.Settings) (*oauth.Assertion, error) {
	key, keySetting, err := readKey(s)
	if err != nil {
		return nil, err
	}
	if err := checkKey(key.Key, keySetting, s.String(algorithm)); err != nil {
		return nil, err
	}
	signingKey := jose.SigningKey{Algorithm: jose.SignatureAlgorithm(s.String(algorithm)), Key: key}
	signer, err := jose.NewSigner(signingKey, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return nil, settingError(algorithm, err.Error())
	}
	assertion := &oauth.Assertion{
		Signer:   signer,
		Issuer:   s.String(issuer),
		Audience: s.String(audience),
		Lifetime: time.Duration(s.Int(expiration)) * time.Second,
		IssuedAt: s.Bool(issuedAt),
		JWTID:    s.Bool(jwtID),
	}
	if s.Has(notBefore) {
		if s.Int(notBefore) >= s.Int(expiration) {
			return nil, settingError(notBefore, "must be less than "+expiration+", or no assertion is ever valid")
		}
		assertion.NotBefore = new(time.Duration(s.Int(notBefore)) * time.Second)
	}
	return assertion, nil
}

// checkKey checks that a key is strong enough, and that it fits the chosen algorithm.
func checkKey(key any, keySetting, chosen string) error {
	switch key := key.(type) {
	case *rsa.PrivateKey:
		if key.N.BitLen() < minRSABits {
			return settingError(keySetting, "holds an RSA key that is too short; use one of 2048 bits or more")
		}
		if strings.HasPrefix(chosen, "ES") {
			return settingError(algorithm, "is "+chosen+", but an RSA key needs one that starts with RS or PS")
		}
	case *ecdsa.PrivateKey:
		curve := key.Params().Name
		needed := curveAlgorithms[curve]
		if needed == "" {
			return settingError(keySetting, "holds an EC key on "+curve+"; use P-256, P-384 or P-521")
		}
		if chosen != needed {
			return settingError(algorithm, "is "+chosen+", but an EC key on "+curve+" needs "+needed)
		}
	default:
		return settingError(keySetting, "must hold a private key, RSA or EC")
	}
	return nil
}

// readKey returns the signing key, and the setting that holds it.
func readKey(s abi.Settings) (key jose.JSONWebKey, setting string, err error) {
	switch jwk, pem := s.String(keyJWK), s.String(keyPEM); {
	case jwk != "" && pem != "":
		return key, "", settingError(keyPEM, "cannot be set together with "+keyJWK+"; keep one of them")
	case jwk != "":
		if key.UnmarshalJSON([]byte(jwk)) != nil { // Its error may quote the key.
			return key, "", settingError(keyJWK, "must be one JSON Web Key with its private members: d, and for RSA also p and q")
		}
		return key, keyJWK, nil
	case pem != "":
		// A key that comes from the environment often has \n in place of its line breaks.
		key.Key, err = tlsconf.PrivateKey(strings.ReplaceAll(pem, `\n`, "\n"), s.String(keyPassword))
		if errors.Is(err, tlsconf.ErrKeyPassword) {
			return key, "", settingError(keyPassword, "is missing or wrong, and the key in "+keyPEM+" is encrypted")
		} else if err != nil {
			return key, "", settingError(keyPEM, err.Error())
		}
		return key, keyPEM, nil
	default:
		return key, "", settingError(keyJWK, "is required with "+privateKeyJWT+", unless "+keyPEM+" is set")
	}
}
