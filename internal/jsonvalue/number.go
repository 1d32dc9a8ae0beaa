package jsonvalue

import (
	"errors"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// exactDigits is how many decimal digits a float64 always preserves.
const exactDigits = 15

var errNumber = errors.New("is not JSON")

var powersOfTen = [exactDigits + 1]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// digits reads the digits from text[at], and appends them to the number n, which may overflow.
func digits(text []byte, at int, n int64) (end int, _ int64) {
	for ; uint(at) < uint(len(text)) && isDigit(text[at]); at++ {
		n = n*10 + int64(text[at]-'0')
	}
	return at, n
}

func holds(text []byte, at int, c byte) bool { return at < len(text) && text[at] == c }

// number adds an int64 or a float64 where that keeps the literal's value, and a decimal where it does not.
func (r *Reader) number(out abi.Builder, start int) (abi.Builder, int) {
	text := r.text
	first := start // the offset of the first digit
	sign := int64(1)
	if text[start] == '-' {
		first++
		sign = -1
	}
	at, n := digits(text, first, 0)
	whole := at - first // the number of digits before the point
	scale := 0          // the number of digits after it
	complete := whole > 0
	if holds(text, at, '.') {
		point := at
		at, n = digits(text, point+1, n)
		scale = at - point - 1
		complete = complete && scale > 0
	}
	hasExponent := holds(text, at, 'e') || holds(text, at, 'E')
	if hasExponent {
		at++
		if holds(text, at, '+') || holds(text, at, '-') {
			at++
		}
		from := at
		at, _ = digits(text, from, 0)
		complete = complete && at > from
	}

	var err error
	switch short := !hasExponent && whole+scale <= exactDigits; {
	case !complete:
		err = errNumber
	case short && scale == 0:
		out.Int(abi.KindInt64, sign*n)
	case short && n != 0 && (!r.KeepScale || whole <= 7 && text[first] != '0' && (scale == 1 || text[at-1] != '0')):
		// Both operands are exact, so the quotient is rounded only once. With KeepScale, the condition admits only
		// numbers that Java would write with the same digits.
		out.Float(abi.KindFloat64, float64(sign*n)/powersOfTen[scale])
	default:
		out, err = r.unusualNumber(out, text[start:at], scale > 0, hasExponent)
	}
	if err != nil {
		return r.fail(errors.New("the number that ends at byte " + strconv.Itoa(at) + " " + err.Error()))
	}
	return out, at
}

func (r *Reader) unusualNumber(out abi.Builder, literal []byte, hasFraction, hasExponent bool) (abi.Builder, error) {
	if len(literal) > java.MaxDigits {
		return nil, errors.New("is longer than " + strconv.Itoa(java.MaxDigits) + " characters")
	}
	if !hasFraction && !hasExponent {
		if n, err := strconv.ParseInt(string(literal), 10, 64); err == nil {
			out.Int(abi.KindInt64, n)
			return out, nil
		}
	} else if f, err := strconv.ParseFloat(string(literal), 64); err == nil {
		if !r.KeepScale && !hasExponent && len(literal) <= exactDigits+1 || r.printsBack(f, literal) {
			if f == 0 && r.OneZero {
				f = 0
			}
			out.Float(abi.KindFloat64, f)
			return out, nil
		}
	}
	d, ok := java.ParseDecimal(string(literal))
	if !ok {
		return nil, errors.New("has an exponent that is out of range")
	}
	out.Add(d.Value())
	return out, nil
}

// printsBack reports whether f, when it is written again, is the number that literal is.
func (r *Reader) printsBack(f float64, literal []byte) bool {
	var buf [32]byte
	printed := java.AppendFloat(buf[:0], f, 64)
	if same := string(printed) == string(literal); same || r.KeepScale {
		return same
	}
	want, ok := java.ParseDecimal(string(literal))
	if !ok {
		return false
	}
	got, _ := java.ParseDecimal(string(printed))
	got, ok = got.Rescale(want.Scale)
	return ok && got.Unscaled.Cmp(want.Unscaled) == 0
}

func isDigit(c byte) bool { return c-'0' <= 9 }
