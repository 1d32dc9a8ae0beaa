package oauth

import (
	"cmp"
	"crypto/rand"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const assertionType = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"

// An Assertion describes the signed JWTs with which a client proves its identity (RFC 7523).
// Each request carries a new one.
type Assertion struct {
	Signer    jose.Signer
	Issuer    string         // the client's id when empty
	Audience  string         // the token URL when empty
	Lifetime  time.Duration  // from the time of signing to the exp claim
	NotBefore *time.Duration // from the time of signing to the nbf claim; nil leaves the claim out
	IssuedAt  bool           // adds an iat claim
	JWTID     bool           // adds a random jti claim
}

func (a *Assertion) sign(clientID, tokenURL string, now time.Time) (string, error) {
	claims := jwt.Claims{
		Subject:  clientID,
		Issuer:   cmp.Or(a.Issuer, clientID),
		Audience: jwt.Audience{cmp.Or(a.Audience, tokenURL)},
		Expiry:   jwt.NewNumericDate(now.Add(a.Lifetime)),
	}
	if a.NotBefore != nil {
		claims.NotBefore = jwt.NewNumericDate(now.Add(*a.NotBefore))
	}
	if a.IssuedAt {
		claims.IssuedAt = jwt.NewNumericDate(now)
	}
	if a.JWTID {
		claims.ID = rand.Text()
	}
	return jwt.Signed(a.Signer).Claims(claims).Serialize()
}
