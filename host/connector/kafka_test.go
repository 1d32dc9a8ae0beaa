package connector

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAKafkaMessageSharesOnlyTheMemoryThatWasRead(t *testing.T) {
	for _, touched := range []bool{false, true} {
		key, value, header := []byte("k"), []byte("v"), []byte("h")
		r := Record{Wire: Wire{Key: key, Value: value, Headers: []WireHeader{{Value: header}}}, ReadKey: key, ReadValue: value}
		if touched {
			r.ReadValue = []byte("v")
		}
		payload := r.KafkaMessage("", "out", 0).Payload.(*kgo.Record)
		value[0], header[0] = 'x', 'x'
		if shared := string(payload.Value) == "x"; shared == touched || string(payload.Key) != "k" || string(payload.Headers[0].Value) != "h" {
			t.Errorf("touched is %v, and the payload is %+v", touched, payload)
		}
	}
}
