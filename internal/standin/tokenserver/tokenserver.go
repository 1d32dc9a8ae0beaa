// Package tokenserver stands in for an OAuth token endpoint. It verifies clients
// as a real one does, and issues JWTs that a real broker can check.
package tokenserver

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// KeyID is the kid in the header of every token.
const KeyID = "stand-in"

const maxRequestBytes = 64 << 10

// Options say who gets tokens, and what those hold.
type Options struct {
	Clients  map[string]Client // by id
	Lifetime time.Duration     // of a token, in whole seconds; an hour when zero
	// Claims are added to each token, and override its own: sub, iat, exp, jti and the scope that was asked for.
	Claims map[string]any
}

// A Server answers token requests at every path. Serve it with net/http.
type Server struct {
	options   Options
	signer    jose.Signer
	publicKey []byte
	issued    atomic.Int64

	mu   sync.Mutex
	used map[string]time.Time // the jti of each assertion, until it expires
}

// New returns a server with a new signing key.
func New(options Options) (*Server, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	options.Lifetime = cmp.Or(options.Lifetime, time.Hour)
	s := &Server{options: options, used: map[string]time.Time{}}
	s.publicKey, err = x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	s.signer, err = jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: jose.JSONWebKey{Key: key, KeyID: KeyID}}, new(jose.SignerOptions).WithType("JWT"))
	return s, err
}

// PublicKeyPEM returns the key that verifies the tokens.
func (s *Server) PublicKeyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: s.publicKey})
}

// Issued counts the tokens that have been issued.
func (s *Server) Issued() int { return int(s.issued.Load()) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
	status, answer := s.grant(r)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // The client may be gone.
}

func (s *Server) grant(r *http.Request) (status int, answer map[string]any) {
	if r.Method != http.MethodPost || r.ParseForm() != nil {
		return http.StatusBadRequest, map[string]any{"error": "invalid_request"}
	}
	if r.PostForm.Get("grant_type") != "client_credentials" {
		return http.StatusBadRequest, map[string]any{"error": "unsupported_grant_type"}
	}
	id, err := s.authenticate(r)
	if err != nil {
		return http.StatusUnauthorized, map[string]any{"error": "invalid_client", "error_description": err.Error()}
	}
	now := time.Now().Unix()
	life := int64(s.options.Lifetime / time.Second)
	claims := map[string]any{"sub": id, "iat": now, "exp": now + life, "jti": rand.Text()}
	if scope := r.PostForm.Get("scope"); scope != "" {
		claims["scope"] = scope
	}
	token, err := jwt.Signed(s.signer).Claims(claims).Claims(s.options.Claims).Serialize()
	if err != nil {
		return http.StatusInternalServerError, map[string]any{"error": "server_error", "error_description": err.Error()}
	}
	s.issued.Add(1)
	return http.StatusOK, map[string]any{"access_token": token, "token_type": "Bearer", "expires_in": life}
}
