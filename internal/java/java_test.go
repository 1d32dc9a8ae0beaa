package java

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestDaysUndoesCivil(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		days := rapid.OneOf(rapid.Int64Range(-1e9, 1e9), rapid.Int64Range(cutover-800, cutover+800)).Draw(t, "days")
		if got := Days(Civil(days)); got != days {
			t.Fatalf("day %d comes back as %d", days, got)
		}
	})
	if y, m, d := Civil(cutover - 1); y != 1582 || m != 10 || d != 4 {
		t.Errorf("the last Julian day is %d-%d-%d", y, m, d)
	}
}

func TestParseFloat(t *testing.T) {
	for text, want := range map[string]float64{"\t1.5\n": 1.5, "2f": 2, "3.D": 3, "0x1.8p1": 3, "-Infinity": math.Inf(-1), "1e-999": 0} {
		if got, ok := ParseFloat(text, 64); !ok || got != want {
			t.Errorf("%q: got %v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", "f", "inf", "nan", "NaNf", "0x10", "0x1_0p0", "1e999", "1ff"} {
		if got, ok := ParseFloat(text, 64); ok {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestTruncate(t *testing.T) {
	for text, want := range map[string]int64{"-1.9": -1, "9223372036854775807.9": math.MaxInt64, "1e18": 1e18, "1e-2000000000": 0, "0e2000000000": 0} {
		d, _ := ParseDecimal(text)
		if got, ok := d.Truncate(); !ok || got != want {
			t.Errorf("%s: got %d, %v", text, got, ok)
		}
	}
	for _, text := range []string{"9223372036854775808", "1e19", "1e2000000000"} {
		d, _ := ParseDecimal(text)
		if got, ok := d.Truncate(); ok {
			t.Errorf("%s is cut to %d", text, got)
		}
	}
}
