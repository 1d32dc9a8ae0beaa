// MyPlugin is a Ferrule transform.
package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

func init() {
	guest.Register("my-plugin", "0.1.0", guest.Provider{
		Types:    []string{"MyPlugin", "my-plugin"},
		Doc:      "Adds a field to the value.",
		Settings: []abi.Setting{{Name: "field", Default: "greeting", Doc: "The field to add."}},
		New:      addField,
	})
}

func addField(settings abi.Settings) (guest.Stage, error) {
	// Name each field that the stage uses, and the host converts no other. To read one, use Add.
	var fields guest.Fields
	field := fields.AddUnread(settings.String("field"))
	greeting := abi.String("hello")
	return guest.Stage{Writes: abi.PartValue, Fields: fields, Apply: func(record *abi.Record) error {
		if record.Value.IsNull() {
			return nil // A tombstone stays one.
		}
		return field.Set(record, greeting)
	}}, nil
}

func main() {}
