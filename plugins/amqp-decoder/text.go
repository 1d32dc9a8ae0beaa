package main

import (
	"encoding/base64"
	"errors"
	"math"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/internal/java"
)

const hexDigits = "0123456789abcdef"

// appendText appends the text for v, which is not null. Its error has no subject; the caller puts the value's location in front.
func appendText(dst []byte, v *value) ([]byte, error) {
	switch v.code {
	case codeString, codeSymbol:
		if !utf8.Valid(v.data) {
			return dst, errors.New("is text that is not UTF-8")
		}
		return append(dst, v.data...), nil
	case codeBinary:
		return base64.StdEncoding.AppendEncode(append(dst, "binary : "...), v.data), nil
	case codeTrue, codeFalse, codeBoolean:
		return strconv.AppendBool(dst, v.code == codeTrue || v.unsigned() != 0), nil
	case codeByte, codeUbyte:
		return append(dst, '0', 'x', hexDigits[v.data[0]>>4], hexDigits[v.data[0]&15]), nil
	case codeUshort, codeUint0, codeSmallUint, codeUint, codeUlong0, codeSmallUlong, codeUlong:
		return strconv.AppendUint(dst, v.unsigned(), 10), nil
	case codeShort, codeSmallInt, codeInt, codeSmallLong, codeLong, codeTimestamp:
		return strconv.AppendInt(dst, v.signed(), 10), nil
	case codeFloat:
		return java.AppendFloat(dst, float64(math.Float32frombits(uint32(v.unsigned()))), 32), nil
	case codeDouble:
		return java.AppendFloat(dst, math.Float64frombits(v.unsigned()), 64), nil
	case codeDecimal32:
		return append(dst, decimal32.text(v.unsigned())...), nil
	case codeDecimal64:
		return append(dst, decimal64.text(v.unsigned())...), nil
	case codeDecimal128:
		return base64.StdEncoding.AppendEncode(append(dst, "decimal128 : "...), v.data), nil
	case codeChar:
		if r := rune(v.unsigned()); utf8.ValidRune(r) {
			return utf8.AppendRune(dst, r), nil
		}
		return dst, errors.New("is a char that is no Unicode character")
	case codeUUID:
		return appendUUID(dst, v.data), nil
	case codeList0, codeList:
		return dst, unsupported("a list")
	case codeMap:
		return dst, unsupported("a map")
	case codeArray:
		return dst, unsupported("an array")
	default:
		return dst, errNoType
	}
}

func unsupported(what string) error {
	return errors.New("is " + what + ", which " + modeSetting + "=" + modeBase64 + " cannot write; set that to " +
		modeJSON + ", or to " + modeBytes + " if the binary bodies are not JSON")
}

func appendUUID(dst, uuid []byte) []byte {
	for i, b := range uuid {
		if i == 4 || i == 6 || i == 8 || i == 10 {
			dst = append(dst, '-')
		}
		dst = append(dst, hexDigits[b>>4], hexDigits[b&15])
	}
	return dst
}

// A decimalFormat is one of IEEE 754's, in the binary integer decimal encoding.
type decimalFormat struct {
	bits, exponentBits int
	bias               int32
	largest            uint64 // coefficient; the standard reads a larger one as zero
}

var (
	decimal32 = decimalFormat{bits: 32, exponentBits: 8, bias: 101, largest: 1e7 - 1}
	decimal64 = decimalFormat{bits: 64, exponentBits: 10, bias: 398, largest: 1e16 - 1}
)

func (f *decimalFormat) text(n uint64) string {
	negative := n>>(f.bits-1) != 0
	combination := n >> (f.bits - 6) & 0b11111
	width := f.bits - 1 - f.exponentBits // of the coefficient
	var coefficient uint64
	switch {
	case combination == 0b11111:
		return "NaN"
	case combination == 0b11110 && negative:
		return "-Infinity"
	case combination == 0b11110:
		return "Infinity"
	case combination >= 0b11000: // The exponent starts two bits later, and the coefficient with an implied 100.
		coefficient, width = 1<<width, width-2
	}
	coefficient |= n & (1<<width - 1)
	if coefficient > f.largest {
		coefficient = 0
	}
	unscaled := int64(coefficient)
	if negative {
		unscaled = -unscaled
	}
	return java.Decimal{Unscaled: big.NewInt(unscaled), Scale: f.bias - int32(n>>width&(1<<f.exponentBits-1))}.String()
}
