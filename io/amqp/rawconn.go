package amqp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/Azure/go-amqp"
)

// The library hides a message's bytes, and closes the link on one that it cannot
// decode or finds too large, so that one such message would block its queue for ever.
// A rawConn therefore wraps the payload of each transfer frame in a Data section of
// its own. The library decodes only those, and the real parsing is left to the sandbox.
//
// Each section starts with a mark, which says whether the rest is payload.
const (
	markPayload   = 0
	markDiscarded = 1

	frameHeadSize = 8
	// sectionCost is what wrapping adds: the descriptor, the binary's constructor and length, and the mark.
	sectionCost = 9
	// transferMore and transferAborted are the places of those fields in a transfer.
	transferMore, transferAborted = 5, 9
)

var (
	errNotAMQP   = errors.New("what it sends is not AMQP 1.0")
	errBadFrame  = errors.New("it has sent a malformed transfer frame")
	dataSection  = []byte{0x00, 0x53, 0x75, 0xB0}
	transferTags = [][]byte{{0x00, 0x53, 0x14}, {0x00, 0x80, 0, 0, 0, 0, 0, 0, 0, 0x14}, []byte("\x00\xA3\x12amqp:transfer:list")}
)

// A rawConn serves a connection with one link, so the frames of two messages never mix.
type rawConn struct {
	net.Conn
	in         *bufio.Reader
	maxMessage int

	greeted    bool
	frame, out []byte
	unread     []byte // of out
	size       int    // of the message in progress
	discarding bool
}

func newRawConn(conn net.Conn, maxMessage int) *rawConn {
	return &rawConn{Conn: conn, in: bufio.NewReaderSize(conn, 64<<10), maxMessage: maxMessage}
}

func (c *rawConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if err := c.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// next reads one protocol header or frame into c.unread.
func (c *rawConn) next() error {
	head, err := c.in.Peek(frameHeadSize)
	// A TLS listener answers with an alert, which is shorter than a header.
	if !c.greeted && len(head) > 0 && head[0] != 'A' {
		return errNotAMQP
	}
	if err != nil {
		return err
	}
	c.greeted = true
	size, body := int(binary.BigEndian.Uint32(head)), 4*int(head[4])
	if bytes.HasPrefix(head, []byte("AMQP")) {
		size, body = frameHeadSize, frameHeadSize
	}
	if size > maxFrame || body < frameHeadSize || body > size {
		return fmt.Errorf("it has sent a malformed frame, or one of more than %d bytes", maxFrame)
	}
	c.frame = slices.Grow(c.frame[:0], size)[:size]
	if _, err := io.ReadFull(c.in, c.frame); err != nil {
		return err
	}

	c.unread = c.frame
	const typeAMQP = 0
	for _, tag := range transferTags {
		if c.frame[5] == typeAMQP && bytes.HasPrefix(c.frame[body:], tag) {
			return c.wrap(body, body+len(tag))
		}
	}
	return nil
}

// wrap rewrites the transfer in c.frame, whose body and whose list of fields start at the given places.
func (c *rawConn) wrap(body, fields int) error {
	length, last, err := readTransfer(c.frame[fields:])
	if err != nil {
		return err
	}
	payload := c.frame[fields+length:]
	// The library takes no extended header, so that is left out.
	c.out = append(append(c.out[:0], 0, 0, 0, 0, frameHeadSize/4, c.frame[5], c.frame[6], c.frame[7]), c.frame[body:fields+length]...)

	// Wrapping counts for a tiny frame, or enough of those would take any amount of memory.
	if c.size += max(len(payload), sectionCost); !c.discarding {
		mark := byte(markPayload)
		if c.discarding = c.size > c.maxMessage; c.discarding {
			mark, payload = markDiscarded, nil
		}
		c.out = binary.BigEndian.AppendUint32(append(c.out, dataSection...), uint32(1+len(payload)))
		c.out = append(append(c.out, mark), payload...)
	}
	if last {
		c.size, c.discarding = 0, false
	}
	binary.BigEndian.PutUint32(c.out, uint32(len(c.out)))
	c.unread = c.out
	return nil
}

// readTransfer returns the length of the list at the start of p, and whether the frame is its message's last.
func readTransfer(p []byte) (length int, last bool, err error) {
	if length = encodedLength(p); length == 0 {
		return 0, false, errBadFrame
	}
	var fields []byte
	switch p[0] {
	case 0x45:
	case 0xC0:
		fields = p[min(3, length):length]
	case 0xD0:
		fields = p[min(9, length):length]
	default:
		return 0, false, errBadFrame
	}
	more, aborted := false, false
	for i := 0; len(fields) > 0 && i <= transferAborted; i++ {
		n := encodedLength(fields)
		if n == 0 {
			return 0, false, errBadFrame
		}
		isTrue := fields[0] == 0x41 || fields[0] == 0x56 && fields[1] != 0
		more, aborted = more || isTrue && i == transferMore, aborted || isTrue && i == transferAborted
		fields = fields[n:]
	}
	return length, !more || aborted, nil
}

// encodedLength returns the length of the value at the start of p, or 0 if that is not whole.
// A constructor's high four bits give the width of what follows, or of its length.
func encodedLength(p []byte) int {
	at := 0
	for values := 1; values > 0; values-- {
		if at >= len(p) {
			return 0
		}
		width, rest := p[at]>>4, p[at+1:]
		at++
		switch {
		case width == 0:
			values += 2 // a descriptor, and what it describes
		case width >= 0x4 && width <= 0x9:
			at += [...]int{0, 1, 2, 4, 8, 16}[width-0x4]
		case width >= 0xA && width%2 == 0 && len(rest) >= 1:
			at += 1 + int(rest[0])
		case width >= 0xB && width%2 == 1 && len(rest) >= 4:
			at += 4 + int(binary.BigEndian.Uint32(rest))
		default:
			return 0
		}
	}
	if at > len(p) {
		return 0
	}
	return at
}

// unwrap returns the bytes that the broker sent for a message, unless they were too many.
func unwrap(m *amqp.Message) (raw []byte, whole bool) {
	for i, section := range m.Data {
		switch {
		case section[0] == markDiscarded:
			return nil, false
		case i == 0:
			raw = section[1:]
		default:
			raw = append(raw, section[1:]...)
		}
	}
	return raw, true
}
