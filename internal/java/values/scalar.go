package values

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

const (
	dateLayout      = "2006-01-02"
	timeLayout      = "15:04:05.000Z"
	timestampLayout = dateLayout + "T" + timeLayout
)

// scalar returns what the trimmed token stands for, or nil when it is only text.
func scalar(token string) abi.Value {
	switch {
	case token == "null":
		return abi.Null()
	case token == "true" || token == "false":
		return abi.Bool(token == "true")
	case token == "" || !strings.ContainsAny(token[:1], "+-0123456789"):
		return nil
	}
	if v := temporal(token); v != nil {
		return v
	}
	return number(token)
}

// temporal accepts only text that prints back unchanged. Java would roll month 13 over into the next year.
func temporal(text string) abi.Value {
	var layout string
	switch len(text) {
	case len(dateLayout):
		layout = dateLayout
	case len(timeLayout):
		layout = timeLayout
	case len(timestampLayout):
		layout = timestampLayout
	default:
		return nil
	}
	t, err := time.Parse(layout, text)
	switch {
	case err != nil || t.Format(layout) != text:
		return nil
	case layout == dateLayout:
		return abi.Int(abi.KindDate, t.UnixMilli()/java.MillisPerDay)
	case layout == timeLayout:
		return abi.Int(abi.KindTime, t.AddDate(1970, 0, 0).UnixMilli())
	default:
		return abi.Int(abi.KindTimestamp, t.UnixMilli())
	}
}

// number takes the first of integer, float32, float64 and decimal that keeps every digit.
func number(token string) abi.Value {
	if n, err := strconv.ParseInt(token, 10, 64); err == nil {
		return integer(n)
	}
	d, ok := java.ParseDecimal(token)
	if !ok {
		return nil
	}
	if whole, ok := d.Rescale(0); ok && whole.Unscaled.IsInt64() {
		return integer(whole.Unscaled.Int64())
	}
	if d.Scale != 0 {
		for _, kind := range [...]abi.Kind{abi.KindFloat32, abi.KindFloat64} {
			if v := float(kind, token); v != nil {
				return v
			}
		}
	}
	return d.Value()
}

func integer(n int64) abi.Value {
	switch n {
	case int64(int8(n)):
		return abi.Int(abi.KindInt8, n)
	case int64(int16(n)):
		return abi.Int(abi.KindInt16, n)
	case int64(int32(n)):
		return abi.Int(abi.KindInt32, n)
	default:
		return abi.Int(abi.KindInt64, n)
	}
}

// float returns the number as the given kind, or nil when that would print with other digits.
func float(kind abi.Kind, number string) abi.Value {
	bits := 64
	if kind == abi.KindFloat32 {
		bits = 32
	}
	f, err := strconv.ParseFloat(number, bits)
	if err != nil || math.IsInf(f, 0) || digits(string(java.AppendFloat(nil, f, bits))) != digits(number) {
		return nil
	}
	return abi.Float(kind, f)
}

// digits returns a number's significant digits.
func digits(number string) string {
	if e := strings.IndexAny(number, "eE"); e >= 0 {
		number = number[:e]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "+-0")
}

// widen returns the number v as a kind that is at least as wide, or nil when that would lose a digit.
func widen(v abi.Value, kind abi.Kind) abi.Value {
	switch {
	case v.IsNull() || v.Kind() == kind:
		return v
	case kind.IsInt():
		return abi.Int(kind, v.Int())
	default:
		return float(kind, string(java.AppendText(nil, v)))
	}
}
