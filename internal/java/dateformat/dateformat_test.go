package dateformat

import (
	"errors"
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
		if got, err := f.Parse(text); err != nil || got != want {
			t.Fatalf("%v is written as %s, and read as %v", want, text, got)
		}
	})
}

func TestTwoDigitYears(t *testing.T) {
	f := compile(t, "yy-MM")
	f.century = time.Date(1946, 6, 15, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]int{"45-01": 2045, "46-06": 2046, "46-07": 1946, "47-01": 1947, "00-01": 2000, "1900-01": 1900} {
		if got, err := f.Parse(text); err != nil || time.UnixMilli(got.Millis).UTC().Year() != want {
			t.Errorf("%s is read as %v", text, time.UnixMilli(got.Millis).UTC())
		}
	}
}

func TestNoInstantIsMadeUp(t *testing.T) {
	const date, seconds = "yyyy-MM-dd", "yyyy-MM-dd'T'HH:mm:ss"
	for _, c := range []struct {
		pattern, text string
		want          error
	}{
		{date, "2024-13-01", ErrOutOfRange},
		{date, "2023-02-29", ErrOutOfRange},
		{date, "0000-00-00", ErrOutOfRange},
		{date, "06-05-2024", ErrOutOfRange},
		{date, "2024-02-29", nil},
		{seconds, "2024-05-06T24:01:00", ErrOutOfRange},
		{seconds, "2024-05-06T24:00:00", nil},
		{seconds, "2016-12-31T23:59:60", nil},
		{"h:mm a", "13:00 PM", ErrOutOfRange},
		{"hh:mm", "13:00", nil},
		{date, "2024-05-06T23:00:00-05:00", nil},
		{"yyyy-MM", "2024-05-06", nil},
		{date, "2024-05-06 BC", ErrTextLeft},
		{seconds, "2024-05-06T07:08:09.123Z", nil},
		{seconds, "2024-05-06T07:08:09+00:00", nil},
		{seconds, "2024-05-06T07:08:09.123+02:00", ErrTextLeft},
		{seconds, "2024-05-06T07:08:09-05:00", ErrTextLeft},
		{seconds, "2024-05-06T07:08:09 PM", ErrTextLeft},
		{seconds + "X", "2024-05-06T07:08:09+05:30", ErrTextLeft},
		{seconds + "X", "2024-05-06T07:08:09+05:00", nil},
		{seconds, "2024-05-06T07:08:09.123 +0000 UTC", nil},
		{seconds, "2024-05-06T07:08:09Z[UTC]", nil},
		{seconds, "2024-05-06T07:08:09z", nil},
		{seconds, "2024-05-06T07:08:09 GMT+00:00", nil},
		{seconds, "2024-05-06T07:08:09 GMT+00:30", ErrTextLeft},
		{seconds, "2024-05-06T07:08:09 +0200 CEST", ErrTextLeft},
		{seconds + " Z", "2024-05-06T07:08:09 +0200 CEST", nil},
		{seconds + " Z", "2024-05-06T07:08:09 +0200 (Central European Summer Time)", nil},
		{seconds + " Z", "2024-05-06T07:08:09 +0200 PM", ErrTextLeft},
		{seconds + " z", "2024-05-06T07:08:09 UTC+00:00", nil},
		{seconds + " z", "2024-05-06T07:08:09 UTC+02:00", ErrTextLeft},
		{"YYYY-MM-dd", "2024-05-06", ErrContradiction},
		{"YYYY-ww-u MM-dd", "2024-19-1 05-06", nil},
		{"yyyy-MM-DD", "2024-05-06", ErrContradiction},
		{"yyyy-MM-DD", "2024-05-127", nil},
		{"HH:mm a", "01:00 PM", ErrContradiction},
		{"HH:mm a", "12:30 AM", ErrContradiction},
		{"HH:mm a", "13:00 PM", nil},
		{seconds + "XXX", "2024-05-06T07:08:09+02:00[Europe/Amsterdam]", nil},
	} {
		if _, err := compile(t, c.pattern).Parse(c.text); !errors.Is(err, c.want) {
			t.Errorf("%s by %s: got %v, want %v", c.text, c.pattern, err, c.want)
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
		if got, err := f.Parse(text); err == nil && (got.Nanos < 0 || got.Nanos >= nanosPerMilli) {
			t.Fatalf("%q is read as %v", text, got)
		}
	})
}
