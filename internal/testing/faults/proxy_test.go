//go:build real

package faults

import (
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// A condition is how a proxy treats its connections.
type condition struct {
	down           bool          // It closes each new connection.
	dropsResponses bool          // It drops what the server sends, so the connections must be cut afterwards.
	delay          time.Duration // It waits this long before it passes on each piece of data, in both directions.
}

// A proxy stands between the workers and one service, which may have several servers.
type proxy struct {
	t         *testing.T
	listeners []net.Listener
	running   sync.WaitGroup

	mu        sync.Mutex
	condition condition
	open      map[net.Conn]bool
}

func newProxy(t *testing.T) *proxy {
	p := &proxy{t: t, open: map[net.Conn]bool{}}
	t.Cleanup(func() {
		for _, listener := range p.listeners {
			listener.Close()
		}
		p.cut(condition{down: true})
		p.running.Wait()
	})
	return p
}

// forward returns a new address whose connections the proxy passes on to a server.
func (p *proxy) forward(to string) string {
	listener, err := net.Listen("tcp", peer.FreeAddr(p.t))
	must(p.t, err)
	p.listeners = append(p.listeners, listener)
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server := p.admit(client, to); server != nil {
				p.running.Go(func() { p.carry(client, server, false) })
				p.running.Go(func() { p.carry(server, client, true) })
			}
		}
	})
	return listener.Addr().String()
}

// addresses returns all of the proxy's addresses, with commas between them.
func (p *proxy) addresses() string {
	var addrs []string
	for _, listener := range p.listeners {
		addrs = append(addrs, listener.Addr().String())
	}
	return strings.Join(addrs, ",")
}

// admit connects to the server for a new client. If it cannot, it closes the client's connection and returns nil.
func (p *proxy) admit(client net.Conn, to string) net.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.condition.down {
		if server, err := net.DialTimeout("tcp", to, time.Second); err == nil {
			p.open[client] = true
			p.open[server] = true
			return server
		}
	}
	client.Close()
	return nil
}

// carry copies one direction of a connection until it ends.
func (p *proxy) carry(from, to net.Conn, isResponse bool) {
	piece := make([]byte, 64<<10)
	for {
		n, err := from.Read(piece)
		p.mu.Lock()
		now := p.condition
		p.mu.Unlock()
		time.Sleep(now.delay)
		dropped := isResponse && now.dropsResponses
		if err == nil && !dropped {
			_, err = to.Write(piece[:n])
		}
		if err != nil {
			break
		}
	}
	to.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, to)
}

func (p *proxy) set(c condition) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.condition = c
}

// cut closes the connections that are open, and sets the condition.
func (p *proxy) cut(c condition) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.open {
		conn.Close()
	}
	p.condition = c
}
