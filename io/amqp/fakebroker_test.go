package amqp

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/Azure/go-amqp"
)

// The descriptors of the frames and the outcomes that a fakeBroker knows.
const (
	openCode, beginCode, attachCode, flowCode, transferCode = 0x10, 0x11, 0x12, 0x13, 0x14
	dispositionCode, detachCode, errorCode, targetCode      = 0x15, 0x16, 0x1D, 0x29
	acceptedCode, rejectedCode, releasedCode, modifiedCode  = 0x24, 0x25, 0x26, 0x27
	saslMechanismsCode, saslInitCode, saslOutcomeCode       = 0x40, 0x41, 0x44
)

var encodedNull, encodedTrue = []byte{0x40}, []byte{0x41}

func described(code byte, fields ...[]byte) []byte {
	all := slices.Concat(fields...)
	head := binary.BigEndian.AppendUint32([]byte{0x00, 0x53, code, 0xD0}, uint32(4+len(all)))
	return append(binary.BigEndian.AppendUint32(head, uint32(len(fields))), all...)
}

func encodedUint(n int) []byte { return binary.BigEndian.AppendUint32([]byte{0x70}, uint32(n)) }

func encodedSymbol(s string) []byte { return append([]byte{0xA3, byte(len(s))}, s...) }

func encodedString(s string) []byte { return append([]byte{0xA1, byte(len(s))}, s...) }

func encodedError(condition amqp.ErrCond, description string) []byte {
	return described(errorCode, encodedSymbol(string(condition)), encodedString(description))
}

// An answer makes the frame with which a fakeBroker answers the delivery that has the given id.
type answer func(id int) []byte

func settleAs(state []byte) answer {
	return func(id int) []byte {
		return frame(described(dispositionCode, encodedTrue, encodedUint(id), encodedNull, encodedTrue, state))
	}
}

var accepting = settleAs(described(acceptedCode))

func rejecting(condition amqp.ErrCond, description string) answer {
	return settleAs(described(rejectedCode, encodedError(condition, description)))
}

func detaching(condition amqp.ErrCond, description string) answer {
	return func(int) []byte {
		return frame(described(detachCode, encodedUint(0), encodedTrue, encodedError(condition, description)))
	}
}

// A fakeBroker takes any login and one sending link on each connection, and answers as a test tells it to.
type fakeBroker struct {
	// answer is called for each message, with the number of times that its body has come before. It may return nil for no answer.
	answer func(body string, repeats int) answer
	// holdUntil keeps back the answers on a connection until that many messages have come on it.
	holdUntil  int
	noCredit   bool
	maxMessage int
	// isDeaf makes it stop reading after the attach.
	isDeaf bool

	mu     sync.Mutex
	bodies []string
	logins []string
}

// start returns the setting that leads to the broker.
func (b *fakeBroker) start(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			running.Go(func() { b.serve(conn) })
			running.Go(func() {
				<-t.Context().Done()
				conn.Close()
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return "amqp.port=" + strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func (b *fakeBroker) received() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.bodies)
}

func (b *fakeBroker) loggedIn() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.logins)
}

func (b *fakeBroker) serve(conn net.Conn) {
	const plenty = 1 << 20
	var out []byte
	deliveries := 0
	for {
		head := make([]byte, frameHeadSize)
		if _, err := io.ReadFull(conn, head); err != nil {
			return
		}
		if bytes.HasPrefix(head, []byte("AMQP")) {
			if string(head) != greeting {
				head = append(head, saslFrame(string(described(saslMechanismsCode, []byte("\xe0\x12\x02\xa3\x05PLAIN\x09ANONYMOUS"))))...)
			}
			_, _ = conn.Write(head)
			continue
		}
		body := make([]byte, binary.BigEndian.Uint32(head)-frameHeadSize)
		if _, err := io.ReadFull(conn, body); err != nil {
			return
		}

		switch body[2] {
		case saslInitCode:
			b.mu.Lock()
			b.logins = append(b.logins, string(body))
			b.mu.Unlock()
			out = saslFrame(string(described(saslOutcomeCode, []byte{0x50, 0})))
		case openCode:
			out = frame(described(openCode, encodedString("fake"), encodedNull, encodedUint(maxFrame)))
		case beginCode:
			out = frame(described(beginCode, []byte{0x60, 0, 0}, encodedUint(0), encodedUint(plenty), encodedUint(plenty)))
		case attachCode:
			out = b.attach(body, plenty)
		case transferCode:
			out = append(out, b.take(body[encodedLength(body):], deliveries)...)
			deliveries++
			if deliveries < b.holdUntil {
				continue
			}
		}
		_, _ = conn.Write(out)
		out = nil
		if b.isDeaf && body[2] == attachCode {
			return
		}
	}
}

// attach returns the frames that answer an attach, whose list the library writes with 32-bit sizes.
func (b *fakeBroker) attach(request []byte, credit int) []byte {
	fields := request[descriptorSize+9:]
	name, unsettled := fields[:encodedLength(fields)], []byte{0x50, 0}
	maxMessage := binary.BigEndian.AppendUint64([]byte{0x80}, uint64(b.maxMessage))
	attach := frame(described(attachCode, name, encodedUint(0), encodedTrue, unsettled, encodedNull, encodedNull,
		described(targetCode, encodedString("q")), encodedNull, encodedNull, encodedNull, maxMessage))
	if b.noCredit {
		return attach
	}
	zero, window := encodedUint(0), encodedUint(credit)
	return append(attach, frame(described(flowCode, zero, window, zero, window, zero, zero, window))...)
}

// take notes a message, and returns the frame that answers it.
func (b *fakeBroker) take(raw []byte, id int) []byte {
	var m amqp.Message
	_ = m.UnmarshalBinary(raw) // A malformed message shows as an empty body.
	body := string(m.GetData())
	repeats := 0
	b.mu.Lock()
	for _, earlier := range b.bodies {
		if earlier == body {
			repeats++
		}
	}
	b.bodies = append(b.bodies, body)
	b.mu.Unlock()
	if b.answer == nil {
		return accepting(id)
	}
	if chosen := b.answer(body, repeats); chosen != nil {
		return chosen(id)
	}
	return nil
}
