// Shipping is the next version of the example transform: large orders go by express.
package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

func init() {
	guest.Register("shipping", "2.0.0", guest.Provider{
		Types: []string{"Shipping"},
		Doc:   "Chooses the shipping method for an order.",
		Settings: []abi.Setting{
			{Name: "field", Default: "shipping", Doc: "The field to add."},
			{Name: "express.from", Type: abi.TypeDouble, Default: "100", Doc: "The least amount that goes by express."},
		},
		New: func(s abi.Settings) (guest.Stage, error) {
			var fields guest.Fields
			amountField := fields.Add("amount")
			shipping := fields.AddUnread(s.String("field"))
			threshold := s.Float("express.from")
			return guest.Stage{Writes: abi.PartValue, Fields: fields, Apply: func(r *abi.Record) error {
				amount, err := amountField.Get(r).Number()
				if err != nil {
					return err
				}
				if amount >= threshold {
					return shipping.Set(r, abi.String("express"))
				}
				return shipping.Set(r, abi.String("economy"))
			}}, nil
		},
	})
}

func main() {}
