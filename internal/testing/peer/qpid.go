package peer

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A Client is Apache Qpid's AMQP 1.0 client, in one process that serves every broker. It is safe for concurrent use.
type Client struct {
	mu      sync.Mutex
	in      io.Writer
	answers *bufio.Reader
}

// A Message lists its parts as PLACE=TYPE:TEXT, such as "id=string:a", "app.size=int:3" or "data=binary:xyz".
// testdata/peers/qpid/Client.java has the places and the types.
type Message []string

// A Node is a queue or a topic.
type Node struct {
	Broker, VirtualHost, Address string
}

// Qpid starts a client, which lasts as long as the test.
func Qpid(t testing.TB) *Client {
	t.Helper()
	cmd := Java(t, "qpid", "Client.java", AMQPUser, AMQPPassword)
	log := new(strings.Builder)
	cmd.Stderr = log
	in, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // The test's context has ended, which kills it.
		if t.Failed() && log.Len() > 0 {
			t.Logf("Qpid's log:\n%s", log)
		}
	})
	return &Client{in: in, answers: bufio.NewReader(out)}
}

// Send sends count durable copies of each message, with "{n}" in them replaced by the copy's number, and waits until the
// broker has accepted all. It returns the last one's bytes from its properties on.
func (c *Client) Send(t testing.TB, to Node, count int, messages ...Message) []byte {
	t.Helper()
	words := []string{strconv.Itoa(count)}
	for _, m := range messages {
		words = append(words, m...)
		words = append(words, "end")
	}
	return c.ask(t, "send", to, words)
}

// Take waits for the next message, accepts it, and returns its bytes.
func (c *Client) Take(t testing.TB, from Node) []byte {
	t.Helper()
	return c.ask(t, "take", from, nil)
}

func (c *Client) ask(t testing.TB, verb string, n Node, words []string) []byte {
	t.Helper()
	words = append([]string{verb, n.Broker, n.VirtualHost, n.Address}, words...)
	for i := range words {
		words[i] = url.QueryEscape(words[i])
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := fmt.Fprintln(c.in, strings.Join(words, " "))
	check(t, err)
	answer, err := c.answers.ReadString('\n') // The driver bounds each of its waits.
	check(t, err)
	encoded, ok := strings.CutPrefix(answer, "ok ")
	if !ok {
		t.Fatalf("peer: Qpid: %s %s: %s", verb, n.Address, answer)
	}
	raw, err := base64.StdEncoding.DecodeString(encoded)
	check(t, err)
	return raw
}
