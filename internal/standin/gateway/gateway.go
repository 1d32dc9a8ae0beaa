// Package gateway is a stand-in for a Zeebe gateway: a gRPC server that speaks the official protocol. It keeps Zeebe's
// rules for taking a message and for working on a job, but runs no processes and correlates nothing.
package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"time"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
)

const (
	defaultMaxMessageSize = 4 << 20
	maxRemembered         = 500_000 // message ids; an older one is forgotten before it expires
	maxStreams            = 1024    // requests at once on one connection
	// minKeepAlive is Zeebe's default: a client that pings more often is disconnected.
	minKeepAlive = 30 * time.Second
)

// A Message is one request to publish.
type Message struct {
	Name           string          `json:"name"`
	CorrelationKey string          `json:"correlationKey"`
	TimeToLive     int64           `json:"timeToLive"` // milliseconds
	MessageID      string          `json:"messageId"`
	Variables      json.RawMessage `json:"variables"` // {} when there are none
}

// Options changes how a [Server] behaves. The zero value is a plaintext gateway that is open to all.
type Options struct {
	// TLS, when set, is required of clients.
	TLS *tls.Config
	// Authorize checks each request's bearer token, which is empty when there is
	// none. An error with no gRPC status is answered as UNAUTHENTICATED.
	Authorize func(token string) error
	// Users, when set, switches Basic authentication on, and has each user's password.
	Users map[string]string
	// Tenant, when set, switches multi-tenancy on, and is the one tenant that clients may use.
	Tenant string
	// MaxMessageSize is the largest request, in bytes: 4 MiB when 0.
	MaxMessageSize int
	// Intercept sees each request that is authorized and within the size limit, before
	// its variables are checked and before deduplication. An error is the reply.
	// It is called concurrently, and must return once ctx ends.
	Intercept func(ctx context.Context, m Message) error
	// Accepted is called for each accepted message, one at a time, in the order
	// of acceptance, and before the reply. It may keep the message.
	Accepted func(Message)
	// Script says which jobs the stand-in creates by itself. [ReadScript] makes one.
	Script Script
	// InterceptJob is Intercept for the commands about jobs. The key is 0 for an activation.
	InterceptJob func(ctx context.Context, command Command, key int64) error
	// JobAnswered is called for each job that is completed or failed, one at a time, and before the reply.
	// It must not call the server.
	JobAnswered func(JobStatus)
}

// A Server is a running stand-in.
type Server struct {
	addr    net.Addr
	grpc    *grpc.Server
	jobs    *jobStore
	stopped chan struct{}
}

// Start listens on addr, a host:port in which port 0 picks a free one, and serves until [Server.Close].
func Start(addr string, o Options) (*Server, error) {
	o.MaxMessageSize = cmp.Or(o.MaxMessageSize, defaultMaxMessageSize)
	jobs := newJobStore(o.JobAnswered)
	if err := jobs.create(o.Script.atStart...); err != nil {
		return nil, fmt.Errorf("start the Zeebe stand-in: %w", err)
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("start the Zeebe stand-in: %w", err)
	}

	handlers := &service{options: o, addr: listener.Addr().(*net.TCPAddr), jobs: jobs, buffer: newBuffer(maxRemembered)}
	options := []grpc.ServerOption{
		grpc.UnknownServiceHandler(handlers.newerMethod),
		// The service refuses an oversize request with Zeebe's error text. Above twice the limit, grpc refuses it
		// without reading it, with the same code but its own text.
		grpc.MaxRecvMsgSize(2 * o.MaxMessageSize),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: minKeepAlive}),
		grpc.ConnectionTimeout(5 * time.Second), // Close waits for a client that stalls in its handshake
		grpc.WaitForHandlers(true),
	}
	if o.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(o.TLS)))
	}
	s := &Server{addr: listener.Addr(), grpc: grpc.NewServer(options...), jobs: jobs, stopped: make(chan struct{})}
	pb.RegisterGatewayServer(s.grpc, handlers)
	go func() {
		defer close(s.stopped)
		_ = s.grpc.Serve(listener) // clients see a failed listener as an outage
	}()
	return s, nil
}

// Addr returns the host:port that the server listens on.
func (s *Server) Addr() string { return s.addr.String() }

// Close closes every connection, and returns once no callback runs. It may be called again.
func (s *Server) Close() {
	s.grpc.Stop()
	<-s.stopped
}
