// MyPlugin is a Ferrule sink.
package main

import (
	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

func init() {
	guest.Register("my-plugin", "0.1.0", guest.Provider{
		Role:  abi.Sink,
		Types: []string{"MyPlugin", "my-plugin"},
		Doc:   "Posts the records' values as a JSON array.",
		Settings: []abi.Setting{
			{Name: "records.per.request", Type: abi.TypeInt, Default: "100", Min: 1, Max: 10_000, Doc: "The most records in one request."},
		},
		New: newSink,
	})
}

func newSink(settings abi.Settings) (guest.Stage, error) {
	// The host joins the bodies of neighbouring requests. The response's status says what becomes of their records.
	// For an API that answers for each record, add a Judge.
	batch := abi.Batch{MaxRecords: int(settings.Int("records.per.request")), Prefix: "[", Separator: ",", Suffix: "]"}
	return guest.Sink{Encode: encode, Form: abi.FormJSON, Batch: batch}.Stage(), nil
}

// encode makes the request for one record, whose value is JSON text.
func encode(record *abi.Record) (abi.Request, error) {
	if record.Value.IsNull() {
		return abi.Request{}, guest.ErrDrop // This API has no way to delete, so a tombstone is skipped.
	}
	return abi.Request{
		Method:  "POST",
		Headers: []abi.Pair{{Name: "Content-Type", Value: "application/json"}},
		Body:    []abi.Value{record.Value.Value},
	}, nil
}

func main() {}
