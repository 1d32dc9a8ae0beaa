package convert

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

var optionalString = &abi.Schema{Type: abi.KindString, Optional: true}

var stringClass = Class{
	Name: "org.apache.kafka.connect.storage.StringConverter",
	Doc:  "Reads text, and writes any value as Java's toString prints it.",
	Settings: []abi.Setting{
		{Name: "converter.encoding", Default: "UTF-8", Doc: "The character set, by its IANA name."},
	},
	configure: func(s abi.Settings, _ Use) (_ func() Converter, problems settings.Problems) {
		var c text
		if name := s.String("converter.encoding"); !strings.EqualFold(strings.ReplaceAll(name, "-", ""), "UTF8") {
			c.charset, _ = ianaindex.IANA.Encoding(name)
			if c.charset == nil {
				problems.Errorf("converter.encoding", "there is no character set %q; give a name such as UTF-8 or ISO-8859-1", name)
				return nil, problems
			}
		}
		return func() Converter { return c }, nil
	},
}

type text struct {
	charset encoding.Encoding // nil for UTF-8
}

func (text) Null() *abi.Schema { return optionalString }

func (c text) Read(_ context.Context, out *abi.Builder, _ string, p []byte) (_ *abi.Schema, err error) {
	if c.charset != nil {
		p, err = c.charset.NewDecoder().Bytes(p)
	}
	if err != nil || !utf8.Valid(p) {
		return nil, errors.New("it is not text in converter.encoding; set that to the producer's character set; " + copyAdvice)
	}
	out.Bytes(abi.KindString, p)
	return optionalString, nil
}

func (c text) Write(_ context.Context, dst []byte, _ string, d abi.Data) ([]byte, error) {
	if d.IsNull() {
		return nil, nil
	}
	if c.charset == nil {
		return java.AppendText(dst, d.Value), nil
	}
	encoded, err := c.charset.NewEncoder().Bytes(java.AppendText(nil, d.Value))
	if err != nil {
		return nil, errors.New("it has a character that converter.encoding lacks; use UTF-8")
	}
	return append(dst, encoded...), nil
}
