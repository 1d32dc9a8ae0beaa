// Package registry is a stand-in for Schema Registry: franz-go's srfake on a given address. It
// speaks the REST protocol and keeps schemas in memory. It does not check that a new version is compatible.
package registry

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr/srfake"
)

const maxRequestBytes = 32 << 20

// A Server is a running stand-in. It is safe for concurrent use.
type Server struct {
	url     string
	server  http.Server
	serving sync.WaitGroup

	requests      atomic.Int64
	failure       atomic.Int64
	authorization atomic.Pointer[string]
}

// Start serves on addr, a host:port whose port may be 0.
func Start(addr string) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("starting the Schema Registry stand-in: %w", err)
	}
	s := &Server{url: "http://" + listener.Addr().String()}
	s.server.Handler = http.MaxBytesHandler(s.guard(srfake.NewRegistry().Handler()), maxRequestBytes)
	s.server.ReadTimeout, s.server.WriteTimeout = time.Minute, time.Minute
	s.serving.Go(func() { _ = s.server.Serve(listener) }) // it ends when Close closes the listener
	return s, nil
}

// URL returns the value for schema.registry.url.
func (s *Server) URL() string { return s.url }

// Close stops the server and drops its connections.
func (s *Server) Close() {
	_ = s.server.Close() // only the listener can fail to close, and it is gone either way
	s.serving.Wait()
}

// Fail makes the server answer every request with an HTTP status, until it is called with 0.
func (s *Server) Fail(status int) { s.failure.Store(int64(status)) }

// Require makes the server refuse each request whose Authorization header is not the given one.
func (s *Server) Require(authorization string) { s.authorization.Store(&authorization) }

// Requests returns how many requests have come in.
func (s *Server) Requests() int { return int(s.requests.Load()) }

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		status := int(s.failure.Load())
		if want := s.authorization.Load(); status == 0 && want != nil && r.Header.Get("Authorization") != *want {
			status = http.StatusUnauthorized
		}
		if status == 0 {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error_code":%d,"message":%q}`, status, http.StatusText(status))
	})
}
