package amqp

import (
	"net"
	"sync"
)

// A corkedConn can join writes. The library writes each acceptance by itself, and
// a packet for each is much of what a small message costs the worker and the broker.
type corkedConn struct {
	net.Conn

	mu     sync.Mutex
	corked bool
	held   []byte
}

func (c *corkedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.corked {
		c.held = append(c.held, p...)
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// join sends what is written while f runs as one piece. So f must not wait for the broker's answer.
func (c *corkedConn) join(f func()) error {
	c.mu.Lock()
	c.corked = true
	c.mu.Unlock()
	f()

	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.held
	if c.corked, c.held = false, held[:0]; len(held) == 0 {
		return nil
	}
	// The deadline that the library set for the last of them bounds this.
	_, err := c.Conn.Write(held)
	return err
}
