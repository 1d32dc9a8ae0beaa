package convert

import (
	"context"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
)

var simpleHeaderClass = Class{
	Name:        DefaultHeaderClass,
	Doc:         "Reads a header as text, or as bytes when it is not UTF-8. It is the default for headers.",
	headersOnly: true,
	configure:   stateless(simpleHeader{}),
}

type simpleHeader struct{ text }

func (simpleHeader) Null() *abi.Schema { return nil }

func (h simpleHeader) Read(ctx context.Context, out *abi.Builder, topic string, p []byte) (*abi.Schema, error) {
	if !utf8.Valid(p) {
		return byteArray{}.Read(ctx, out, topic, p)
	}
	return h.text.Read(ctx, out, topic, p)
}
