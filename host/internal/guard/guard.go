// Package guard decides which requests reach the REST API, and bounds what they can cost.
package guard

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrule-connect/ferrule/host/internal/config"
)

const (
	// MaxBodyBytes is small enough for a config to fit in one Kafka record under the brokers' default limit.
	MaxBodyBytes = 512 << 10
	maxRequests  = 64
	// RequestTimeout is the same as in Kafka Connect.
	RequestTimeout = 90 * time.Second
)

type guard struct {
	access    config.Access
	next      http.Handler
	routes    Routes
	crossSite http.CrossOriginProtection
	accepted  [][sha256.Size]byte // the digests of the credentials
	slots     *semaphore.Weighted
}

// Routes names the routes that the guard treats specially.
type Routes struct {
	// Anyone may GET the Probes, however busy the API is, so they must be cheap and reveal little.
	Probes []string
	// IsUpload, if set, reports whether a request's handler reads and bounds the body by itself.
	IsUpload func(*http.Request) bool
}

// New guards next.
func New(access config.Access, next http.Handler, routes Routes) http.Handler {
	g := &guard{access: access, next: next, routes: routes, slots: semaphore.NewWeighted(maxRequests)}
	for user, password := range access.Users {
		g.accepted = append(g.accepted, digest("basic", user+":"+password))
	}
	for _, token := range access.Tokens {
		g.accepted = append(g.accepted, digest("bearer", token))
	}
	return g
}

// Refuse responds with an error in Kafka Connect's format.
func Refuse(w http.ResponseWriter, status int, message string) {
	WriteJSON(w, status, map[string]any{"error_code": status, "message": message})
}

// WriteJSON responds with body encoded as JSON.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have disconnected.
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Frame-Options", "DENY")
	w.Header().Set("Cache-Control", "no-store")
	originAllowed := g.allowOrigin(w, r)
	switch {
	case slices.Contains(g.routes.Probes, strings.TrimSuffix(r.URL.Path, "/")) && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		g.next.ServeHTTP(w, r)
	case !g.knowsHost(r):
		Refuse(w, http.StatusForbidden, fmt.Sprintf("this worker has no authentication, so it answers only to its own names; add %q to rest.allowed.hosts in its file", hostOf(r)))
	case originAllowed && r.Method == http.MethodOptions: // A CORS preflight request carries no credentials.
		w.Header().Set("Access-Control-Allow-Methods", strings.Join(g.access.Methods, ", "))
		w.Header().Set("Access-Control-Allow-Headers", "Accept, Authorization, Content-Type, X-Requested-With")
		w.WriteHeader(http.StatusNoContent)
	case !originAllowed && g.crossSite.Check(r) != nil:
		Refuse(w, http.StatusForbidden, "a page of another site may not do this, unless access.control.allow.origin and access.control.allow.methods let it")
	case g.access.Authenticates() && !g.knowsCaller(r):
		// Browsers prompt only for Basic. If no users are configured, a token is accepted as the password of any user name.
		w.Header().Set("WWW-Authenticate", `Basic realm="Ferrule", charset="UTF-8"`)
		Refuse(w, http.StatusUnauthorized, "the credentials are missing or wrong")
	default:
		g.admit(w, r)
	}
}

// allowOrigin reports whether the CORS settings allow the request's origin and method. If so, it sets the CORS headers.
func (g *guard) allowOrigin(w http.ResponseWriter, r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" || !slices.Contains(g.access.Origins, origin) && !slices.Contains(g.access.Origins, "*") ||
		r.Method != http.MethodOptions && !slices.Contains(g.access.Methods, r.Method) {
		return false
	}
	w.Header().Set("Access-Control-Allow-Origin", origin)
	w.Header().Add("Vary", "Origin")
	return true
}

// knowsHost prevents DNS rebinding, in which a web page points its own host name at this machine. The check is not
// needed with authentication or TLS, because such a page has no credentials and its name does not match the certificate.
func (g *guard) knowsHost(r *http.Request) bool {
	host := hostOf(r)
	return g.access.Authenticates() || r.TLS != nil || host == "" || host == "localhost" || net.ParseIP(host) != nil ||
		slices.Contains(g.access.Hosts, host) || slices.Contains(g.access.Hosts, "*")
}

func hostOf(r *http.Request) string {
	return strings.ToLower((&url.URL{Host: r.Host}).Hostname())
}

func (g *guard) knowsCaller(r *http.Request) bool {
	if user, password, ok := r.BasicAuth(); ok && len(g.access.Users) > 0 {
		return g.accepts(digest("basic", user+":"+password))
	} else if ok {
		return g.accepts(digest("bearer", password))
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "bearer") && g.accepts(digest("bearer", strings.TrimSpace(token)))
}

// digest hashes credentials to a fixed length, so that comparing them takes constant time.
func digest(scheme, credentials string) [sha256.Size]byte {
	return sha256.Sum256([]byte(scheme + " " + credentials))
}

func (g *guard) accepts(given [sha256.Size]byte) bool {
	matches := 0
	for _, accepted := range g.accepted {
		matches |= subtle.ConstantTimeCompare(given[:], accepted[:])
	}
	return matches == 1
}

// admit serves the request if a slot is free. It reads the body first, so that slow senders cannot occupy all the slots.
func (g *guard) admit(w http.ResponseWriter, r *http.Request) {
	var body io.Reader = r.Body
	if g.routes.IsUpload == nil || !g.routes.IsUpload(r) {
		content, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			Refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d KiB", MaxBodyBytes>>10))
			return
		} else if err != nil {
			Refuse(w, http.StatusBadRequest, "the body did not arrive whole, or not in time")
			return
		}
		body = bytes.NewReader(content)
	}
	if !g.slots.TryAcquire(1) {
		w.Header().Set("Retry-After", "1")
		Refuse(w, http.StatusServiceUnavailable, fmt.Sprintf("the worker is serving %d requests already; try again", maxRequests))
		return
	}
	defer g.slots.Release(1)
	ctx, cancel := context.WithTimeout(r.Context(), RequestTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(body)
	g.next.ServeHTTP(w, r)
}
