package avrovalue

import (
	"bytes"
	"fmt"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// unscaled returns the digits of the number v at the given scale, in as few bytes as hold them.
func unscaled(v abi.Value, scale int32) ([]byte, error) {
	digits, own := v.Decimal()
	if digits != nil && own == scale {
		return trimSign(digits), nil
	}
	d, ok := java.NewDecimal(digits, own), true
	if digits == nil {
		d, ok = java.ParseDecimal(string(java.AppendText(nil, v)))
	}
	if ok {
		d, ok = d.Rescale(scale)
	}
	if !ok {
		return nil, fmt.Errorf("a number does not fit a decimal of scale %d", scale)
	}
	digits, _ = d.Value().Decimal()
	return digits, nil
}

// signOf returns the byte with which a two's complement number is padded.
func signOf(first byte) byte { return byte(int8(first) >> 7) }

func trimSign(p []byte) []byte {
	for len(p) > 1 && p[0] == signOf(p[1]) {
		p = p[1:]
	}
	return p
}

func signExtend(p []byte, size int) []byte {
	if len(p) == 0 || len(p) >= size {
		return p
	}
	return append(bytes.Repeat([]byte{signOf(p[0])}, size-len(p)), p...)
}
