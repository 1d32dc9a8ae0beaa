package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/testing/connectortest"
)

var origin = abi.Origin{Topic: "read", Partition: 3, Offset: 9}

func configure(t *testing.T, config ...string) (guest.Sink, error) {
	t.Helper()
	return newSink(connectortest.Settings(t, provider.Settings, config...))
}

func encode(t *testing.T, r abi.Record, config ...string) (abi.Request, error) {
	t.Helper()
	sink, err := configure(t, config...)
	if err != nil {
		return abi.Request{}, err
	}
	return connectortest.Encode(sink, r, origin)
}

func document(text string) abi.Data { return abi.Data{Value: connectortest.JSON(text)} }

func text(s string) abi.Data { return abi.Data{Value: abi.String(s)} }

func decimal(scale int32, unscaled ...byte) abi.Value {
	var b abi.Builder
	b.Decimal(unscaled, scale)
	return abi.Value(b)
}

func TestMethodsAndBodies(t *testing.T) {
	price := decimal(2, 0x04, 0xd2)
	priceSchema := abi.SchemaOf(price, true)
	schema := &abi.Schema{Type: abi.KindStruct, Fields: []abi.Field{
		{Name: "one", Schema: priceSchema},
		{Name: "list", Schema: &abi.Schema{Type: abi.KindArray, Values: priceSchema}},
		{Name: "map", Schema: &abi.Schema{Type: abi.KindMap, Keys: &abi.Schema{Type: abi.KindString}, Values: priceSchema}},
	}}
	prices := connectortest.Struct(schema, price, abi.Array(price, abi.Null()), abi.Map(abi.String("a"), price))
	for name, c := range map[string]struct {
		value        abi.Data
		config, want string
	}{
		"a string":                {text("{ \"a\": 1 }\n"), "", "POST { \"a\": 1 }\n []"},
		"bytes":                   {abi.Data{Value: abi.Bytes([]byte{0xff})}, "", "POST \xff []"},
		"a map":                   {document(`{"a": [1, 0.12345678901234567890123]}`), "http.method=patch", `PATCH {"a":[1,0.12345678901234567890123]} []`},
		"decimals in Base64":      {prices, "", `POST {"one":"BNI=","list":["BNI=",null],"map":{"a":"BNI="}} []`},
		"decimals as numbers":     {prices, "decimal.format=numeric", `POST {"one":12.34,"list":[12.34,null],"map":{"a":12.34}} []`},
		"a decimal alone":         {abi.Data{Value: price, Schema: priceSchema}, "", `POST 12.34 []`},
		"another scale":           {connectortest.Struct(schema, price, abi.Array(decimal(1, 5)), abi.Map()), "", "!set decimal.format=NUMERIC"},
		"no body":                 {text("a"), "http.send.value=false http.method=GET", "GET  []"},
		"lines of JSON":           {document(`{}`), "batching.enabled=true", "POST {} [{content-type application/x-ndjson}]"},
		"lines of text":           {text("a"), "batching.enabled=true", "POST a []"},
		"an array of JSON":        {document(`{}`), "batching.enabled=true batch.prefix=[ batch.separator=,", "POST {} []"},
		"a tombstone":             {abi.Data{}, "", "!set behavior.on.null.values=ignore"},
		"a tombstone to skip":     {abi.Data{}, "behavior.on.null.values=ignore", "!" + guest.ErrDrop.Error()},
		"a tombstone to send":     {abi.Data{}, "behavior.on.null.values=delete http.url=http://h/${offset}", "DELETE  []"},
		"a tombstone of nothing":  {abi.Data{}, "behavior.on.null.values=delete", "!nothing in a request says what to delete"},
		"a tombstone with no key": {abi.Data{}, "behavior.on.null.values=delete http.url=http://h?id=${key?}", "!one of the whole collection"},
		"a tombstone's method":    {abi.Data{}, "behavior.on.null.values=delete http.url=http://h/${offset} http.tombstone.method=PURGE", "PURGE  []"},
		"a method that is none":   {text("a"), "http.method=P/T", "!http.method: must be a method"},
		"a forbidden method":      {text("a"), "http.tombstone.method=trace", "!http.tombstone.method: must be a method"},
	} {
		request, err := encode(t, abi.Record{Value: c.value}, strings.Fields(c.config)...)
		got := fmt.Sprintf("%s %s %v", request.Method, connectortest.Body(t, request), request.Headers)
		connectortest.Expect(t, name, got, err, c.want)
	}
}

func TestABatchsTextsKeepTheirWhiteSpace(t *testing.T) {
	for want, config := range map[abi.Batch][]string{
		{}: {"batch.prefix=["},
		{MaxRecords: 500, MaxBytes: 4 << 20, Separator: "\n", Suffix: "\n"}: {"batching.enabled=true"},
		{MaxRecords: 2, MaxBytes: 99, Prefix: "[ ", Separator: "\r\n"}:      {"batching.enabled=true", "batch.max.size=2", "batch.max.bytes=99", "batch.prefix=[ ", "batch.separator=\r\n", "batch.suffix="},
	} {
		sink, err := configure(t, config...)
		if err != nil || sink.Batch != want {
			t.Errorf("%q: got %+v, %v", config, sink.Batch, err)
		}
	}
}

func TestVariables(t *testing.T) {
	r := abi.Record{
		Topic: "routed", Partition: 3, Offset: 9, Timestamp: abi.None,
		Key:   text("a/b"),
		Value: document(`{"n":7,"f":0.5,"ok":true,"none":null,"a.b":{"c":["x","y"]},"big":0.12345678901234567890123}`),
		Headers: []abi.Header{
			{Name: "trace.id", Data: text("old")}, {Name: "trace.id", Data: text("new")},
			{Name: "day", Data: abi.Data{Value: abi.Int(abi.KindDate, 1)}},
			{Name: "at", Data: abi.Data{Value: abi.Int(abi.KindTimestamp, 1500)}},
			{Name: "binary", Data: abi.Data{Value: abi.Bytes([]byte{0xff})}},
		},
	}
	for variable, want := range map[string]string{
		"key": "a/b", "topic": "routed", "partition": "3", "offset": "9", "id": "read+3+9",
		"value.n": "7", "value.f": "0.5", "value.ok": "true", "value.n?": "7", "value.`a.b`.c.1": "y",
		"header.trace.id": "new", "header.day": "1970-01-02", "header.at": "1970-01-01T00:00:01.500Z",
		"timestamp?": "null", "value.none?": "null", "value.n.deeper?": "null", "value.`a.b`.c.2?": "null", "header.other?": "null",

		"timestamp":     "!${timestamp} in http.request.params is missing or null",
		"value.none":    "!is missing or null",
		"value":         "!is of the type map",
		"value.big":     "!is a decimal",
		"header.binary": "!not UTF-8",
		"key.id?":       "!use a converter that reads fields",
		"valu.n":        "!http.request.params: has ${valu.n}, which is no variable",
		"topic.a":       "!is no variable",
		"id.a":          "!is no variable",
		"header":        "!is no variable",
		"value.":        "!is no variable",
		"value.a..b":    "!is no variable",
		"value.`a":      "!is no variable",
		"value.`a`b":    "!is no variable",
	} {
		request, err := encode(t, r, "http.request.params=v=${"+variable+"}")
		got := "null"
		if err == nil && !request.Variables[0].IsNull() {
			got = request.Variables[0].Text()
		}
		connectortest.Expect(t, variable, got, err, want)
	}
}

func TestForwardedHeaders(t *testing.T) {
	r := abi.Record{Value: text("a"), Headers: []abi.Header{
		{Name: "X-A", Data: text("1")}, {Name: "x-a", Data: text("2")}, {Name: "X-Null"},
		{Name: "Authorization", Data: text("secret")},
		{Name: "ce_subject", Data: text(`é "5%"`)},
		{Name: "content-type", Data: text("text/plain; charset=utf-8")},
	}}
	for config, want := range map[string]string{
		"":                              "[]",
		"http.headers.forward=X-a":      "[{x-a 1} {x-a 2}]",
		"http.headers.forward=x":        "[]",
		"http.headers.forward=a*,x-*":   "[{x-a 1} {x-a 2}]",
		"http.headers.forward=ce_*":     `[{ce_subject é "5%"}]`,
		"http.headers.cloudevents=true": "[{ce-subject %C3%A9%20%225%25%22} {content-type text/plain; charset=utf-8}]",

		"http.headers.forward=Authorization":                                       "!cannot be forwarded",
		"http.headers.forward=*-id":                                                "!only at the end",
		"http.headers.cloudevents=true batching.enabled=true":                      "!needs a request for each event",
		"http.headers.cloudevents=true header.converter=SimpleHeaderConverter":     "!set header.converter=StringConverter",
		"http.request.params=a=${header.a} header.converter=SimpleHeaderConverter": "!set header.converter=StringConverter",
		"http.request.body=${key}":                                                 "!set http.send.value=false",
	} {
		request, err := encode(t, r, strings.Fields(config)...)
		connectortest.Expect(t, config, fmt.Sprint(request.Headers), err, want)
	}
}

func TestOnlyADeletionIsDoneWhenItsResourceIsMissing(t *testing.T) {
	for _, c := range []struct {
		config, method string
		status         int
		want           abi.Outcome
	}{
		{"", "DELETE", 404, abi.Done},
		{"", "DELETE", 410, abi.Done},
		{"", "DELETE", 409, abi.Refused},
		{"", "POST", 404, abi.Refused},
		{"http.tombstone.method=PURGE", "PURGE", 404, abi.Done},
		{"http.tombstone.method=POST", "POST", 404, abi.Refused},
		{"http.method=DELETE", "DELETE", 404, abi.Done},
	} {
		sink, err := configure(t, append(strings.Fields(c.config), "behavior.on.null.values=delete", "http.url=http://h/${key}")...)
		judgements := []abi.Judgement{{Outcome: abi.OutcomeOf(c.status)}}
		sink.Judge(&abi.Response{Method: c.method, Status: c.status}, judgements)
		connectortest.Expect(t, fmt.Sprint(c), string(judgements[0].Outcome), err, string(c.want))
	}
}
