package rest

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/guard"
)

// pipes is a listener in memory, so that deadlines go by synctest's clock.
type pipes struct {
	arrivals chan net.Conn
	closing  sync.Once
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.arrivals; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Close() error {
	p.closing.Do(func() { close(p.arrivals) })
	return nil
}

func (*pipes) Addr() net.Addr { return &net.TCPAddr{} }

// servePipes answers each request at once, but for /stuck, which takes until its context ends.
func servePipes(t *testing.T) *pipes {
	p := &pipes{arrivals: make(chan net.Conn)}
	listeners := &Listeners{Bound: make([]config.Listener, 1), open: []net.Listener{p}}
	t.Cleanup(listeners.Serve(guard.New(config.Access{}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stuck" {
			<-r.Context().Done()
		}
	}), guard.Routes{}), hclog.NewNullLogger()))
	return p
}

func (p *pipes) dial() net.Conn {
	client, server := net.Pipe()
	p.arrivals <- server
	return client
}

// exchange returns all that the server says until it hangs up.
func (p *pipes) exchange(request string) string {
	conn := p.dial()
	defer conn.Close()
	_, _ = io.WriteString(conn, request) // It may have hung up already.
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestASlowClientIsHungUpOn(t *testing.T) {
	for name, c := range map[string]struct {
		request, answer string
		after           time.Duration
	}{
		"silence":         {"", "", readHeaderTimeout},
		"half of headers": {"GET / HTTP/1.1\r\nHost: localhost\r\n", "", readHeaderTimeout},
		"half of a body":  {"PUT / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{", "not in time", readTimeout},
		"no next request": {"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "200 OK", idleTimeout},
		// The limits on reading must not cut short a request that has arrived.
		"a slow answer": {"GET /stuck HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n", "200 OK", guard.RequestTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			if got := servePipes(t).exchange(c.request); !strings.Contains(got, c.answer) || time.Since(start).Truncate(time.Second) != c.after {
				t.Errorf("%s: got %q after %v", name, got, time.Since(start))
			}
		})
	}
}

func TestConnectionsAreBoundedInNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const request = "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
		p := servePipes(t)
		var last net.Conn
		for range maxConnections {
			last = p.dial()
			defer last.Close()
		}
		if got := p.exchange(request); got != "" {
			t.Errorf("one connection too many got %q", got)
		}
		last.Close()
		synctest.Wait()
		if got := p.exchange(request); !strings.Contains(got, "200 OK") {
			t.Errorf("the connection that took a free place got %q", got)
		}
	})
}
