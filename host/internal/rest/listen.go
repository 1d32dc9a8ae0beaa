package rest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/guard"
)

const (
	maxConnections    = 1024
	maxHeaderBytes    = 32 << 10
	readHeaderTimeout = 10 * time.Second
	readTimeout       = 30 * time.Second
	idleTimeout       = 2 * time.Minute
	// shutdownTimeout is how long requests in progress may continue after the worker is told to stop.
	shutdownTimeout = 2 * time.Second
)

// Listeners are the API's open ports. The worker opens them before it joins its cluster, because one address is its name there.
type Listeners struct {
	// Bound holds the listeners' addresses, with the ports that were actually assigned.
	Bound []config.Listener
	open  []net.Listener
}

// Listen opens the configured ports. They speak only HTTP/1.1, so the limit on connections also limits concurrent requests.
func Listen(ctx context.Context, c *config.REST) (*Listeners, error) {
	ls := &Listeners{}
	for _, address := range c.Listeners {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address.Host, address.Port))
		if err != nil {
			for _, opened := range ls.open {
				_ = opened.Close() // No client has been served on it yet.
			}
			return nil, fmt.Errorf("the REST API cannot listen on %v: %w; choose another address with listeners, where port 0 picks a free one", address, err)
		}
		_, address.Port, _ = net.SplitHostPort(l.Addr().String())
		if address.Scheme == "https" {
			l = tls.NewListener(l, c.TLS)
		}
		ls.Bound = append(ls.Bound, address)
		ls.open = append(ls.open, l)
	}
	return ls, nil
}

// Serve answers requests until stop is called. stop waits for the requests in progress and closes the ports.
func (ls *Listeners) Serve(handler http.Handler, log hclog.Logger) (stop func()) {
	requests, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var connections atomic.Int64
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: readHeaderTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      guard.RequestTimeout + time.Minute,
		IdleTimeout:       idleTimeout,
		ErrorLog:          stdlog.New(serverLog{log}, "", 0),
		ConnState: func(conn net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				running.Add(1)
				if connections.Add(1) > maxConnections {
					_ = conn.Close() // The server notices, and reports StateClosed.
				}
			case http.StateClosed:
				connections.Add(-1)
				running.Done()
			}
		},
	}
	for i, l := range ls.open {
		log.Info("serving the REST API", "rest", ls.Bound[i].String())
		running.Go(func() {
			if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				log.Error("the REST API no longer listens", "rest", ls.Bound[i].String(), "error", err)
			}
		})
	}
	return func() {
		ctx, done := context.WithTimeout(requests, shutdownTimeout)
		defer done()
		_ = server.Shutdown(ctx) // Close, below, ends the requests that are still running.
		cancel()
		_ = server.Close()
		running.Wait()
	}
}

// serverLog forwards net/http's log lines, most of which report clients' failed TLS handshakes.
type serverLog struct{ log hclog.Logger }

func (l serverLog) Write(p []byte) (int, error) {
	if line := strings.TrimSpace(string(p)); strings.Contains(line, "TLS handshake error") {
		l.log.Debug(line)
	} else {
		l.log.Error(line)
	}
	return len(p), nil
}
