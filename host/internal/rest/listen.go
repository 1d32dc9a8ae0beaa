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
	maxConnections = 1024
	maxHeaderBytes = 32 << 10
	// A client has headerPatience to send its headers, and readPatience for the whole request.
	headerPatience = 10 * time.Second
	readPatience   = 30 * time.Second
	// keepAlive is how long a connection may wait for its next request.
	keepAlive = 2 * time.Minute
	// closePatience is how long the requests in progress get when the worker stops.
	closePatience = 2 * time.Second
)

// Listeners are the API's open ports. They are opened before the worker joins its cluster, where it is known by one of them.
type Listeners struct {
	// Bound are their addresses, with the ports that they got.
	Bound []config.Listener
	open  []net.Listener
}

// Listen opens them. They speak only HTTP/1.1, so that the limit on connections is one on requests too.
func Listen(ctx context.Context, c *config.REST) (*Listeners, error) {
	ls := &Listeners{}
	for _, address := range c.Listeners {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address.Host, address.Port))
		if err != nil {
			for _, opened := range ls.open {
				_ = opened.Close() // It has served nobody.
			}
			return nil, fmt.Errorf("the REST API cannot listen on %v: %w; choose another address with listeners, where port 0 picks a free one", address, err)
		}
		_, address.Port, _ = net.SplitHostPort(l.Addr().String())
		if address.Scheme == "https" {
			l = tls.NewListener(l, c.TLS)
		}
		ls.Bound, ls.open = append(ls.Bound, address), append(ls.open, l)
	}
	return ls, nil
}

// Serve answers requests until stop is called, which waits for those in progress, and closes the ports.
func (ls *Listeners) Serve(handler http.Handler, log hclog.Logger) (stop func()) {
	requests, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	var connections atomic.Int64
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerPatience,
		ReadTimeout:       readPatience,
		WriteTimeout:      guard.RequestTimeout + time.Minute,
		IdleTimeout:       keepAlive,
		ErrorLog:          stdlog.New(serverLog{log}, "", 0),
		ConnState: func(conn net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				if running.Add(1); connections.Add(1) > maxConnections {
					_ = conn.Close() // The server finds it closed, and says so.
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
		ctx, done := context.WithTimeout(requests, closePatience)
		defer done()
		_ = server.Shutdown(ctx) // Whatever is left is cut off next.
		cancel()
		_ = server.Close()
		running.Wait()
	}
}

// serverLog takes what net/http logs, most of which is clients' failed handshakes.
type serverLog struct{ log hclog.Logger }

func (l serverLog) Write(p []byte) (int, error) {
	line, level := strings.TrimSpace(string(p)), hclog.Error
	if strings.Contains(line, "TLS handshake error") {
		level = hclog.Debug
	}
	l.log.Log(level, line)
	return len(p), nil
}
