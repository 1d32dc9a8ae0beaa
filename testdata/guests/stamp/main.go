// Stamp is the Go plugin of the rollout tests. It parses each record's value with encoding/json, as a typical plugin
// would. It then gives the record a header with its version, and one with its setting.
package main

import (
	"encoding/json"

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
				var fields map[string]any
				if err := json.Unmarshal([]byte(r.Value.Text()), &fields); err != nil {
					return err
				}
				r.Headers = append(r.Headers, headers...)
				return nil
			}
			return guest.Stage{Reads: abi.PartValue, Writes: abi.PartHeaders, Form: abi.FormJSON, Apply: stamp}, nil
		},
	})
}

func main() {}
