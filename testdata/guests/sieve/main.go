// Sieve is the delivery suite's plugin. It drops or fails a record whose field "do" says so, and writes its
// version in the field "by" of the others. A source gives it that JSON as text, and a sink as a value.
package main

import (
	"errors"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var version = "1"

func init() {
	guest.Register("sieve", version, guest.Provider{
		Types: []string{"Sieve"},
		New: func(abi.Settings) (guest.Stage, error) {
			return guest.Stage{Reads: abi.PartValue, Writes: abi.PartValue, Apply: sieve}, nil
		},
	})
}

func main() {}

func sieve(r *abi.Record) error {
	isText := r.Value.Kind() == abi.KindString
	says := func(do string) bool {
		if isText {
			return strings.Contains(r.Value.Text(), `"do":"`+do+`"`)
		}
		return r.Value.Field("do").Text() == do
	}
	switch {
	case says("drop"):
		return guest.ErrDrop
	case says("fail"):
		return errors.New("told to fail")
	case isText:
		r.Value.Value = abi.String(strings.Replace(r.Value.Text(), `"by":""`, `"by":"`+version+`"`, 1))
		return nil
	default:
		return guest.Set(&r.Value, "by", abi.String(version))
	}
}
