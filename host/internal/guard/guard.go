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

	"github.com/ferrule-connect/ferrule/host/internal/config"
)

const (
	// MaxBodyBytes leaves a config room in one Kafka record of the usual size.
	MaxBodyBytes = 512 << 10
	maxRequests  = 64
	// RequestTimeout is Kafka Connect's.
	RequestTimeout = 90 * time.Second
)

type guard struct {
	config.Access
	next      http.Handler
	probes    []string
	crossSite http.CrossOriginProtection
	accepted  [][sha256.Size]byte // the digests of the credentials
	slots     chan struct{}
}

// New guards next. The probes are paths that anyone may GET, however busy the API is, so they must be cheap and tell little.
func New(access config.Access, next http.Handler, probes ...string) http.Handler {
	g := &guard{Access: access, next: next, probes: probes, slots: make(chan struct{}, maxRequests)}
	for user, password := range access.Users {
		g.accepted = append(g.accepted, digest("basic", user+":"+password))
	}
	for _, token := range access.Tokens {
		g.accepted = append(g.accepted, digest("bearer", token))
	}
	return g
}

// Refuse answers with an error in Kafka Connect's shape.
func Refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"error_code": status, "message": message}) // The client may have gone.
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Frame-Options", "DENY")
	w.Header().Set("Cache-Control", "no-store")
	invited := g.invite(w, r)
	switch {
	case slices.Contains(g.probes, strings.TrimSuffix(r.URL.Path, "/")) && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		g.next.ServeHTTP(w, r)
	case !g.knowsHost(r):
		Refuse(w, http.StatusForbidden, fmt.Sprintf("this worker has no authentication, so it answers only to its own names; add %q to rest.allowed.hosts in its file", hostOf(r)))
	case invited && r.Method == http.MethodOptions: // A browser asks first, and sends no credentials with the question.
		w.Header().Set("Access-Control-Allow-Methods", strings.Join(g.Methods, ", "))
		w.Header().Set("Access-Control-Allow-Headers", "Accept, Authorization, Content-Type, X-Requested-With")
		w.WriteHeader(http.StatusNoContent)
	case !invited && g.crossSite.Check(r) != nil:
		Refuse(w, http.StatusForbidden, "a page of another site may not do this, unless access.control.allow.origin and access.control.allow.methods let it")
	case g.Authenticates() && !g.knowsCaller(r):
		// A browser prompts only for this scheme. With no users, a token serves as anyone's password.
		w.Header().Set("WWW-Authenticate", `Basic realm="Ferrule", charset="UTF-8"`)
		Refuse(w, http.StatusUnauthorized, "the credentials are missing or wrong")
	default:
		g.admit(w, r)
	}
}

// invite reports whether the request is from a page that the settings allow, and if so tells the browser.
func (g *guard) invite(w http.ResponseWriter, r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" || !slices.Contains(g.Origins, origin) && !slices.Contains(g.Origins, "*") ||
		r.Method != http.MethodOptions && !slices.Contains(g.Methods, r.Method) {
		return false
	}
	w.Header().Set("Access-Control-Allow-Origin", origin)
	w.Header().Add("Vary", "Origin")
	return true
}

// knowsHost stops a page whose own name has been pointed at this machine, which a browser takes for the same origin.
// Such a page has no credentials, and cannot get past a certificate.
func (g *guard) knowsHost(r *http.Request) bool {
	host := hostOf(r)
	return g.Authenticates() || r.TLS != nil || host == "" || host == "localhost" || net.ParseIP(host) != nil ||
		slices.Contains(g.Hosts, host) || slices.Contains(g.Hosts, "*")
}

func hostOf(r *http.Request) string {
	return strings.ToLower((&url.URL{Host: r.Host}).Hostname())
}

func (g *guard) knowsCaller(r *http.Request) bool {
	if user, password, ok := r.BasicAuth(); ok && len(g.Users) > 0 {
		return g.accepts(digest("basic", user+":"+password))
	} else if ok {
		return g.accepts(digest("bearer", password))
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "bearer") && g.accepts(digest("bearer", strings.TrimSpace(token)))
}

// digest gives all credentials one length, so that comparing them takes the same time whatever they are.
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

// admit reads the body before it takes a slot, so that slow senders cannot hold them all.
func (g *guard) admit(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		Refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d KiB", MaxBodyBytes>>10))
		return
	} else if err != nil {
		Refuse(w, http.StatusBadRequest, "the body did not arrive whole, or not in time")
		return
	}
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	default:
		w.Header().Set("Retry-After", "1")
		Refuse(w, http.StatusServiceUnavailable, fmt.Sprintf("the worker is serving %d requests already; try again", maxRequests))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), RequestTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	g.next.ServeHTTP(w, r)
}
