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
			field, threshold := s.String("field"), s.Float("express.from")
			return guest.Stage{Writes: abi.PartValue, Apply: func(r *abi.Record) error {
				amount, err := r.Value.Field("amount").Number()
				if err != nil {
					return err
				}
				if amount >= threshold {
					return guest.Set(&r.Value, field, abi.String("express"))
				}
				return guest.Set(&r.Value, field, abi.String("economy"))
			}}, nil
		},
	})
}

func main() {}
