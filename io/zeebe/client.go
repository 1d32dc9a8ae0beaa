package zeebe

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"github.com/hashicorp/go-hclog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
)

const replyWindowBytes = 1 << 20

// A client is one task's connection to the gateway. It is safe for concurrent use.
type client struct {
	to            *connection
	conn          *grpc.ClientConn
	gateway       pb.GatewayClient
	tokens        *oauth.Cache // nil when the gateway needs no token
	releaseTokens func()
	deadlines     deadlines
}

// newClient does not connect yet.
func (c *connection) newClient(log hclog.Logger) (*client, error) {
	security := insecure.NewCredentials()
	if c.tls != nil {
		security = credentials.NewTLS(c.tls)
	}
	// With the passthrough resolver, each attempt looks the name up again. grpc's default resolver would keep dialling a
	// gateway's old address for up to 30 s.
	conn, err := grpc.NewClient("passthrough:///"+c.address,
		grpc.WithTransportCredentials(security),
		grpc.WithUserAgent("ferrule"),
		// Without fixed windows, grpc keeps pinging the gateway to find out how large a window the replies need.
		grpc.WithStaticConnWindowSize(replyWindowBytes),
		grpc.WithStaticStreamWindowSize(replyWindowBytes),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
		// By default Zeebe disconnects a client that pings more often than every 30 s.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 45 * time.Second, Timeout: 20 * time.Second}),
	)
	if err != nil {
		return nil, fmt.Errorf("gateway %s: %w", c.address, err)
	}
	made := &client{to: c, conn: conn, gateway: pb.NewGatewayClient(conn)}
	if c.oauth != nil {
		tokens, release := c.tokens.Acquire(*c.oauth, log)
		made.tokens = tokens
		made.releaseTokens = sync.OnceFunc(release)
	}
	return made, nil
}

// call makes one attempt at a request, within the request timeout. An error says that there is no token to send it with.
func (c *client) call(ctx context.Context, send func(context.Context) error) (reply, error) {
	return c.withLogin(ctx, func(authorization string) error {
		return send(authorize(c.deadlines.after(ctx, c.to.timeout), authorization))
	})
}

// callFor is [client.call] for a request that has a timeout of its own.
func (c *client) callFor(ctx context.Context, timeout time.Duration, send func(context.Context) error) (reply, error) {
	return c.withLogin(ctx, func(authorization string) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return send(authorize(ctx, authorization))
	})
}

// withLogin gives send the value of the authorization header, which is empty if the gateway needs none.
func (c *client) withLogin(ctx context.Context, send func(authorization string) error) (reply, error) {
	if basic := c.to.basicAuth; basic != "" {
		return reply{status.Convert(send("Basic " + basic)), basic}, nil
	}
	if c.tokens == nil {
		return reply{Status: status.Convert(send(""))}, nil
	}
	// A token can become invalid early, for example when its signing key is replaced. So the first refusal only discards
	// the token, and the request is sent again with a new one.
	for retried := false; ; retried = true {
		token, err := c.tokens.Token(ctx)
		if err != nil {
			return reply{}, err
		}
		r := reply{status.Convert(send("Bearer " + token)), token}
		if r.Code() != codes.Unauthenticated || retried {
			return r, nil
		}
		c.tokens.Discard(token)
	}
}

func authorize(ctx context.Context, authorization string) context.Context {
	if authorization == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", authorization)
}

func (c *client) close() error {
	c.deadlines.close()
	if c.tokens != nil {
		c.releaseTokens()
	}
	return c.conn.Close()
}
