package zeebe

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
)

func TestReplies(t *testing.T) {
	replies := make(chan error, 2)
	c := connect(t, standIn(t, gateway.Options{Intercept: func(context.Context, gateway.Message) error { return <-replies }}))
	quoting := func(c codes.Code) error { return status.Error(c, `cannot read {"card":"`+private+`"}`) }
	const oversize = "Request size is above configured maxMessageSize."
	for _, row := range []struct {
		reply       error
		class, text string
	}{
		{nil, "ok", ""},
		{nil, "ok", ""}, // the stand-in answers this repeat with ALREADY_EXISTS
		{gateway.ErrInvalidVariables, "record", "INVALID_ARGUMENT: Property 'variables' is invalid"},
		{status.Error(codes.InvalidArgument, "Unrecognized token '"+private+" with tenant identifier'"), "record", "INVALID_ARGUMENT"},
		{status.Error(codes.Internal, "Unexpected error occurred during the request processing: Failed to convert JSON to MessagePack"), "record", "variables"},
		{gateway.ErrTooLarge, "record", "4194304: 5242880; the message is too large"},
		{gateway.ErrTooLargeForBroker, "record", "too large"},
		{status.Error(codes.InvalidArgument, oversize), "record", "too large"},
		{status.Error(codes.Internal, "Unexpected error occurred between gateway and broker (code: INTERNAL_ERROR) (message: Failed writing request: "+oversize+")"), "record", "too large"},
		{gateway.ErrBatchTooLarge, "record", "EXCEEDED_BATCH_RECORD_SIZE'; the message is too large"},
		{gateway.ErrBackpressure, "temporary", "RESOURCE_EXHAUSTED: Reached maximum capacity"},
		{gateway.ErrWrongPartition, "temporary", "wrong partition"},
		{quoting(codes.Canceled), "temporary", "CANCELLED"},
		{quoting(codes.DeadlineExceeded), "temporary", requestTimeout},
		{quoting(codes.Aborted), "temporary", "ABORTED"},
		{quoting(codes.Unavailable), "temporary", "UNAVAILABLE: cannot read"},
		{quoting(codes.DataLoss), "temporary", "DATA_LOSS"},
		{status.Error(codes.Internal, "near "+private), "temporary", "INTERNAL"},
		{gateway.ErrNoTenant, "fatal", tenantID},
		{quoting(codes.Unauthenticated), "temporary", "this login has worked"},
		{status.Error(codes.PermissionDenied, "resource identifiers '[*, "+private+"]'"), "fatal", "PERMISSION_DENIED; allow"},
		{quoting(codes.Unimplemented), "fatal", gatewayAddress},
		{quoting(codes.FailedPrecondition), "fatal", "FAILED_PRECONDITION"},
		{quoting(codes.NotFound), "fatal", "NOT_FOUND"},
		{quoting(codes.OutOfRange), "fatal", "OUT_OF_RANGE"},
		{quoting(codes.Unknown), "fatal", "UNKNOWN"},
	} {
		replies <- row.reply
		replies <- nil // a second attempt would take this
		expect(t, c.write(), row.class, row.text)
		if len(replies) != 1 {
			t.Fatalf("%v: made %d attempts", row.reply, 2-len(replies))
		}
		expect(t, <-replies, "ok", "")
	}
}

func TestRepliesOfAProxy(t *testing.T) {
	for code, want := range map[int]string{413: "record", 500: "temporary", 502: "temporary", 429: "temporary", 403: "fatal", 404: "fatal"} {
		proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, private, code) }))
		proxy.Config.Protocols = new(http.Protocols)
		proxy.Config.Protocols.SetUnencryptedHTTP2(true)
		proxy.Start()
		t.Cleanup(proxy.Close)
		expect(t, connect(t, proxy.Listener.Addr().String()).write(), want, "from server: "+strconv.Itoa(code))
	}
}

func TestTenants(t *testing.T) {
	single, multi := standIn(t, gateway.Options{}), standIn(t, gateway.Options{Tenant: "shop"})
	expect(t, connect(t, standIn(t, gateway.Options{Tenant: "<default>"})).write(), "ok", "")
	expect(t, connect(t, multi, props{tenantID: "shop"}).write(), "ok", "")
	expect(t, connect(t, multi).write(), "fatal", tenantID)
	expect(t, connect(t, single, props{tenantID: "shop"}).write(), "fatal", "multi-tenancy")
}

func TestHangingGateway(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	addr := standIn(t, gateway.Options{Intercept: func(ctx context.Context, _ gateway.Message) error {
		stop()
		<-ctx.Done()
		return ctx.Err()
	}})
	c := connect(t, addr)
	expect(t, c.Write(ctx, c.batch), "temporary", "CANCELLED")
	expect(t, connect(t, addr, props{requestTimeout: "20"}).write(), "temporary", requestTimeout+" from 20")
}

func TestWriterOutlivesAnOutage(t *testing.T) {
	addr := standIn(t, gateway.Options{})
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var up atomic.Bool
	var running sync.WaitGroup
	t.Cleanup(func() { relay.Close(); running.Wait() })
	pipe := func(to, from net.Conn) { running.Go(func() { _, _ = io.Copy(to, from); to.Close() }) }
	running.Go(func() {
		for front, err := relay.Accept(); err == nil; front, err = relay.Accept() {
			if up.Load() {
				if back, err := net.Dial("tcp", addr); err == nil {
					pipe(front, back)
					pipe(back, front)
					continue
				}
			}
			front.Close()
		}
	})

	c := connect(t, relay.Addr().String())
	expect(t, c.write(), "temporary", "gateway "+relay.Addr().String()+": UNAVAILABLE")
	up.Store(true)
	expect(t, c.retry(), "ok", "")
}

func TestTLS(t *testing.T) {
	server, me, stranger := newIdentity(t, "127.0.0.1"), newIdentity(t, "127.0.0.1"), newIdentity(t, "127.0.0.2")
	open := &tls.Config{Certificates: server.certificates}
	mutual := &tls.Config{Certificates: server.certificates, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: me.pool}
	for name, row := range map[string]struct {
		server *tls.Config
		given  props
		advice string
	}{
		"private CA":            {open, props{caPath: server.certFile}, ""},
		"mutual":                {mutual, props{caPath: server.certFile, clientCertPath: me.certFile, clientKeyPath: me.keyFile}, ""},
		"no client certificate": {mutual, props{caPath: server.certFile}, clientCertPath},
		"untrusted":             {open, nil, caPath},
		"another CA":            {open, props{caPath: me.certFile}, caPath},
		"another host":          {&tls.Config{Certificates: stranger.certificates}, props{caPath: stranger.certFile}, gatewayAddress},
		"TLS to plaintext":      {nil, nil, plaintext + "=true"},
		"plaintext to TLS":      {open, props{plaintext: "true"}, plaintext + "=false"},
	} {
		t.Run(name, func(t *testing.T) {
			c := connect(t, standIn(t, gateway.Options{TLS: row.server}), props{plaintext: "false"}, row.given)
			if row.advice == "" {
				expect(t, c.write(), "ok", "")
				return
			}
			expect(t, c.write(), "temporary", row.advice)
		})
	}
}

// TestLiveGateway publishes a message, which lives a minute, to a real gateway. docs/zeebe.md says how to run it.
func TestLiveGateway(t *testing.T) {
	env := func(name string) string { return os.Getenv("FERRULE_TEST_ZEEBE_" + name) }
	if env("ADDRESS") == "" {
		t.Skip("set FERRULE_TEST_ZEEBE_ADDRESS to run this against a real gateway")
	}
	c := connect(t, env("ADDRESS"), props{
		plaintext: strconv.FormatBool(env("PLAINTEXT") == "true"), caPath: env("CA"), defaultTTL: "60000",
		clientID: env("CLIENT_ID"), clientSecret: env("CLIENT_SECRET"), tokenAudience: env("AUDIENCE"), tokenURL: env("TOKEN_URL"),
	})
	r := result("name", "ferrule-test", "correlationKey", "ferrule-test")
	r.Origin.Offset = time.Now().UnixNano()
	m, err := c.sink.Prepare(r)
	if err != nil {
		t.Fatal(err)
	}
	c.batch = []connector.Message{m}
	expect(t, c.write(), "ok", "")
	expect(t, c.write(), "ok", "")
	m.Payload.(*message).request.Variables = "[]"
	expect(t, c.write(), "record", "INVALID_ARGUMENT")
}
