package amqp

import (
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/ferrule-connect/ferrule/host/connector"
)

func encode(t testing.TB, deliveries uint32, annotations amqp.Annotations, body string) []byte {
	t.Helper()
	m := amqp.Message{Header: &amqp.MessageHeader{DeliveryCount: deliveries}, Annotations: annotations, Value: body}
	raw, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func TestAChecksumLeavesOutWhatBrokersChange(t *testing.T) {
	first := checksum(encode(t, 0, nil, "a"))
	if first != checksum(encode(t, 3, amqp.Annotations{"x-acquired-count": 3}, "a")) || first == checksum(encode(t, 0, nil, "b")) {
		t.Error("the checksum does not follow the bare message")
	}
}

func TestOnlyAStreamsMessageHasAPosition(t *testing.T) {
	m := &amqp.Message{DeliveryTag: []byte{0, 0, 1, 2}}
	if got := positionOf(m, encode(t, 0, amqp.Annotations{"x-exchange": "", streamAnnotation: int64(258)}, "a")); got == nil || got.offset != 258 {
		t.Errorf("got %v", got)
	}
	for _, annotations := range []amqp.Annotations{nil, {"x-exchange": ""}, {streamAnnotation: int64(7)}} {
		if got := positionOf(m, encode(t, 0, annotations, "a")); got != nil {
			t.Errorf("%v gives %v", annotations, got)
		}
	}
}

func TestWhereAStreamIsResumed(t *testing.T) {
	s, _ := configure(Connector(), "amqp.stream.start.offset=3")
	for stored, want := range map[string]uint64{"": 3, "offset=7": 8, "offset=7 checksum=0123abcd": 7} {
		r, err := s.Open(connector.Task{}, map[string]string{"stream q": stored})
		if err != nil || r.(*reader).startOffset() != want {
			t.Errorf("%q does not resume at %d: %v", stored, want, err)
		}
	}
	if _, err := s.Open(connector.Task{}, map[string]string{"stream q": "7"}); err == nil {
		t.Error("an offset of another form is taken")
	}
}

func FuzzAnnotation(f *testing.F) {
	f.Add(encode(f, 1, amqp.Annotations{streamAnnotation: int64(258)}, "a"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if value := annotation(raw, streamAnnotation); value != nil && encodedLength(value) != len(value) {
			t.Errorf("%x is not one value", value)
		}
	})
}

func TestRabbitMQ3IsAskedForNothingThatItsQueuesRefuse(t *testing.T) {
	for _, row := range []struct {
		version, setting  string
		filtered, durable bool
	}{
		{"4.2.5", "amqp.port=5672", true, true},
		{"3.13.7", "amqp.port=5672", false, false},
		{"3.13.7", "amqp.consumer.durable=true", false, true},
	} {
		s, _ := configure(Connector(), row.setting)
		options := s.receiverOptions(&connection{properties: map[string]any{"product": "RabbitMQ", "version": row.version}}, 0, 0)
		filtered, durable := len(options.Filters) > 0, options.SourceDurability != amqp.DurabilityNone
		if filtered != row.filtered || durable != row.durable {
			t.Errorf("%+v: got %v, %v", row, filtered, durable)
		}
	}
}

func TestAStreamOfRabbitMQ3IsRefusedUnlessLossIsAccepted(t *testing.T) {
	section := append([]byte{markPayload}, encode(t, 0, amqp.Annotations{streamAnnotation: int64(1)}, "a")...)
	for qos, refused := range map[string]bool{atLeastOnce: true, atMostOnce: false} {
		s, _ := configure(Connector(), "amqp.consumer.qos="+qos)
		r := &reader{source: s, link: &link{isRabbit: true, isRabbit3: true}}
		inputs := r.inputs([]*amqp.Message{{DeliveryTag: []byte{1}, Data: [][]byte{section}}})
		if err := r.checkRabbit3Stream(inputs); (err != nil) != refused || inputs[0].Offset != "" {
			t.Errorf("%s: got %v, and the offset %q", qos, err, inputs[0].Offset)
		}
	}
}
