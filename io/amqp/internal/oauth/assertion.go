package oauth

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/auth/tlsconf"
)

const minRSABits = 2048 // RFC 7518, section 3.3

var curveAlgorithms = map[string]string{"P-256": "ES256", "P-384": "ES384", "P-521": "ES512"}

// An assertion signs the JWTs by which a client proves who it is (RFC 7523).
type assertion struct {
	settings abi.Settings
	signer   jose.Signer
}

func newAssertion(s abi.Settings) (*assertion, error) {
	key, source, err := readKey(s)
	if err != nil {
		return nil, err
	}
	chosen := s.String(algorithm)
	switch key := key.Key.(type) {
	case *rsa.PrivateKey:
		if key.N.BitLen() < minRSABits {
			return nil, settingError(source, "holds an RSA key that is too short; use one of 2048 bits or more")
		} else if strings.HasPrefix(chosen, "ES") {
			return nil, settingError(algorithm, "is "+chosen+", but an RSA key needs one that starts with RS or PS")
		}
	case *ecdsa.PrivateKey:
		if fitting := curveAlgorithms[key.Params().Name]; fitting == "" {
			return nil, settingError(source, "holds an EC key on "+key.Params().Name+"; use P-256, P-384 or P-521")
		} else if chosen != fitting {
			return nil, settingError(algorithm, "is "+chosen+", but an EC key on "+key.Params().Name+" needs "+fitting)
		}
	default:
		return nil, settingError(source, "must hold a private key, RSA or EC")
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(chosen), Key: key}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return nil, settingError(algorithm, err.Error())
	}
	if s.Has(notBefore) && s.Int(notBefore) >= s.Int(expiration) {
		return nil, settingError(notBefore, "must be less than "+expiration+", or no assertion is ever valid")
	}
	return &assertion{s, signer}, nil
}

// readKey returns the signing key, and the setting that holds it.
func readKey(s abi.Settings) (key jose.JSONWebKey, source string, err error) {
	switch jwk, pem := s.String(keyJWK), s.String(keyPEM); {
	case jwk != "" && pem != "":
		return key, "", settingError(keyPEM, "cannot be set together with "+keyJWK+"; keep one of them")
	case jwk != "":
		if key.UnmarshalJSON([]byte(jwk)) != nil { // Its error may quote the key.
			return key, "", settingError(keyJWK, "must be one JSON Web Key with its private members: d, and for RSA also p and q")
		}
		return key, keyJWK, nil
	case pem != "":
		// A key that comes from the environment often has its line breaks spelled out.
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

// form returns the fields of a token request that carry a new assertion.
func (a *assertion) form(now time.Time) (url.Values, error) {
	s := a.settings
	after := func(setting string) *jwt.NumericDate { return new(jwt.NumericDate(now.Unix() + s.Int(setting))) }
	claims := jwt.Claims{
		Subject:  s.String(clientID),
		Issuer:   cmp.Or(s.String(issuer), s.String(clientID)),
		Audience: jwt.Audience{cmp.Or(s.String(audience), s.String(endpoint))},
		Expiry:   after(expiration),
	}
	if s.Has(notBefore) {
		claims.NotBefore = after(notBefore)
	}
	if s.Bool(issuedAt) {
		claims.IssuedAt = jwt.NewNumericDate(now)
	}
	if s.Bool(jwtID) {
		claims.ID = rand.Text()
	}
	signed, err := jwt.Signed(a.signer).Claims(claims).Serialize()
	return url.Values{"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"}, "client_assertion": {signed}}, err
}
