package rows

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

func (t *Type) wrongKind(d abi.Data) error {
	return fmt.Errorf("it is %v, which %s does not take", d.Kind(), t.name())
}

// misfit returns the error for a value that does not fit the type. The type's name completes the sentence.
func (t *Type) misfit(how string) error { return fmt.Errorf("it %s %s", how, t.name()) }

func (t *Type) notFinite() error { return t.misfit("is not a finite number, so it is not a valid") }

// name returns the type's name for an error. It leaves out the members, which may be many.
func (t *Type) name() string {
	if t.kind >= kindArray {
		return kindNames[t.kind]
	}
	return strings.TrimSuffix(t.String(), " NOT NULL")
}

func (t *Type) boolean(d abi.Data) (bool, error) {
	if d.Kind() == abi.KindBoolean {
		return d.Bool(), nil
	}
	if d.Kind() != abi.KindString {
		return false, t.wrongKind(d)
	}
	if truth := strings.EqualFold(d.Text(), "true"); truth || strings.EqualFold(d.Text(), "false") {
		return truth, nil
	}
	return false, t.misfit("is text other than true and false, so it is not a valid")
}

func (t *Type) text(d abi.Data) ([]byte, error) {
	if d.Kind() != abi.KindString {
		return nil, t.wrongKind(d)
	}
	if t.length > 0 && len(d.Bytes()) > t.length && utf8.RuneCount(d.Bytes()) > t.length {
		return nil, t.misfit("is too long for")
	}
	return d.Bytes(), nil
}

func (t *Type) bytes(d abi.Data) (p []byte, err error) {
	p = d.Bytes()
	switch d.Kind() {
	case abi.KindBytes:
	case abi.KindString:
		p, err = base64.StdEncoding.AppendDecode(nil, p)
		if err != nil {
			return nil, t.misfit("is text that is not base64, so it is not a valid")
		}
	default:
		return nil, t.wrongKind(d)
	}
	if t.length > 0 && len(p) > t.length {
		return nil, t.misfit("is too long for")
	}
	return p, nil
}

// maxNumberBytes limits a decimal's digits, because arithmetic on them takes quadratic time.
const maxNumberBytes = java.MaxDigits

// number reads any number exactly. It reads a floating-point number as its shortest text.
func (t *Type) number(d abi.Data) (java.Decimal, error) {
	digits, scale := d.Decimal()
	switch k := d.Kind(); {
	case k.IsInt():
		return java.Decimal{Unscaled: big.NewInt(d.Int())}, nil
	case k == abi.KindString:
		return t.textNumber(d)
	case k.IsFloat():
		if n, ok := java.ParseDecimal(string(java.AppendText(nil, d.Value))); ok {
			return n, nil
		}
		return java.Decimal{}, t.notFinite()
	case k == abi.KindStruct && d.Schema != nil && d.Schema.Name == variableScaleDecimal:
		digits, scale = d.Field("value").Bytes(), int32(d.Field("scale").Int())
	}
	switch {
	case len(digits) == 0:
		return java.Decimal{}, t.wrongKind(d)
	case len(digits) > maxNumberBytes:
		return java.Decimal{}, t.misfit("has too many digits for")
	}
	return java.NewDecimal(digits, scale), nil
}

// unitsPerMilli is keyed by the schema names of Debezium's durations.
var unitsPerMilli = map[string]int64{debeziumTime + "MicroDuration": 1e3, debeziumTime + "NanoDuration": 1e6}

var intBits = [...]int{kindTinyInt: 8, kindSmallInt: 16, kindInt: 32, kindBigInt: 64, kindMonths: 32, kindMillis: 64}

func (t *Type) integer(d abi.Data) (int64, error) {
	n := d.Int()
	if !d.Kind().IsInt() {
		exact, err := t.number(d)
		if err != nil {
			return 0, err
		}
		whole, ok := exact.Rescale(0)
		if !ok || !whole.Unscaled.IsInt64() {
			return 0, t.misfit("has a fraction, or is out of range, for")
		}
		n = whole.Unscaled.Int64()
	}
	if t.kind == kindMillis && d.Schema != nil && unitsPerMilli[d.Schema.Name] > 0 {
		perMilli := unitsPerMilli[d.Schema.Name]
		if n%perMilli != 0 {
			return 0, t.misfit("has too many digits after the second for")
		}
		n /= perMilli
	}
	if spare := 64 - intBits[t.kind]; n<<spare>>spare != n {
		return 0, t.misfit("is out of range for")
	}
	return n, nil
}

// float returns the nearest number of the type, and the type's width.
func (t *Type) float(d abi.Data) (f float64, bits int, err error) {
	bits = 64
	if t.kind == kindFloat {
		bits = 32
	}
	ok := true
	switch k := d.Kind(); {
	case k.IsFloat():
		f = d.Float()
	case k.IsInt():
		f = float64(d.Int())
	case k == abi.KindString && (d.Text() == "NaN" || strings.TrimPrefix(d.Text(), "-") == "Infinity"):
		f, ok = java.ParseFloat(d.Text(), bits)
	default:
		exact, err := t.number(d)
		if err != nil {
			return 0, 0, err
		}
		f, ok = java.ParseFloat(exact.String(), bits)
	}
	if bits == 32 {
		narrow := float64(float32(f))
		ok = ok && math.IsInf(narrow, 0) == math.IsInf(f, 0)
		f = narrow
	}
	if !ok {
		return 0, 0, t.misfit("is out of range for")
	}
	return f, bits, nil
}

// decimal returns the number at the type's scale.
func (t *Type) decimal(d abi.Data) (java.Decimal, error) {
	n, err := t.number(d)
	if err != nil {
		return n, err
	}
	n, ok := n.Rescale(int32(t.scale))
	if !ok || len(strings.TrimPrefix(n.Unscaled.String(), "-")) > t.precision {
		return n, t.misfit("has too many digits for")
	}
	return n, nil
}
