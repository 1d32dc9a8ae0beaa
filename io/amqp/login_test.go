package amqp

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

func saslFrame(body string) []byte {
	f := frame([]byte(body))
	f[5] = 1
	return f
}

// refuseLogin stands in for a broker that offers PLAIN and XOAUTH2. It returns the sasl-init frame, which it refuses.
func refuseLogin(listener net.Listener) []byte {
	conn, err := listener.Accept()
	if err != nil {
		return nil
	}
	defer conn.Close()
	head := make([]byte, frameHeadSize)
	_, _ = io.ReadFull(conn, head)
	_, _ = conn.Write(head)
	_, _ = conn.Write(saslFrame("\x00\x53\x40\xc0\x13\x01\xe0\x10\x02\xa3\x05PLAIN\x07XOAUTH2"))
	if _, err := io.ReadFull(conn, head); err != nil {
		return nil
	}
	init := make([]byte, binary.BigEndian.Uint32(head)-frameHeadSize)
	_, _ = io.ReadFull(conn, init)
	_, _ = conn.Write(saslFrame("\x00\x53\x44\xc0\x03\x01\x50\x01"))
	_, _ = io.Copy(io.Discard, conn)
	return init
}

func TestATokenIsSentByTheChosenMechanism(t *testing.T) {
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"t0ken","token_type":"Bearer","expires_in":60}`)
	}))
	defer tokens.Close()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()

	for mechanism, want := range map[string]string{"PLAIN": "\x00me\x00t0ken", "XOAUTH2": "user=me\x01auth=Bearer t0ken\x01\x01"} {
		s, _ := configure(OAuth2Connector(), "amqp.port="+strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), "amqp.oauth.sasl.mechanism="+mechanism,
			"amqp.oauth.username=me", "amqp.oauth.token.endpoint="+tokens.URL, "amqp.oauth.client.id=id", "amqp.oauth.client.secret=s3cr3t")
		sent := make(chan []byte, 1)
		go func() { sent <- refuseLogin(listener) }()
		_, err := s.openLink(t.Context(), connector.Task{}, 0)
		if err == nil || failure.IsTemporary(err) || !strings.Contains(err.Error(), "the login is refused") {
			t.Fatalf("%s: got %v", mechanism, err)
		}
		if init := <-sent; !bytes.Contains(init, []byte(mechanism)) || !bytes.Contains(init, []byte(want)) {
			t.Errorf("%s: the broker got %q", mechanism, init)
		}
	}
}
