package convert

import (
	"bytes"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

func (c *jsonConverter) open(envelope abi.Value) (*abi.Schema, abi.Value, error) {
	described, payload := envelope.Field("schema"), envelope.Field("payload")
	if described == nil || payload == nil || envelope.Len() != 2 {
		return nil, nil, fmt.Errorf(`it is not an envelope with just "schema" and "payload"; for plain JSON, set %s.schemas.enable=false`, Setting(c.use.Part))
	}
	if described.IsNull() {
		return nil, payload, nil
	}
	schema, err := c.schemaOf(described)
	return schema, payload, err
}

func (c *jsonConverter) schemaOf(described abi.Value) (*abi.Schema, error) {
	if schema := c.read[string(described)]; schema != nil {
		return schema, nil
	}
	schema, err := c.options.readSchema(described)
	if err != nil {
		return nil, fmt.Errorf("the envelope's schema: %w", err)
	}
	remember(c.read, c.cacheSize, string(described), schema)
	return schema, nil
}

// openSchemaFirst opens a valid envelope that starts with its schema, and returns nil for any other text.
func (c *jsonConverter) openSchemaFirst(p []byte) (*abi.Schema, abi.Value) {
	schema, p := c.cutSchema(p)
	if schema == nil {
		return nil, nil
	}
	payload, p := c.member(p)
	if !endsEnvelope(p) {
		return nil, nil
	}
	return schema, payload
}

// cutSchema returns the schema that an envelope starts with, and the text from its payload on. It returns nil for any other text.
// The schema is most of an envelope and seldom changes, so it is parsed only when its text changes.
func (c *jsonConverter) cutSchema(p []byte) (_ *abi.Schema, rest []byte) {
	p, ok := cutTokens(p, "{", `"schema"`, ":")
	if !ok || c.fixed != nil {
		return nil, nil
	}
	if c.last == nil || !bytes.HasPrefix(p, c.lastText) {
		described, rest := c.member(p)
		if described.Kind() != abi.KindMap {
			return nil, nil
		}
		schema, err := c.schemaOf(described)
		if err != nil {
			return nil, nil
		}
		c.last, c.lastText = schema, append(c.lastText[:0], p[:len(p)-len(rest)]...)
	}
	p, ok = cutTokens(p[len(c.lastText):], ",", `"payload"`, ":")
	if !ok {
		return nil, nil
	}
	return c.last, p
}

// endsEnvelope reports whether p is just the end of an envelope.
func endsEnvelope(p []byte) bool {
	rest, ok := cutTokens(p, "}")
	return ok && len(rest) == 0
}

// member parses the member of an envelope that p starts with. Both results are nil if it cannot.
func (c *jsonConverter) member(p []byte) (_ abi.Value, rest []byte) {
	c.parsed = c.parsed[:0]
	c.reader.KeepScale = true
	end, err := c.reader.ReadFirst(&c.parsed, p, c.reader.MaxDepth-1)
	if err != nil {
		return nil, nil
	}
	return abi.Value(c.parsed), p[end:]
}

// cutTokens removes the tokens from the start of p, along with the white space around each.
func cutTokens(p []byte, tokens ...string) (rest []byte, ok bool) {
	at, _ := jsonvalue.Next(p, 0)
	for _, token := range tokens {
		end := at + len(token)
		if end > len(p) || string(p[at:end]) != token {
			return nil, false
		}
		at, _ = jsonvalue.Next(p, end)
	}
	return p[at:], true
}
