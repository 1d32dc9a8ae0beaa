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
			field := s.String("field")
			return guest.Stage{Writes: abi.PartValue, Apply: func(r *abi.Record) error {
				return guest.Set(&r.Value, field, abi.String("standard"))
			}}, nil
		},
	})
}

func main() {}
