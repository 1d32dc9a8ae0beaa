package dateformat

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

// internal/testing/oracle compares random patterns with Java's; these tests hold what that cannot.

func compile(t *testing.T, pattern string) *Format {
	t.Helper()
	f, err := Compile(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestInstantsComeBack(t *testing.T) {
	f := compile(t, "G yyyy-MM-dd'T'HH:mm:ss.SSSSSSSSSXXX")
	rapid.Check(t, func(t *rapid.T) {
		want := Instant{rapid.Int64Range(-1e17, 1e17).Draw(t, "millis"), rapid.Int64Range(0, nanosPerMilli-1).Draw(t, "nanos")}
		text := string(f.Append(nil, want))
		if got, ok := f.Parse(text); !ok || got != want {
			t.Fatalf("%v is written as %s, and read as %v", want, text, got)
		}
	})
}

func TestTwoDigitYears(t *testing.T) {
	f := compile(t, "yy-MM")
	f.century = time.Date(1946, 6, 15, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]int{"45-01": 2045, "46-06": 2046, "46-07": 1946, "47-01": 1947, "00-01": 2000, "1900-01": 1900} {
		if got, ok := f.Parse(text); !ok || time.UnixMilli(got.Millis).UTC().Year() != want {
			t.Errorf("%s is read as %v", text, time.UnixMilli(got.Millis).UTC())
		}
	}
}

func TestAnyTextIsReadOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, err := Compile(rapid.StringMatching(`[yYMdEsSzX.' ]{0,8}`).Draw(t, "pattern"))
		if err != nil {
			return
		}
		text := rapid.StringMatching(`([0-9]{1,12}|[-+:. Zé]|GMT|Jan){0,6}`).Draw(t, "text")
		if got, ok := f.Parse(text); ok && (got.Nanos < 0 || got.Nanos >= nanosPerMilli) {
			t.Fatalf("%q is read as %v", text, got)
		}
	})
}
