package abi

import (
	"errors"
	"math"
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
	f := float64(int8(unscaled[0]))
	for _, b := range unscaled[1:] {
		f = f*256 + float64(b)
	}
	if scale > 0 {
		f /= math.Pow10(int(scale))
	} else {
		f *= math.Pow10(-int(scale))
	}
	if math.IsInf(f, 0) || math.IsNaN(f) {
		return 0, errors.New("a number is needed, but this decimal is too large for a float64")
	}
	return f, nil
}
