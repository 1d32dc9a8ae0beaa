package java

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

// MaxDigits is the longest number that is read from text, as in Jackson. Reading takes quadratic time.
const MaxDigits = 1000

// A Decimal is a BigDecimal: Unscaled × 10^-Scale.
type Decimal struct {
	Unscaled *big.Int
	Scale    int32
}

// ParseDecimal reads what BigDecimal's constructor reads.
func ParseDecimal(text string) (Decimal, bool) {
	if len(text) > MaxDigits {
		return Decimal{}, false
	}
	var exponent int64
	if e := strings.IndexAny(text, "eE"); e >= 0 {
		var err error
		exponent, err = strconv.ParseInt(text[e+1:], 10, 33)
		if err != nil {
			return Decimal{}, false
		}
		text = text[:e]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	unscaled, ok := parseInteger(whole + fraction)
	scale := int64(len(fraction)) - exponent
	if !ok || strings.ContainsAny(fraction, "+-") || scale < math.MinInt32 || scale > math.MaxInt32 {
		return Decimal{}, false
	}
	return Decimal{unscaled, int32(scale)}, true
}

// parseInteger reads digits with an optional sign. big.Int's SetString would link fmt and reflect into
// each plugin that uses this package, and those take a tenth of the time to compile it.
func parseInteger(text string) (*big.Int, bool) {
	const chunk, chunkBase = 18, 1e18
	digits, isNegative := strings.CutPrefix(text, "-")
	if !isNegative {
		digits = strings.TrimPrefix(digits, "+")
	}
	n := new(big.Int)
	for size := (len(digits)-1)%chunk + 1; ; size = chunk {
		part, err := strconv.ParseUint(digits[:size], 10, 64)
		if err != nil {
			return nil, false
		}
		n.Add(n.Mul(n, big.NewInt(chunkBase)), big.NewInt(int64(part)))
		digits = digits[size:]
		if digits == "" {
			break
		}
	}
	if isNegative {
		n.Neg(n)
	}
	return n, true
}

// NewDecimal reads unscaled as big-endian two's complement, as [abi.Value.Decimal] returns it.
func NewDecimal(unscaled []byte, scale int32) Decimal {
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	return Decimal{n, scale}
}

// Value encodes d, with its digits in as few bytes as BigInteger.toByteArray takes.
func (d Decimal) Value() abi.Value {
	n := d.Unscaled
	negative := n.Sign() < 0
	if negative {
		n = new(big.Int).Not(n)
	}
	digits := n.FillBytes(make([]byte, n.BitLen()/8+1))
	if negative {
		for i := range digits {
			digits[i] = ^digits[i]
		}
	}
	var b abi.Builder
	b.Decimal(digits, d.Scale)
	return abi.Value(b)
}

// String is BigDecimal.toString.
func (d Decimal) String() string {
	digits := new(big.Int).Abs(d.Unscaled).String()
	sign := ""
	if d.Unscaled.Sign() < 0 {
		sign = "-"
	}
	scale := int(d.Scale)
	switch exponent := len(digits) - 1 - scale; {
	case scale == 0:
		return sign + digits
	case scale > 0 && exponent >= 0:
		return sign + digits[:exponent+1] + "." + digits[exponent+1:]
	case scale > 0 && exponent >= -6:
		return sign + "0." + strings.Repeat("0", -exponent-1) + digits
	default:
		if len(digits) > 1 {
			digits = digits[:1] + "." + digits[1:]
		}
		if exponent >= 0 {
			return sign + digits + "E+" + strconv.Itoa(exponent)
		}
		return sign + digits + "E" + strconv.Itoa(exponent)
	}
}

// Rescale returns the same number with another scale, unless that would lose a digit or take more than MaxDigits.
func (d Decimal) Rescale(scale int32) (Decimal, bool) {
	shift := int64(scale) - int64(d.Scale)
	if d.Unscaled.Sign() == 0 {
		return Decimal{d.Unscaled, scale}, true
	}
	if shift < -MaxDigits || shift > MaxDigits {
		return Decimal{}, false
	}
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(max(shift, -shift)), nil)
	if shift >= 0 {
		return Decimal{n.Mul(n, d.Unscaled), scale}, true
	}
	_, remainder := n.QuoRem(d.Unscaled, n, new(big.Int))
	return Decimal{n, scale}, remainder.Sign() == 0
}

// Truncate returns the whole part of d, if an int64 holds it.
func (d Decimal) Truncate() (int64, bool) {
	const maxInt64Digits = 19
	switch scale := int(d.Scale); {
	case d.Unscaled.Sign() == 0 || scale >= d.Unscaled.BitLen():
		return 0, true
	case scale < -maxInt64Digits:
		return 0, false
	}
	n := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(d.Scale, -d.Scale))), nil)
	if d.Scale < 0 {
		n.Mul(n, d.Unscaled)
	} else {
		n.Quo(d.Unscaled, n)
	}
	return n.Int64(), n.IsInt64()
}
