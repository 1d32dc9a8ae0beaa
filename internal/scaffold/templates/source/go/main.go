// MyPlugin is a Ferrule source.
package main

import (
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// idleMillis is how long the host waits after a response that has no orders.
const idleMillis = 5000

func init() {
	guest.Register("my-plugin", "0.1.0", guest.Provider{
		Role:     abi.Source,
		Types:    []string{"MyPlugin", "my-plugin"},
		Doc:      "Polls an API for the orders that come after the last one it has read.",
		Settings: []abi.Setting{{Name: "topic", Required: true, Doc: "The topic to write to."}},
		New:      newSource,
	})
}

func newSource(settings abi.Settings) (guest.Stage, error) {
	topic := settings.String("topic")
	parse := func(_ abi.Value, response *abi.Response) (abi.Page, error) {
		return pageOf(response.Document, topic)
	}
	return guest.Source{Next: next, Parse: parse, ReadsJSON: true}.Stage(), nil
}

// next says what to fetch. The offset is null at the first start.
func next(offset abi.Value) (abi.Poll, error) {
	var request abi.Request
	if after := offset.Field("after").Text(); after != "" {
		request.Query = []abi.Pair{{Name: "after", Value: after}}
	}
	return abi.Poll{Request: &request}, nil
}

// pageOf makes a record of each order. The host stores a record's offset once Kafka has the record.
func pageOf(orders abi.Value, topic string) (abi.Page, error) {
	if orders.Kind() != abi.KindArray {
		return abi.Page{}, errors.New("the response is not an array of orders; check http.url")
	}
	var page abi.Page
	for order := range orders.Items() {
		if !order.Kind().IsObject() || order.Field("orderId").Kind() != abi.KindString {
			return abi.Page{}, errors.New("an order has no orderId that is a string, so the source cannot resume after it")
		}
		id := order.Field("orderId")
		page.Entries = append(page.Entries, abi.Entry{
			Topic:  topic,
			Key:    abi.Data{Value: id},
			Value:  abi.Data{Value: order},
			Offset: abi.Map(abi.String("after"), id),
		})
	}
	if len(page.Entries) == 0 {
		page.WaitMillis = idleMillis
	}
	return page, nil
}

func main() {}
