package zeebe

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
)

func TestPayloadIsWhatTheGatewayGets(t *testing.T) {
	accepted := make(chan gateway.Message, 1)
	c := connect(t, standIn(t, gateway.Options{Accepted: func(m gateway.Message) { accepted <- m }}))
	second := order()
	second.Sequence = 1
	for want, r := range map[string]*connector.Record{
		`{"name":"paid","correlationKey":"k1","timeToLive":3600000,"messageId":"orders:3:1842","variables":{"card":"s3cr3t"}}`:   order(),
		`{"name":"paid","correlationKey":"k1","timeToLive":3600000,"messageId":"orders:3:1842:1","variables":{"card":"s3cr3t"}}`: second,
		`{"name":"é\"","correlationKey":"","timeToLive":0,"messageId":"orders:3:1842","variables":{}}`: result(
			"name", `é"`, "correlationKey", "", "timeToLive", abi.Int(abi.KindInt8, 0)),
		`{"name":"n","correlationKey":"k","timeToLive":3600000,"messageId":"e-9","variables":{}}`: result(
			"name", "n", "correlationKey", "k", "messageId", "e-9"),
		`{"name":"n","correlationKey":"k","timeToLive":3600000,"messageId":"orders:3:1842","variables":{}}`: result(
			"name", "n", "correlationKey", "k", "timeToLive", abi.Null(), "variables", abi.Null()),
	} {
		key := r.Value.Field("correlationKey").Text()
		m, err := c.sink.Prepare(r)
		if err != nil || m.Lane != key {
			t.Fatalf("got lane %q, %v; want %q", m.Lane, err, key)
		}
		clear(r.Value.Value) // the host reuses a record's memory
		if err := c.Write(t.Context(), []connector.Message{m}); err != nil || len(accepted) == 0 {
			t.Fatalf("%s was not accepted: %v", want, err)
		}
		for _, v := range []any{m.Payload, <-accepted} {
			if got, err := json.Marshal(v); string(got) != want {
				t.Errorf("%T:\ngot  %s, %v\nwant %s", v, got, err, want)
			}
		}
	}
}

func TestBadMapperResults(t *testing.T) {
	s := mustConfigure(t)
	text := &connector.Record{}
	text.Value.Value = abi.String(private)
	one := abi.Int(abi.KindInt64, 1)
	for want, r := range map[string]*connector.Record{
		"the result is missing":            {},
		"the result has the type string":   text,
		"name is missing":                  result("correlationKey", private),
		"name has the type null":           result("name", abi.Null(), "correlationKey", private),
		"correlationKey has the type int6": result("name", private, "correlationKey", one),
		"timeToLive has the type string":   result("name", "n", "correlationKey", "k", "timeToLive", private),
		"variables has the type array":     result("name", "n", "correlationKey", "k", "variables", abi.Array(one)),
		"messageId has the type int64":     result("name", "n", "correlationKey", "k", "messageId", one),
		"messageId is empty":               result("name", "n", "correlationKey", "k", "messageId", ""),
		"a name that is not a string":      result("name", "n", "correlationKey", "k", "variables", abi.Map(one, abi.String(private))),
		maxMessageSize:                     result("name", "n", "correlationKey", strings.Repeat(private, 1<<20)),
	} {
		_, err := s.Prepare(r)
		expect(t, err, "fatal", want) // unmarked: the host takes any error of Prepare as the record's
	}
}

func TestSizeLimitIsTheGateways(t *testing.T) {
	m, err := mustConfigure(t).Prepare(order())
	if err != nil {
		t.Fatal(err)
	}
	expect(t, connect(t, standIn(t, gateway.Options{MaxMessageSize: m.Size}), props{maxMessageSize: strconv.Itoa(m.Size)}).write(), "ok", "")
	for _, limit := range []int{m.Size - 1, m.Size / 3} {
		expect(t, connect(t, standIn(t, gateway.Options{MaxMessageSize: limit})).write(), "record", "too large")
	}
	if _, err := mustConfigure(t, props{maxMessageSize: strconv.Itoa(m.Size - 1)}).Prepare(order()); err == nil {
		t.Error("a message one byte over the limit was prepared")
	}
}

func BenchmarkPrepare(b *testing.B) {
	var fields []abi.Value
	for i := range 12 {
		fields = append(fields, abi.String("field"+strconv.Itoa(i)), abi.String(strings.Repeat("x", 20)))
	}
	s, r := mustConfigure(b), result("name", "paid", "correlationKey", "order-1", "variables", abi.Map(fields...))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := s.Prepare(r); err != nil {
			b.Fatal(err)
		}
	}
}
