package tokenserver

import (
	"cmp"
	"crypto"
	"crypto/subtle"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// The ways in which a client proves who it is.
const (
	SecretBasic   = "client_secret_basic"
	SecretPost    = "client_secret_post"
	PrivateKeyJWT = "private_key_jwt"
)

var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512,
}

// A Client is a registered client. It may use only its one method.
type Client struct {
	Method string
	Secret string

	// The remaining fields are what its assertions must match.
	Key        crypto.PublicKey
	KeyID      string
	Algorithm  string // RS256 when empty
	Issuer     string // the client's id when empty
	Audience   string // the URL of the request when empty
	NeedsJWTID bool
}

// authenticate returns the id of the client whose credentials the request holds.
func (s *Server) authenticate(r *http.Request) (string, error) {
	id, secret, basic := r.BasicAuth()
	method := SecretBasic
	post := r.PostForm.Has("client_secret")
	signed := r.PostForm.Has("client_assertion")
	switch {
	case basic && !post && !signed:
		// RFC 6749, section 2.3.1, requires both to be form-encoded. A value that is badly encoded becomes empty.
		id, _ = url.QueryUnescape(id)
		secret, _ = url.QueryUnescape(secret)
	case post && !basic && !signed:
		method = SecretPost
		id = r.PostForm.Get("client_id")
		secret = r.PostForm.Get("client_secret")
	case signed && !basic && !post:
		return s.verify(r)
	default:
		return "", errors.New("the request must use exactly one method")
	}
	if c := s.options.Clients[id]; c.Method != method || subtle.ConstantTimeCompare([]byte(secret), []byte(c.Secret)) == 0 {
		return "", errors.New("no client has this id, method and secret")
	}
	return id, nil
}

// verify checks an assertion by RFC 7523, section 3.
func (s *Server) verify(r *http.Request) (string, error) {
	if r.PostForm.Get("client_assertion_type") != "urn:ietf:params:oauth:client-assertion-type:jwt-bearer" {
		return "", errors.New("the assertion's type is unknown")
	}
	token, err := jwt.ParseSigned(r.PostForm.Get("client_assertion"), algorithms)
	if err != nil {
		return "", err
	}
	var unverified, claims jwt.Claims
	if err := token.UnsafeClaimsWithoutVerification(&unverified); err != nil {
		return "", err
	}
	id := cmp.Or(r.PostForm.Get("client_id"), unverified.Subject)
	c := s.options.Clients[id]
	header := token.Headers[0]
	if c.Method != PrivateKeyJWT || header.KeyID != c.KeyID || header.Algorithm != cmp.Or(c.Algorithm, "RS256") {
		return "", errors.New("no client has this id, method, key id and algorithm")
	}
	if err := token.Claims(c.Key, &claims); err != nil {
		return "", err
	}
	if claims.Expiry == nil || c.NeedsJWTID && claims.ID == "" {
		return "", errors.New("the assertion lacks exp or jti")
	}
	self := url.URL{Scheme: "http", Host: r.Host, Path: r.URL.Path}
	if r.TLS != nil {
		self.Scheme = "https"
	}
	expected := jwt.Expected{Subject: id, Issuer: cmp.Or(c.Issuer, id), AnyAudience: jwt.Audience{cmp.Or(c.Audience, self.String())}}
	if err := claims.ValidateWithLeeway(expected, 0); err != nil {
		return "", err
	}
	return id, s.useOnce(claims)
}

func (s *Server) useOnce(claims jwt.Claims) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, used := s.used[claims.ID]; used {
		return errors.New("the assertion was used before")
	}
	maps.DeleteFunc(s.used, func(_ string, expiry time.Time) bool { return time.Now().After(expiry) })
	if claims.ID != "" {
		s.used[claims.ID] = claims.Expiry.Time()
	}
	return nil
}
