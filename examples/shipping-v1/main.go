// Shipping is an example transform: it adds the same shipping method to every order.
package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

func init() {
	guest.Register("shipping", "1.0.0", guest.Provider{
		Types:    []string{"Shipping"},
		Doc:      "Adds the shipping method to an order.",
		Settings: []abi.Setting{{Name: "field", Default: "shipping", Doc: "The field to add."}},
		New: func(s abi.Settings) (guest.Stage, error) {
			var fields guest.Fields
			shipping := fields.AddUnread(s.String("field"))
			return guest.Stage{Writes: abi.PartValue, Fields: fields, Apply: func(r *abi.Record) error {
				return shipping.Set(r, abi.String("standard"))
			}}, nil
		},
	})
}

func main() {}
