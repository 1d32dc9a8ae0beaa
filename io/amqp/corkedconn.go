package amqp

import (
	"net"
	"sync"
)

// A corkedConn can combine several writes into one. The library writes each acceptance separately, and one packet for
// each would be much of the cost of a small message, for both the worker and the broker.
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

// join buffers everything that is written while f runs, and then sends it in one write. So f must not wait for a
// response from the broker.
func (c *corkedConn) join(f func()) error {
	c.mu.Lock()
	c.corked = true
	c.mu.Unlock()
	f()

	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.held
	c.corked = false
	c.held = held[:0]
	if len(held) == 0 {
		return nil
	}
	// The deadline that the library set for its last write also limits this one.
	_, err := c.Conn.Write(held)
	return err
}
