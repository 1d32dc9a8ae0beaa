package zeebe

import (
	"encoding/json"
	"regexp"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

// jacksonMaxDepth is how deeply a job may nest for Zeebe's Java client.
const jacksonMaxDepth = 1000

// javaText writes a job as ActivatedJob.toJson of Zeebe's Java client does. That has the variables twice: as the text
// that Zeebe sent, and as the map that Jackson reads from that text.
func javaText(whole abi.Value, variables []byte, maxDepth int) (string, error) {
	asMap, err := readJSON(variables, jsonvalue.Reader{MaxDepth: maxDepth})
	if err != nil {
		return "", err
	}
	var b abi.Builder
	start := b.Open(abi.KindMap)
	for name, value := range whole.Entries() {
		if name.Text() != "variables" {
			b.Field(name.Text(), value)
		}
	}
	b.Field("variables", abi.String(string(variables)))
	b.String("variablesAsMap")
	addWithDoubles(&b, asMap)
	b.Close(start)
	return string(unescapeSurrogates(jsonvalue.Append(nil, abi.Value(b)))), nil
}

// addWithDoubles adds a value in which each number with a fraction or an exponent is rounded to a double, as Jackson reads it.
func addWithDoubles(b *abi.Builder, v abi.Value) {
	switch v.Kind() {
	case abi.KindArray:
		start := b.Open(abi.KindArray)
		for item := range v.Items() {
			addWithDoubles(b, item)
		}
		b.Close(start)
	case abi.KindMap:
		start := b.Open(abi.KindMap)
		for name, value := range v.Entries() {
			b.Add(name)
			addWithDoubles(b, value)
		}
		b.Close(start)
	case abi.KindDecimal:
		// The reader makes a decimal of an integer only if an int64 cannot hold it. Jackson keeps that as a BigInteger.
		d := java.NewDecimal(v.Decimal())
		if d.Scale == 0 && !d.Unscaled.IsInt64() {
			b.Add(v)
			return
		}
		f, _ := strconv.ParseFloat(d.String(), 64) // A number that is too large gives an infinity, as in Java.
		b.Float(abi.KindFloat64, f)
	default:
		b.Add(v)
	}
}

// surrogatesOrBackslash also matches an escaped backslash, so that the text after one is not taken for an escape.
var surrogatesOrBackslash = regexp.MustCompile(`\\\\|\\uD[89AB]..\\uD[C-F]..`)

// unescapeSurrogates writes each character beyond U+FFFF as itself. Jackson escapes those only when it writes bytes,
// and the Java client has it write a string.
func unescapeSurrogates(text []byte) []byte {
	return surrogatesOrBackslash.ReplaceAllFunc(text, func(escape []byte) []byte {
		var character string
		if escape[1] == '\\' || json.Unmarshal([]byte(`"`+string(escape)+`"`), &character) != nil {
			return escape
		}
		return []byte(character)
	})
}
