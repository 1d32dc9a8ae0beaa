//go:build real

package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// maxTapped is how much a tap remembers.
const maxTapped = 1 << 20

// A tap is a proxy between workers and a broker. It notes what passes, and can cut a worker off just as it settles a message.
type tap struct {
	t    *testing.T
	addr string
	// Once armed, it swallows a connection's next disposition and all that follows, and sets cut.
	armed, cut    atomic.Bool
	open, settled atomic.Int64
	// deadLetters counts the dispositions on which Azure Service Bus would dead-letter a message.
	deadLetters atomic.Int64

	mu   sync.Mutex
	seen []byte // the start of what the broker has sent on the latest connection
}

func newTap(t *testing.T, broker string) *tap {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &tap{t: t, addr: listener.Addr().String()}
	var running sync.WaitGroup
	running.Go(func() {
		for worker, err := listener.Accept(); err == nil; worker, err = listener.Accept() {
			p.open.Add(1)
			running.Go(func() { p.serve(worker, broker) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait() // The test's workers are dead by now.
	})
	return p
}

func (p *tap) serve(worker net.Conn, addr string) {
	defer p.open.Add(-1)
	defer worker.Close()
	broker, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer broker.Close()
	p.mu.Lock()
	p.seen = nil
	p.mu.Unlock()

	var forwarder sync.WaitGroup
	forwarder.Go(func() {
		p.forward(broker, bufio.NewReader(worker))
		_ = broker.(*net.TCPConn).CloseWrite() // The broker reads all that came before, and then hangs up.
	})
	_, _ = io.Copy(worker, io.TeeReader(broker, p))
	worker.Close()
	forwarder.Wait()
}

// forward passes on a worker's protocol headers and frames, until either side is gone.
func (p *tap) forward(broker io.Writer, worker *bufio.Reader) {
	const headSize, disposition = 8, "\x00\x53\x15"
	for {
		head, err := worker.Peek(headSize)
		if err != nil {
			return
		}
		size := binary.BigEndian.Uint32(head)
		if bytes.HasPrefix(head, []byte("AMQP")) {
			size = headSize
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(worker, frame); err != nil {
			return
		}
		settles := bytes.HasPrefix(frame[headSize:], []byte(disposition))
		if settles && p.armed.Swap(false) {
			p.cut.Store(true)
			broker = io.Discard
		}
		if _, err := broker.Write(frame); err != nil {
			return
		}
		if settles && bytes.Contains(frame, []byte("com.microsoft:dead-letter")) {
			p.deadLetters.Add(1)
		}
		if settles {
			p.settled.Add(1)
		}
	}
}

func (p *tap) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen = append(p.seen, b[:min(len(b), maxTapped-len(p.seen))]...)
	return len(b), nil
}

func (p *tap) received() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.seen)
}

func (p *tap) dispositions() int { return int(p.settled.Load()) }

func (p *tap) awaitClosed() {
	p.t.Helper()
	kafkatest.Eventually(p.t, "the broker has hung up", func() bool { return p.open.Load() == 0 })
}
