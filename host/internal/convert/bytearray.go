package convert

import (
	"context"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
)

var optionalBytes = &abi.Schema{Type: abi.KindBytes, Optional: true}

var byteArrayClass = Class{
	Name:      DefaultClass,
	Doc:       "Passes bytes through as they are. It is the default for keys and values.",
	configure: stateless(byteArray{}),
}

type byteArray struct{}

func (byteArray) Null() *abi.Schema { return optionalBytes }

func (byteArray) Read(_ context.Context, out *abi.Builder, _ string, p []byte) (*abi.Schema, error) {
	out.Bytes(abi.KindBytes, p)
	return optionalBytes, nil
}

func (byteArray) Write(_ context.Context, dst []byte, _ string, d abi.Data) ([]byte, error) {
	if err := requireKind(abi.KindBytes, d); err != nil || d.IsNull() {
		return nil, err
	}
	return append(dst, d.Bytes()...), nil
}

// requireKind returns an error unless d is null or of the one kind that a converter writes.
func requireKind(want abi.Kind, d abi.Data) error {
	got := d.Kind()
	if d.IsNull() && d.Schema != nil {
		got = d.Schema.Type
	}
	switch {
	case got == want || got == abi.KindNull:
		return nil
	case want.IsInt() && got.IsInt() && got < want || want == abi.KindFloat64 && got == abi.KindFloat32:
		// Only a Cast that widens is advised, since any other can change the value, or cannot be made.
		return fmt.Errorf("this converter writes only %v, but got %v; choose another converter, or add a Cast", want, got)
	default:
		return fmt.Errorf("this converter writes only %v, but got %v; choose another converter", want, got)
	}
}
