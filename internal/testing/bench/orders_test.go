//go:build real && linux

package bench

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An order is the content of one record. Its number decides all of it.
type order struct {
	event, id, email, tier, currency, street, city, card, note string
	createdAt, customer                                        int64
	items                                                      []item
	paid                                                       bool
}

type item struct {
	sku      string
	quantity int64
	price    float64
}

// trialEvery is how rare the orders are that have the header on which the chain filters.
const trialEvery = 20

// kept returns how many of the first n orders pass the filter.
func kept(n int) int { return n - n/trialEvery }

var customerNames = []string{"ana", "bjorn", "chidi", "dmitri", "emi"}

func newOrder(n int) *order {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	digits := func(least int64) string { return strconv.FormatInt(least+random.Int64N(9*least), 10) }
	o := &order{
		event: pick("order-placed", "order-paid", "order-shipped", "order-cancelled"), id: "A-" + strconv.Itoa(n),
		createdAt: 1_700_000_000_000 + int64(n), customer: random.Int64N(1_000_000), paid: random.IntN(2) == 0,
		email: pick(customerNames...) + digits(100) + "@example.com", tier: pick("gold", "silver", "none"),
		currency: pick("EUR", "USD", "JPY"), card: digits(1e15),
		street: digits(10) + pick(" Station Road", " Rue de l'Église", " High Street"), city: pick("Utrecht", "São Paulo", "Leeds", "東京"),
		note: pick("", "leave at the door", `ring twice, ask for \"the office\"`, `a gift\nno invoice in the box`), // as JSON has it
	}
	for range 1 + random.IntN(3) {
		o.items = append(o.items, item{"SKU-" + digits(10_000), 1 + random.Int64N(9), float64(1+random.IntN(20_000)) / 100})
	}
	return o
}

// A format writes an order as a record's value.
type format func(*order) []byte

func (o *order) record(n int, as format) *kgo.Record {
	r := &kgo.Record{Key: []byte(o.id), Value: as(o), Timestamp: time.UnixMilli(o.createdAt)}
	if n%trialEvery == trialEvery-1 {
		r.Headers = []kgo.RecordHeader{{Key: "trial", Value: []byte("yes")}}
	}
	return r
}

func plainJSON(o *order) []byte { return o.appendJSON(make([]byte, 0, 512)) }

func (o *order) appendJSON(b []byte) []byte {
	b = fmt.Appendf(b, `{"event":"%s","orderId":"%s","createdAt":%d,"customer":{"id":%d,"email":"%s","tier":"%s"},"items":[`, o.event, o.id, o.createdAt, o.customer, o.email, o.tier)
	for _, it := range o.items {
		b = fmt.Appendf(b, `{"sku":"%s","quantity":%d,"price":%.2f},`, it.sku, it.quantity, it.price)
	}
	return fmt.Appendf(b[:len(b)-1], `],"currency":"%s","paid":%t,"address":{"street":"%s","city":"%s"},"card":"%s","note":"%s"}`, o.currency, o.paid, o.street, o.city, o.card, o.note)
}

// largeJSON is ten times as large: the order, with nine more of its kind inside.
func largeJSON(o *order) []byte { return withEarlier(plainJSON(o), o, 9) }

// withEarlier adds that many copies of an order to a JSON object.
func withEarlier(object []byte, o *order, copies int) []byte {
	b := append(make([]byte, 0, 5120), object...)
	b = append(b[:len(b)-1], `,"earlier":[`...)
	one := plainJSON(o)
	for range copies {
		b = append(append(b, one...), ',')
	}
	return append(b[:len(b)-1], "]}"...)
}

var connectSchema = func() string {
	field := func(name, kind string) string {
		return fmt.Sprintf(`{"type":%q,"optional":false,"field":%q}`, kind, name)
	}
	object := func(fields ...string) string {
		return `{"type":"struct","fields":[` + strings.Join(fields, ",") + `],"optional":false`
	}
	return object(field("event", "string"), field("orderId", "string"), field("createdAt", "int64"),
		object(field("id", "int64"), field("email", "string"), field("tier", "string"))+`,"field":"customer"}`,
		`{"type":"array","items":`+object(field("sku", "string"), field("quantity", "int32"), field("price", "double"))+`},"optional":false,"field":"items"}`,
		field("currency", "string"), field("paid", "boolean"), object(field("street", "string"), field("city", "string"))+`,"field":"address"}`,
		field("card", "string"), field("note", "string")) + `,"name":"Order"}`
}()

func jsonWithSchema(o *order) []byte {
	b := append(append(append(make([]byte, 0, len(connectSchema)+512), `{"schema":`...), connectSchema...), `,"payload":`...)
	return append(o.appendJSON(b), '}')
}

const avroSchema = `{"type":"record","name":"Order","fields":[
{"name":"event","type":"string"},{"name":"orderId","type":"string"},{"name":"createdAt","type":"long"},
{"name":"customer","type":{"type":"record","name":"Customer","fields":[{"name":"id","type":"long"},{"name":"email","type":"string"},{"name":"tier","type":"string"}]}},
{"name":"items","type":{"type":"array","items":{"type":"record","name":"Item","fields":[{"name":"sku","type":"string"},{"name":"quantity","type":"int"},{"name":"price","type":"double"}]}}},
{"name":"currency","type":"string"},{"name":"paid","type":"boolean"},
{"name":"address","type":{"type":"record","name":"Address","fields":[{"name":"street","type":"string"},{"name":"city","type":"string"}]}},
{"name":"card","type":"string"},{"name":"note","type":"string"}]}`

func avro(schemaID int) format {
	return func(o *order) []byte {
		return avroStrings(o.appendAvro(binary.BigEndian.AppendUint32(make([]byte, 1, 256), uint32(schemaID))), o.card, o.note)
	}
}

// avroResult is what the chain makes of an order, without the schema's id. The field that it inserts is a union.
func avroResult(o *order) []byte {
	return avroStrings(binary.AppendVarint(avroStrings(o.appendAvro(nil), mask), 1), origin)
}

// appendAvro appends the fields that the chain leaves alone.
func (o *order) appendAvro(b []byte) []byte {
	b = binary.AppendVarint(binary.AppendVarint(avroStrings(b, o.event, o.id), o.createdAt), o.customer)
	b = binary.AppendVarint(avroStrings(b, o.email, o.tier), int64(len(o.items)))
	for _, it := range o.items {
		b = binary.LittleEndian.AppendUint64(binary.AppendVarint(avroStrings(b, it.sku), it.quantity), math.Float64bits(it.price))
	}
	b = append(avroStrings(append(b, 0), o.currency), 0)
	if o.paid {
		b[len(b)-1] = 1
	}
	return avroStrings(b, o.street, o.city)
}

func avroStrings(b []byte, texts ...string) []byte {
	for _, s := range texts {
		b = append(binary.AppendVarint(b, int64(len(s))), s...)
	}
	return b
}
