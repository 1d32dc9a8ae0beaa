package amqp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/Azure/go-amqp"
)

// A wire is a connection that only has something to read.
type wire struct {
	net.Conn
	io.Reader
}

func (w wire) Read(p []byte) (int, error) { return w.Reader.Read(p) }

const greeting = "AMQP\x00\x01\x00\x00"

func frame(body ...[]byte) []byte {
	all := slices.Concat(body...)
	return append(append(binary.BigEndian.AppendUint32(nil, uint32(frameHeadSize+len(all))), 2, 0, 0, 0), all...)
}

// performative is a transfer's: handle, delivery id, tag, format, settled, more, three nulls and aborted.
func performative(more, aborted bool) []byte {
	boolean := map[bool]byte{true: 0x41, false: 0x42}
	return []byte{0x00, 0x53, 0x14, 0xC0, 14, 10, 0x43, 0x52, 7, 0xA0, 1, 't', 0x43, 0x42, boolean[more], 0x40, 0x40, 0x40, boolean[aborted]}
}

// messages runs frames through a rawConn a byte at a time, and decodes each message as the library would.
func messages(t *testing.T, limit int, frames ...[]byte) (all []string) {
	t.Helper()
	in := iotest.OneByteReader(bytes.NewReader(slices.Concat(append([][]byte{[]byte(greeting)}, frames...)...)))
	out, err := io.ReadAll(newRawConn(wire{Reader: in}, limit))
	if err != nil {
		t.Fatal(err)
	}
	var payload []byte
	for out = out[len(greeting):]; len(out) > 0; out = out[binary.BigEndian.Uint32(out):] {
		body := out[frameHeadSize:binary.BigEndian.Uint32(out)]
		fields := len(performative(false, false))
		payload = append(payload, body[fields:]...)
		switch {
		case body[fields-1] == 0x41:
			payload = nil
		case bytes.HasPrefix(body, performative(false, false)):
			var m amqp.Message
			if err := m.UnmarshalBinary(payload); err != nil {
				t.Fatal(err)
			}
			raw, whole := unwrap(&m)
			if !whole {
				raw = []byte("too large")
			}
			all, payload = append(all, string(raw)), nil
		}
	}
	return all
}

func TestTheLibraryGetsEachMessagesOwnBytes(t *testing.T) {
	const decimal = "\x00\x53\x77\x74\x32\x80\x00\x01" // which the library cannot decode
	last, more, aborted := performative(false, false), performative(true, false), performative(true, true)
	chunk := bytes.Repeat([]byte("x"), 60)
	got := messages(t, 100,
		frame(last, []byte(decimal)),
		frame(last),
		frame(more, []byte("in three")), frame(more), frame(last, []byte(" frames")),
		frame(more, chunk), frame(more, chunk), frame(more, chunk), frame(last, chunk),
		frame(more, chunk), frame(aborted),
		frame(last, chunk))
	if want := []string{decimal, "", "in three frames", "too large", string(chunk)}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := messages(t, 100, append(slices.Repeat([][]byte{frame(more)}, 1000), frame(last))...); !slices.Equal(got, []string{"too large"}) {
		t.Errorf("a message of endless empty frames gives %q", got)
	}
}

func TestOtherFramesPassUntouched(t *testing.T) {
	sasl := frame([]byte{0x00, 0x53, 0x14, 0x45})
	sasl[5] = 1
	in := slices.Concat([]byte("AMQP\x03\x01\x00\x00"), sasl, []byte(greeting), frame(), frame([]byte{0x00, 0x53, 0x13, 0x45}))
	if out, err := io.ReadAll(newRawConn(wire{Reader: bytes.NewReader(in)}, 100)); err != nil || !bytes.Equal(out, in) {
		t.Errorf("got %x, %v", out, err)
	}
}

func TestWhatIsNoFrameIsRefusedAtOnce(t *testing.T) {
	for name, in := range map[string]string{
		"HTTP": "HTTP/1.1 400", "a TLS alert": "\x15\x03\x03\x00\x02\x02\x50", "a huge frame": greeting + "\x7f\xff\xff\xff\x02\x00\x00\x00",
		"a body outside the frame": greeting + "\x00\x00\x00\x08\x09\x00\x00\x00", "a list cut short": greeting + string(frame([]byte{0x00, 0x53, 0x14, 0xC0, 99})),
	} {
		if _, err := io.ReadAll(newRawConn(wire{Reader: bytes.NewReader([]byte(in))}, 100)); err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzRawConn(f *testing.F) {
	f.Add(frame(performative(true, false), []byte("payload")))
	f.Add(frame([]byte{0x00, 0x53, 0x14, 0xD0, 0, 0, 0, 8, 0, 0, 0, 1, 0x00, 0x53, 0x24, 0x45}))
	f.Fuzz(func(t *testing.T, in []byte) {
		out, _ := io.ReadAll(newRawConn(wire{Reader: bytes.NewReader(append([]byte(greeting), in...))}, 100))
		if len(out) > len(greeting)+2*len(in) {
			t.Errorf("%d bytes became %d", len(in), len(out))
		}
	})
}
