package amqp

import (
	"bytes"
	"testing"

	"github.com/Azure/go-amqp"
)

func TestTheBodyIsTheSameAtEachDelivery(t *testing.T) {
	encode := func(m amqp.Message) []byte {
		raw, err := m.MarshalBinary()
		if err != nil {
			t.Fatal(err)
		}
		return raw
	}
	for name, m := range map[string]amqp.Message{
		"value":         {Value: "a"},
		"data sections": {Data: [][]byte{[]byte("a"), []byte("b")}},
		"sequence":      {Sequence: [][]any{{"a"}}},
	} {
		want := encode(m)
		m.Header = &amqp.MessageHeader{DeliveryCount: 2}
		m.DeliveryAnnotations = amqp.Annotations{"x-opt-hop": 1}
		m.Annotations = amqp.Annotations{"x-delivery-count": 2}
		m.Properties = &amqp.MessageProperties{MessageID: "id"}
		m.ApplicationProperties = map[string]any{"attempt": 2}
		m.Footer = amqp.Annotations{"x-opt-signature": "s"}
		raw := encode(m)
		if got := bodyOf(raw); !bytes.Equal(got, want) {
			t.Errorf("%s: got %x, want %x", name, got, want)
		}
		if got := bodyOf(raw[:len(raw)-1]); got != nil {
			t.Errorf("%s: a message that is cut short has the body %x", name, got)
		}
	}
}
