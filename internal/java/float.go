// Package java prints and parses values as Java does, wherever that affects
// Kafka Connect's output. The host and the bundled plugins share it, so it
// imports only abi and the standard library.
package java

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// AppendFloat appends f as Double.toString writes it since Java 19, or as Float.toString when bits is 32.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs == 0 || abs >= 1e-3 && abs < 1e7:
		start := len(dst)
		dst = strconv.AppendFloat(dst, f, 'f', -1, bits)
		if bytes.IndexByte(dst[start:], '.') < 0 {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	var buf [32]byte
	text := strconv.AppendFloat(buf[:0], f, 'e', -1, bits)
	if bytes.IndexByte(text, '.') < 0 {
		// Java prints two digits at least, and takes the nearest two: 4.9E-324, not 5.0E-324.
		text = strconv.AppendFloat(buf[:0], f, 'e', 1, bits)
	}
	e := bytes.IndexByte(text, 'e')
	dst = append(append(dst, text[:e]...), 'E')
	if text[e+1] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(text[e+2:], "0")...)
}

// ParseFloat reads what Double.parseDouble reads, or Float.parseFloat when bits
// is 32. It refuses a number that is too large, which Java makes infinite.
func ParseFloat(text string, bits int) (float64, bool) {
	text = strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	switch text {
	case "NaN", "+NaN", "-NaN":
		return math.NaN(), true
	case "Infinity", "+Infinity":
		return math.Inf(1), true
	case "-Infinity":
		return math.Inf(-1), true
	}
	if last := len(text) - 1; last > 0 && strings.IndexByte("fFdD", text[last]) >= 0 {
		text = text[:last]
	}
	// Go also reads "inf", "nan" and underscores.
	f, err := strconv.ParseFloat(text, bits)
	return f, err == nil && !strings.ContainsAny(text, "_nN")
}
