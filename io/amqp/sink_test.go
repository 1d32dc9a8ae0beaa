package amqp

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
)

func configureSink(given ...string) (*sink, string) {
	var s connector.Sink
	problems := parseConfig(SinkConnector(), append([]string{targetSetting + "=q"}, given...), func(c connector.Config) (err error) {
		s, err = newSink(c)
		return err
	})
	return s.(*sink), problems
}

func TestSinkProblems(t *testing.T) {
	token := []string{"amqp.oauth.token.endpoint=http://127.0.0.1:1", "amqp.oauth.client.id=id", "amqp.oauth.client.secret=s3cr3t"}
	for want, given := range map[string][]string{
		"error amqp.target: is required":             {"amqp.target="},
		"error amqp.key.property: must be SUBJECT":   {"amqp.key.property=app."},
		"error amqp.content.type: must be ASCII":     {"amqp.content.type=é"},
		"error amqp.host: must be a host name alone": {"amqp.host=amqp://broker"},
		"error amqp.oauth.token.endpoint: needs":     token[1:],
		"error amqp.auth.password: cannot be used":   append([]string{"amqp.auth.password=s3cr3t"}, token...),
		"warning amqp.producer.durable: is false":    {"amqp.producer.durable=false"},
		"warning amqp.target: is a topic":            {"amqp.target.capabilities=topic"},
		"":                                           token,
	} {
		_, got := configureSink(given...)
		if !strings.HasPrefix(got, want) || strings.Count(got, "\n") != min(len(want), 1) || strings.Contains(got, "s3cr3t") {
			t.Errorf("%v: got %q, want %q", given, got, want)
		}
	}
}

// record makes the record at offset 7 of partition 2 of the topic t. A header is name=value, or a name alone for null.
func record(key, value []byte, headers ...string) *connector.Record {
	r := &connector.Record{Origin: connector.Position{Topic: "t", Partition: 2, Offset: 7}, Wire: connector.Wire{Key: key, Value: value}}
	r.Timestamp = abi.None
	for _, h := range headers {
		name, text, hasValue := strings.Cut(h, "=")
		header := connector.WireHeader{Name: name}
		if hasValue {
			header.Value = []byte(text)
		}
		r.Wire.Headers = append(r.Wire.Headers, header)
	}
	return r
}

func TestMessages(t *testing.T) {
	k, v, binary := []byte("k"), []byte("v"), []byte{0xff}
	later := record(nil, v)
	later.Timestamp, later.Sequence, later.Origin.Incarnation = 5, 1, "new"
	const id = `"message-id":"t:2:7",`
	for _, c := range []struct {
		setting string
		record  *connector.Record
		want    string // the JSON between the field durable and the last brace
	}{
		{"", record(k, v), id + `"subject":"k","data":"v"`},
		{"", later, `"message-id":"t@new:2:7:1","creation-time":5,"data":"v"`},
		{"", record(binary, binary), id + `"subject":"binary : /w==","data_base64":"/w=="`},
		{"", record(nil, []byte{}), id + `"data":""`},
		{"", record(nil, nil), id + `"value":null`},
		{"amqp.body.format=TEXT", record(nil, []byte{}), id + `"value":""`},
		{"amqp.body.format=BASE64", record(nil, []byte("dg==")), id + `"data":"v"`},
		{"amqp.key.property=null", record(k, v), id + `"data":"v"`},
		{"amqp.key.property=GROUP_ID", record(k, v), id + `"group-id":"k","data":"v"`},
		{"amqp.key.property=CORRELATION_ID", record(k, v), id + `"correlation-id":"k","data":"v"`},
		{"amqp.key.property=MESSAGE_ID", record(k, v), `"message-id":"k","data":"v"`},
		{"amqp.key.property=MESSAGE_ID", record(nil, v), id + `"data":"v"`},
		{"amqp.key.property=app.Key", record(k, v), id + `"application-properties":{"Key":"k"},"data":"v"`},
		{"", record(k, v, "msg.message-id=k"), `"message-id":"k","data":"v"`},
		{"", record(k, v, "msg.message-id=k", "msg.subject=k"), `"message-id":"k","subject":"k","data":"v"`},
		{"", record(k, v, "msg.subject=s", "msg.message-id"), id + `"subject":"s","data":"v"`},
		{"amqp.content.type=a/b", record(nil, v), id + `"content-type":"a/b","data":"v"`},
		{"amqp.content.type=a/b", record(nil, v, "msg.content-type=c/d"), id + `"content-type":"c/d","data":"v"`},
		{"", record(nil, v, "a=1", "app.a=2", "b", "c=\xff", "msg.x=3"), id + `"application-properties":{"a":"2","b":null,"c":"/w==","msg.x":"3"},"data":"v"`},
		{"", record(nil, v, "msg.durable=false", "msg.to=x", "msg.user-id=x", "msg.delivery-count=3", "msg.first-acquirer=true", "annotation.x-cc=x"), id + `"data":"v"`},
		{
			"amqp.header.format=BASE64", record(nil, v, "msg.priority=OQ==", "app.a=dg==", "app.e=", "b=dg=="),
			`"priority":9,` + id + `"application-properties":{"a":"v","b":"dg==","e":""},"data":"v"`,
		},
		{
			"", record(nil, v, "msg.priority=0x10", "msg.ttl=60", "msg.reply-to=r", "msg.correlation-id=c", "msg.content-encoding=gzip",
				"msg.absolute-expiry-time=9", "msg.creation-time=-8", "msg.group-id=g", "msg.group-sequence=0", "msg.reply-to-group-id=h"),
			`"priority":16,"ttl":60,` + id + `"reply-to":"r","correlation-id":"c","content-encoding":"gzip","absolute-expiry-time":9,"creation-time":-8,` +
				`"group-id":"g","group-sequence":0,"reply-to-group-id":"h","data":"v"`,
		},
	} {
		s, _ := configureSink(c.setting)
		m, err := s.Prepare(c.record)
		if err != nil {
			t.Fatalf("%s: %v", c.want, err)
		}
		if got, _ := json.Marshal(m.Payload); string(got) != `{"durable":true,`+c.want+"}" {
			t.Errorf("%s: got %s, want %s", c.setting, got, c.want)
		}
		if _, err := m.Payload.(*outgoing).message.MarshalBinary(); err != nil {
			t.Errorf("%s cannot be sent: %v", c.want, err)
		}
	}
}

func TestRecordsThatMakeNoMessage(t *testing.T) {
	for want, c := range map[string]struct{ setting, value, header string }{
		"the value is not UTF-8":              {"amqp.body.format=TEXT", "s3cr3t\xff", "a"},
		"the value is not Base64":             {"amqp.body.format=BASE64", "s3cr3t!", "a"},
		"app. is not Base64":                  {"amqp.header.format=BASE64", "", "app.s3cr3t=s3cr3t!"},
		"a name that is not UTF-8":            {"", "", "s3cr3t\xff"},
		"must be BASE64 for what the AMQP":    {"", "", "msg.durable=dHJ1ZQ=="},
		"msg.priority is not a number from 0": {"", "", "msg.priority=256"},
		"msg.ttl is not a number from 0":      {"", "", "msg.ttl=-1"},
		"msg.creation-time is not a number":   {"", "", "msg.creation-time=s3cr3t"},
		"msg.subject is not UTF-8":            {"", "", "msg.subject=s3cr3t\xff"},
		"msg.content-type is not ASCII":       {"", "", "msg.content-type=s3cr3té"},
	} {
		s, _ := configureSink(c.setting)
		_, err := s.Prepare(record(nil, []byte(c.value), c.header))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAMessageSharesNoMemoryWithItsRecord(t *testing.T) {
	s, _ := configureSink("amqp.key.property=CORRELATION_ID")
	r := record([]byte{0xff}, []byte("value"), "a=\xff")
	m, _ := s.Prepare(r)
	before, _ := json.Marshal(m.Payload)
	clear(r.Wire.Key)
	clear(r.Wire.Value)
	clear(r.Wire.Headers[0].Value)
	if after, _ := json.Marshal(m.Payload); !slices.Equal(before, after) {
		t.Errorf("%s became %s", before, after)
	}
}
