package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T, o Options) (*Server, pb.GatewayClient) {
	t.Helper()
	s, err := Start("127.0.0.1:0", o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	conn, err := grpc.NewClient(s.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return s, pb.NewGatewayClient(conn)
}

func TestRepeatIsSeenButNotAccepted(t *testing.T) {
	seen, accepted := make(chan Message, 2), make(chan Message, 2)
	_, client := start(t, Options{
		Intercept: func(_ context.Context, m Message) error { seen <- m; return nil },
		Accepted:  func(m Message) { accepted <- m },
	})
	for _, want := range []codes.Code{codes.OK, codes.AlreadyExists} {
		_, err := client.PublishMessage(t.Context(), &pb.PublishMessageRequest{Name: "n", CorrelationKey: "k", TimeToLive: 3600000, MessageId: "i"})
		if status.Code(err) != want {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	if len(seen) != 2 || len(accepted) != 1 {
		t.Fatalf("saw %d and accepted %d, want 2 and 1", len(seen), len(accepted))
	}
	const want = `{"name":"n","correlationKey":"k","timeToLive":3600000,"messageId":"i","variables":{}}`
	if got, err := json.Marshal(<-accepted); string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestVariables(t *testing.T) {
	_, client := start(t, Options{})
	sized := func(n int) string { return `{"a":"` + strings.Repeat("x", n-13) + `"}` } // a request of n bytes
	for variables, want := range map[string]codes.Code{
		``: codes.OK, `null`: codes.OK, "\n{\"a\":[1]}\n": codes.OK,
		`[]`: codes.InvalidArgument, `"{}"`: codes.InvalidArgument, `1`: codes.InvalidArgument, `{"a":`: codes.InvalidArgument,
		sized(4 << 20): codes.OK, sized(4<<20 + 1): codes.ResourceExhausted, sized(9 << 20): codes.ResourceExhausted,
	} {
		if _, err := client.PublishMessage(t.Context(), &pb.PublishMessageRequest{Variables: variables}); status.Code(err) != want {
			t.Errorf("%.20q (%d bytes): got %v, want %v", variables, len(variables), err, want)
		}
	}
}

func TestAuthorize(t *testing.T) {
	_, client := start(t, Options{Authorize: func(token string) error {
		switch token {
		case "good":
			return nil
		case "weak":
			return status.Error(codes.PermissionDenied, "no")
		}
		return errors.New("no")
	}})
	for header, want := range map[string]codes.Code{
		"Bearer good": codes.OK, "Bearer weak": codes.PermissionDenied, "good": codes.Unauthenticated, "": codes.Unauthenticated,
	} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", header)
		if _, err := client.PublishMessage(ctx, &pb.PublishMessageRequest{}); status.Code(err) != want {
			t.Errorf("publish with %q: got %v, want %v", header, err, want)
		}
		if topology, err := client.Topology(ctx, &pb.TopologyRequest{}); status.Code(err) != want || err == nil && len(topology.Brokers) != 1 {
			t.Errorf("topology with %q: got %v, %v; want %v", header, topology, err, want)
		}
	}
}

func TestCloseEndsAHangingRequest(t *testing.T) {
	hanging, reply := make(chan struct{}), make(chan error)
	s, client := start(t, Options{Intercept: func(ctx context.Context, _ Message) error {
		close(hanging)
		<-ctx.Done()
		return ctx.Err()
	}})
	go func() {
		_, err := client.PublishMessage(t.Context(), &pb.PublishMessageRequest{})
		reply <- err
	}()
	<-hanging
	s.Close()
	if err := <-reply; err == nil {
		t.Error("the request succeeded")
	}
}

func TestDeduplication(t *testing.T) {
	type step struct {
		at            int64
		name, key, id string
		ttl           int64
		admitted      bool
	}
	for name, steps := range map[string][]step{
		"only while buffered": {{0, "n", "k", "i", 10, true}, {9, "n", "k", "i", 0, false}, {10, "n", "k", "i", 10, true}},
		"no id":               {{0, "n", "k", "", 10, true}, {0, "n", "k", "", 10, true}},
		"no time to live":     {{0, "n", "k", "i", 0, true}, {0, "n", "k", "i", -1, true}, {0, "n", "k", "i", 1, true}},
		"no expiry":           {{5, "n", "k", "i", math.MaxInt64, true}, {1 << 50, "n", "k", "i", 1, false}},
		"each part counts":    {{0, "n", "k", "i", 9, true}, {0, "m", "k", "i", 9, true}, {0, "n", "l", "i", 9, true}, {0, "nk", "", "i", 9, true}},
		"the oldest goes": {
			{0, "", "", "a", 9, true}, {0, "", "", "b", 9, true}, {0, "", "", "c", 9, true}, {0, "", "", "d", 9, true},
			{0, "", "", "b", 9, false}, {0, "", "", "a", 9, true},
		},
		"a renewed id outlives its first slot": {
			{0, "", "", "a", 1, true}, {1, "", "", "a", 9, true}, {1, "", "", "b", 9, true}, {1, "", "", "c", 9, true},
			{1, "", "", "a", 9, false},
		},
	} {
		b := newBuffer(3)
		for i, s := range steps {
			m := Message{Name: s.name, CorrelationKey: s.key, MessageID: s.id, TimeToLive: s.ttl}
			if got := b.admit(m, time.UnixMilli(s.at)); got != s.admitted || len(b.held) > 3 {
				t.Errorf("%s, step %d: admitted is %v, with %d held", name, i, got, len(b.held))
			}
		}
	}
}
