package jsonvalue

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// exactDigits is how many decimal digits a float64 always gives back.
const exactDigits = 15

var errNumber = errors.New("is not JSON")

// number adds an int64 or a float64 where that keeps the literal's value, and a decimal where it does not.
func (r *Reader) number(literal []byte) error {
	if len(literal) > java.MaxDigits {
		return fmt.Errorf("is longer than %d characters", java.MaxDigits)
	}
	hasFraction, hasExponent := false, false
	for i, c := range literal {
		if isDigit(c) {
			continue
		}
		// The lexer lets "-", "1." and "1e" through.
		if i+1 == len(literal) || c|0x20 != 'e' && !isDigit(literal[i+1]) {
			return errNumber
		}
		hasFraction, hasExponent = hasFraction || c == '.', hasExponent || c|0x20 == 'e'
	}

	if !hasFraction && !hasExponent {
		if n, err := strconv.ParseInt(string(literal), 10, 64); err == nil {
			r.out.Int(abi.KindInt64, n)
			return nil
		}
	} else if f, err := strconv.ParseFloat(string(literal), 64); err == nil {
		if !r.KeepScale && !hasExponent && len(literal) <= exactDigits+1 || r.printsBack(f, literal) {
			if f == 0 && r.OneZero {
				f = 0
			}
			r.out.Float(abi.KindFloat64, f)
			return nil
		}
	}
	d, ok := java.ParseDecimal(string(literal))
	if !ok {
		return errors.New("has an exponent that is out of range")
	}
	r.out.Add(d.Value())
	return nil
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

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
