package main

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

var errScale = errors.New("a decimal's scale is not its schema's, so a receiver would misread its Base64; set " + decimalSetting + "=NUMERIC")

var knownToHaveDecimals = guest.Derive(func(s *abi.Schema) (bool, error) { return hasDecimals(s), nil })

func hasDecimals(s *abi.Schema) bool {
	if s == nil {
		return false
	}
	inField := func(f abi.Field) bool { return hasDecimals(f.Schema) }
	return s.Kind() == abi.KindDecimal || hasDecimals(s.Keys) || hasDecimals(s.Values) || slices.ContainsFunc(s.Fields, inField)
}

// withDecimalsAsBytes replaces each decimal inside a container with its unscaled bytes, which the host writes in Base64.
func withDecimalsAsBytes(d abi.Data) (abi.Value, error) {
	needsChange, err := knownToHaveDecimals(d.Schema)
	if !needsChange || d.Kind() == abi.KindDecimal {
		return d.Value, err
	}
	b := guest.Scratch(len(d.Value))
	err = appendWithBytes(&b, d.Value, d.Schema)
	return abi.Value(b), err
}

func appendWithBytes(b *abi.Builder, v abi.Value, s *abi.Schema) (err error) {
	switch v.Kind() {
	case abi.KindDecimal:
		unscaled, scale := v.Decimal()
		if declared, _ := s.Parameter("scale"); declared != strconv.Itoa(int(scale)) {
			return errScale
		}
		b.Bytes(abi.KindBytes, unscaled)
	case abi.KindArray:
		start := b.Open(abi.KindArray)
		for item := range v.Items() {
			err = cmp.Or(err, appendWithBytes(b, item, s.Values))
		}
		b.Close(start)
	case abi.KindMap:
		start := b.Open(abi.KindMap)
		for key, value := range v.Entries() {
			err = cmp.Or(err, appendWithBytes(b, key, s.Keys), appendWithBytes(b, value, s.Values))
		}
		b.Close(start)
	case abi.KindStruct:
		start := b.Open(abi.KindStruct)
		fields := s.Fields
		for name, value := range v.Entries() {
			b.Add(name)
			err = cmp.Or(err, appendWithBytes(b, value, fields[0].Schema))
			fields = fields[1:]
		}
		b.Close(start)
	default:
		b.Add(v)
	}
	return err
}
