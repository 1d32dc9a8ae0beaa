//go:build !core

package main

import (
	"bytes"
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// maxJSONDepth is the default of the worker's record.max.depth, which a plugin is not told.
const maxJSONDepth = 256

var parseJSON = bothForms(parseJSONForm)

func parseJSONForm(suffix string, part abi.Parts) guest.Provider {
	provider := transform{
		doc: "Turns JSON text, in a string or bytes, into a value with no schema, so that later transforms can reach its fields. " +
			"Any other value passes unchanged. Write the result with JsonConverter.",
		configure: func(_ abi.Settings, operand *operand) (apply, error) {
			reader := jsonvalue.Reader{MaxDepth: maxJSONDepth, KeepScale: true}
			return func(r *abi.Record) error {
				d := operand.of(r)
				if kind := d.Kind(); kind != abi.KindString && kind != abi.KindBytes {
					return nil
				}
				text := d.Bytes()
				// The reader takes blank text for null, which would make a tombstone of the record.
				if len(bytes.TrimLeft(text, " \t\r\n\ufeff")) == 0 {
					return errors.New("it is blank, which is not JSON")
				}
				b := guest.Scratch(2 * len(text))
				if err := reader.Read(&b, text); err != nil {
					return err
				}
				*d = abi.Data{Value: abi.Value(b)}
				return nil
			}, nil
		},
	}.form(suffix, part)
	provider.Types = own("ParseJson" + suffix)
	return provider
}
