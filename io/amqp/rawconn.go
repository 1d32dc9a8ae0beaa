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

// go-amqp does not expose a message's raw bytes. It also closes the link when a message is malformed or too large, so
// one such message would block its queue permanently. A rawConn therefore wraps the payload of each transfer frame in
// its own Data section. The library decodes only those sections, and the sandbox parses the message.
//
// Each section starts with a marker byte, which says whether the payload follows or was discarded.
const (
	markPayload   = 0
	markDiscarded = 1

	frameHeadSize = 8
	// sectionCost is the number of bytes that wrapping adds: the descriptor, the binary's constructor and length, and
	// the marker.
	sectionCost = 9
	// transferMore and transferAborted are the indexes of those fields in a transfer frame's list.
	transferMore, transferAborted = 5, 9
)

var (
	errNotAMQP   = errors.New("its response is not AMQP 1.0")
	errBadFrame  = errors.New("it has sent a malformed transfer frame")
	dataSection  = []byte{0x00, 0x53, 0x75, 0xB0}
	transferTags = [][]byte{{0x00, 0x53, 0x14}, {0x00, 0x80, 0, 0, 0, 0, 0, 0, 0, 0x14}, []byte("\x00\xA3\x12amqp:transfer:list")}
)

// A rawConn serves a connection with one link, so the frames of two messages never mix.
type rawConn struct {
	net.Conn
	in         *bufio.Reader
	maxMessage int

	started    bool // the broker has sent its first header
	frame, out []byte
	unread     []byte // the part of frame or out that Read has not yet returned
	size       int    // the size so far of the message that is being received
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
	if !c.started && len(head) > 0 && head[0] != 'A' {
		return errNotAMQP
	}
	if err != nil {
		return err
	}
	c.started = true
	size := int(binary.BigEndian.Uint32(head))
	body := 4 * int(head[4]) // the offset of the frame's body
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

// wrap rewrites the transfer frame in c.frame into c.out. The arguments are the offsets of its body and of its list of
// fields.
func (c *rawConn) wrap(body, fields int) error {
	length, last, err := readTransfer(c.frame[fields:])
	if err != nil {
		return err
	}
	payload := c.frame[fields+length:]
	// The library does not accept an extended header, so it is left out. The frame's size is filled in below.
	c.out = append(c.out[:0], 0, 0, 0, 0, frameHeadSize/4, c.frame[5], c.frame[6], c.frame[7])
	c.out = append(c.out, c.frame[body:fields+length]...)
	// A tiny frame counts as the size of its wrapping. Otherwise many tiny frames could use unlimited memory.
	c.size += max(len(payload), sectionCost)
	if !c.discarding {
		mark := byte(markPayload)
		if c.size > c.maxMessage {
			c.discarding = true
			mark = markDiscarded
			payload = nil
		}
		c.out = binary.BigEndian.AppendUint32(append(c.out, dataSection...), uint32(1+len(payload)))
		c.out = append(append(c.out, mark), payload...)
	}
	if last {
		c.size = 0
		c.discarding = false
	}
	binary.BigEndian.PutUint32(c.out, uint32(len(c.out)))
	c.unread = c.out
	return nil
}

// readTransfer returns the length of the list at the start of p, and whether the frame is its message's last.
func readTransfer(p []byte) (length int, last bool, err error) {
	length = encodedLength(p)
	if length == 0 {
		return 0, false, errBadFrame
	}
	var fields []byte
	switch p[0] {
	case 0x45: // list0
	case 0xC0: // list8
		fields = p[min(3, length):length]
	case 0xD0: // list32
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
		switch i {
		case transferMore:
			more = isTrue
		case transferAborted:
			aborted = isTrue
		}
		fields = fields[n:]
	}
	return length, !more || aborted, nil
}

// encodedLength returns the length of the value at the start of p, or 0 if the value is incomplete.
// A constructor's high four bits give the width of what follows, or of its length.
func encodedLength(p []byte) int {
	at := 0
	for values := 1; values > 0; values-- {
		if at >= len(p) {
			return 0
		}
		width := p[at] >> 4
		rest := p[at+1:]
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

// unwrap returns the bytes that the broker sent for a message. If the message was too large and was discarded, whole is
// false.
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
