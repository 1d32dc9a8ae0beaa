package abi

import (
	"errors"
	"math"
	"slices"
	"strconv"
)

// Number reads any number: an integer, a floating-point number or a decimal. JSON does not say which of these
// a field will be, so this is the way to read an amount. The result is rounded if a float64 cannot hold it.
// Anything else is an error, and so is null, or a field that is missing.
func (v Value) Number() (float64, error) {
	switch kind := v.Kind(); {
	case kind.IsInt():
		return float64(v.Int()), nil
	case kind.IsFloat():
		return v.Float(), nil
	case kind != KindDecimal:
		return 0, errors.New("a number is needed, but this is " + kind.String())
	}
	unscaled, scale := v.Decimal()
	if len(unscaled) <= maxExactBytes && scale >= 0 && scale <= maxExactScale {
		f := float64(int8(unscaled[0]))
		for _, b := range unscaled[1:] {
			f = f*256 + float64(b)
		}
		return f / math.Pow10(int(scale)), nil
	}
	if len(unscaled) > maxNumberBytes {
		return 0, errTooLarge
	}
	// Arithmetic would round at each step, and read 999.97 at scale 18 as 999.9699999999999.
	f, err := strconv.ParseFloat(integerText(unscaled)+"e"+strconv.FormatInt(-int64(scale), 10), 64)
	if err != nil {
		return 0, errTooLarge
	}
	return f, nil
}

const (
	// A float64 holds every integer of maxExactBytes exactly, and every power of ten up to maxExactScale.
	maxExactBytes = 6
	maxExactScale = 22
	// maxNumberBytes bounds the time of integerText, which is quadratic. It is over 1,200 digits.
	maxNumberBytes = 512
)

var errTooLarge = errors.New("a number is needed, but this decimal is too large for a float64")

// integerText returns a big-endian two's complement integer in base 10.
func integerText(integer []byte) string {
	isNegative := int8(integer[0]) < 0
	text := []byte{'0'} // The last digit comes first.
	for i, b := range integer {
		carry := int(b)
		if isNegative {
			carry = int(^b)
		}
		if isNegative && i == len(integer)-1 {
			carry++
		}
		for at, digit := range text {
			carry += 256 * int(digit-'0')
			text[at] = '0' + byte(carry%10)
			carry /= 10
		}
		for ; carry > 0; carry /= 10 {
			text = append(text, '0'+byte(carry%10))
		}
	}
	if isNegative {
		text = append(text, '-')
	}
	slices.Reverse(text)
	return string(text)
}
