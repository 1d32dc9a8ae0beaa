package zeebe

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

const replyWindowBytes = 1 << 20

type writer struct {
	sink          *sink
	conn          *grpc.ClientConn
	gateway       pb.GatewayClient
	tokens        *oauth.Cache // nil when the gateway needs no token
	releaseTokens func()
	failures      failureHistory
	deadlines     deadlines
}

func (s *sink) Open(task connector.Task) (connector.Writer, error) {
	security := insecure.NewCredentials()
	if s.tls != nil {
		security = credentials.NewTLS(s.tls)
	}
	// With the passthrough resolver, each attempt looks the name up again. grpc's default resolver would keep dialling a
	// gateway's old address for up to 30 s.
	conn, err := grpc.NewClient("passthrough:///"+s.address,
		grpc.WithTransportCredentials(security),
		grpc.WithUserAgent("ferrule"),
		// Replies are tiny. Without this, grpc keeps pinging the gateway to find out how large a window they need.
		grpc.WithStaticConnWindowSize(replyWindowBytes),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
		// By default Zeebe disconnects a client that pings more often than every 30 s.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 45 * time.Second, Timeout: 20 * time.Second}),
	)
	if err != nil {
		return nil, fmt.Errorf("gateway %s: %w", s.address, err)
	}
	w := &writer{sink: s, conn: conn, gateway: pb.NewGatewayClient(conn)}
	if s.oauth != nil {
		tokens, release := s.tokens.Acquire(*s.oauth, task.Log)
		w.tokens = tokens
		w.releaseTokens = sync.OnceFunc(release)
	}
	return w, nil
}

func (w *writer) Write(ctx context.Context, messages []connector.Message) error {
	for _, m := range messages {
		if err := w.publish(ctx, m.Payload.(*message)); err != nil {
			return err
		}
	}
	return nil
}

// publish makes one attempt at a message, and judges the reply in the light of earlier ones.
func (w *writer) publish(ctx context.Context, m *message) error {
	s := w.sink
	failuresAtSend := w.failures.count.Load()
	reply, credential, err := w.sendWithLogin(ctx, &m.request)
	if err != nil {
		return err
	}
	err = s.classify(reply, credential)
	switch {
	case err == nil:
		s.logins.accepted()
		w.failures.passed(failuresAtSend)
	case reply.Code() == codes.Unauthenticated && s.logins.refused(s.now()):
		advice := fmt.Sprintf("this login has worked, so the gateway may be unable to check it; the task fails if that lasts for %v", loginTimeout)
		return &connector.TemporaryError{Err: s.explain(reply, credential, advice)}
	case !failure.IsTemporary(err) || !mayBeTheMessages(reply):
		m.failures = failureRun{}
	case w.failures.failed(&m.failures, processingError.MatchString(reply.Message()), s.now()):
		advice := "Zeebe keeps failing on this message while it takes others; the logs of the gateway and the broker have the cause"
		return &connector.RecordError{Err: s.explain(reply, credential, advice)}
	}
	return err
}

// sendWithLogin also returns the credential that it has sent, which errors must leave out.
func (w *writer) sendWithLogin(ctx context.Context, req *pb.PublishMessageRequest) (reply *status.Status, credential string, _ error) {
	if basic := w.sink.basicAuth; basic != "" {
		return w.send(ctx, "Basic "+basic, req), basic, nil
	}
	if w.tokens == nil {
		return w.send(ctx, "", req), "", nil
	}
	// A token can become invalid early, for example when its signing key is replaced. So the first refusal only discards
	// the token, and the request is sent again with a new one.
	for retried := false; ; retried = true {
		token, err := w.tokens.Token(ctx)
		if err != nil {
			return nil, "", err
		}
		reply := w.send(ctx, "Bearer "+token, req)
		if reply.Code() != codes.Unauthenticated || retried {
			return reply, token, nil
		}
		w.tokens.Discard(token)
	}
}

func (w *writer) send(ctx context.Context, authorization string, req *pb.PublishMessageRequest) *status.Status {
	ctx = w.deadlines.after(ctx, w.sink.timeout)
	if authorization != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", authorization)
	}
	_, err := w.gateway.PublishMessage(ctx, req)
	return status.Convert(err)
}

func (w *writer) Close() error {
	w.deadlines.close()
	if w.tokens != nil {
		w.releaseTokens()
	}
	return w.conn.Close()
}
