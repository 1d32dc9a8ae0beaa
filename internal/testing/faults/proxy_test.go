//go:build real

package faults

import (
	"net"
	"sync"
	"testing"
	"time"
)

// A condition is how a proxy treats its connections.
type condition struct {
	down  bool          // It closes each new one.
	deaf  bool          // It swallows the server's answers, so that only a cut can follow.
	delay time.Duration // before each piece, both ways
}

// A proxy is the wire between a worker and one server.
type proxy struct {
	addr string

	mu   sync.Mutex
	now  condition
	open map[net.Conn]bool
}

func newProxy(t *testing.T, to string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{addr: listener.Addr().String(), open: map[net.Conn]bool{}}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server := p.admit(client, to); server != nil {
				running.Go(func() { p.carry(client, server, false) })
				running.Go(func() { p.carry(server, client, true) })
			}
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.cut(condition{down: true})
		running.Wait()
	})
	return p
}

func (p *proxy) admit(client net.Conn, to string) net.Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.now.down {
		if server, err := net.DialTimeout("tcp", to, time.Second); err == nil {
			p.open[client], p.open[server] = true, true
			return server
		}
	}
	client.Close()
	return nil
}

func (p *proxy) carry(from, to net.Conn, answers bool) {
	piece := make([]byte, 64<<10)
	for {
		n, err := from.Read(piece)
		p.mu.Lock()
		now := p.now
		p.mu.Unlock()
		if time.Sleep(now.delay); err == nil && (!now.deaf || !answers) {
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
	p.now = c
}

// cut is set that also closes the connections that are open.
func (p *proxy) cut(c condition) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.open {
		conn.Close()
	}
	p.now = c
}
