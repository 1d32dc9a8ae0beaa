// Stamp is the Go plugin of the rollout tests. It gives each record a header with its version, and one with its setting.
package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var version = "1"

func init() {
	guest.Register("stamp", version, guest.Provider{
		Types:    []string{"Stamp"},
		Settings: []abi.Setting{{Name: "label", Required: true}},
		New: func(settings abi.Settings) (guest.Stage, error) {
			headers := []abi.Header{
				{Name: "version", Data: abi.Data{Value: abi.String(version)}},
				{Name: "label", Data: abi.Data{Value: abi.String(settings.String("label"))}},
			}
			stamp := func(r *abi.Record) error {
				r.Headers = append(r.Headers, headers...)
				return nil
			}
			return guest.Stage{Reads: abi.PartHeaders, Writes: abi.PartHeaders, Apply: stamp}, nil
		},
	})
}

func main() {}
