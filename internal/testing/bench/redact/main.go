// Redact stands for a third party's transform, and uses only the public SDK. It hides a customer's email address
// and street, and notes which kind of mail the order goes by.
package main

import (
	"bytes"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// takes is "whole" in the build that does not name its fields to the host.
var takes = "fields"

func init() {
	guest.Register("redact", "1.0.0", guest.Provider{Types: []string{"Redact"}, Doc: "Hides who a customer is.", New: newStage})
}

func newStage(abi.Settings) (guest.Stage, error) {
	var fields guest.Fields
	email, tier := fields.Add("customer", "email"), fields.Add("customer", "tier")
	street, mail := fields.AddUnread("address", "street"), fields.AddUnread("address", "mail")
	if takes == "whole" {
		fields = nil
	}
	return guest.Stage{Writes: abi.PartValue, Fields: fields, Apply: func(r *abi.Record) error {
		_, domain, _ := bytes.Cut(email.Get(r).Bytes(), []byte("@"))
		if err := email.Set(r, abi.String("***@"+string(domain))); err != nil {
			return err
		}
		if err := street.Delete(r); err != nil {
			return err
		}
		if string(tier.Get(r).Bytes()) == "gold" {
			return mail.Set(r, abi.String("express"))
		}
		return mail.Set(r, abi.String("standard"))
	}}, nil
}

func main() {}
