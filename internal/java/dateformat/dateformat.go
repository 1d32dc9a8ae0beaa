// Package dateformat formats and parses by the patterns of Java's SimpleDateFormat,
// in UTC and US English, with weeks from Sunday, and Julian before 1582.
//
// It differs from Java in three ways. It refuses a date that does not exist, one whose fields disagree, and one
// that is followed by text which would change it, such as a zone that the pattern lacks. Three or more S after the seconds are a
// fraction of a second, as are more than three digits there; Java counts
// milliseconds, and so reads .123456 as two minutes. And of the zones' names it
// reads only the common few, whose offset does not depend on the date.
package dateformat

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/internal/java"
)

// An Instant is a point in time.
type Instant struct {
	Millis int64 // since 1970-01-01T00:00Z
	Nanos  int64 // past that millisecond
}

// A Format is a compiled pattern. It is safe for concurrent use.
type Format struct {
	elements []element
	// A year of two digits lies in the century that starts 80 years before the pattern was compiled.
	century time.Time
}

// An element is a run of one letter, or else literal text.
type element struct {
	letter   byte
	count    int
	text     string
	fraction bool // an S that follows the seconds
}

const (
	letters       = "GyYMLwWDdFEuaHkKhmsSzZX"
	nanosPerMilli = 1_000_000
	nanoDigits    = 9
	utcName       = "Coordinated Universal Time"
)

var (
	months   = strings.Fields("January February March April May June July August September October November December")
	weekdays = strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
	eras     = []string{"BC", "AD"}
	halves   = []string{"AM", "PM"}
)

// Compile reads what SimpleDateFormat's constructor reads.
func Compile(pattern string) (*Format, error) {
	f := &Format{century: time.Now().UTC().AddDate(-80, 0, 0)}
	quoted := false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case strings.HasPrefix(pattern[i:], "''"):
			f.addText("'")
			i++
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			f.addText(pattern[i : i+1])
		case strings.IndexByte(letters, c) < 0:
			return nil, errors.New("the letter " + string(c) + " means nothing in a date pattern; for the letter itself, write '" + string(c) + "'")
		default:
			count := len(pattern[i:]) - len(strings.TrimLeft(pattern[i:], string(c)))
			if c == 'X' && count > 3 {
				return nil, errors.New("an ISO 8601 zone is X, XX or XXX")
			}
			f.elements = append(f.elements, element{letter: c, count: count, fraction: c == 'S' && f.endsInSeconds()})
			i += count - 1
		}
	}
	if quoted {
		return nil, errors.New("a quote is not closed; for the sign itself, write ''")
	}
	return f, nil
}

func (f *Format) addText(text string) {
	if n := len(f.elements); n == 0 || f.elements[n-1].letter != 0 {
		f.elements = append(f.elements, element{})
	}
	f.elements[len(f.elements)-1].text += text
}

func (f *Format) endsInSeconds() bool {
	last := len(f.elements) - 1
	if last > 0 && (f.elements[last].text == "." || f.elements[last].text == ",") {
		last--
	}
	return last >= 0 && f.elements[last].letter == 's'
}

// weekday is 0 for a Sunday.
func weekday(days int64) int64 {
	_, n := java.FloorDiv(days+4, 7)
	return n
}

// Append appends t as the pattern shows it.
func (f *Format) Append(dst []byte, t Instant) []byte { return f.appendEarlier(dst, t, 0) }

// AppendGregorian is like Append, but is Gregorian before 1582 too, as ISO 8601 and java.time are.
func (f *Format) AppendGregorian(dst []byte, t Instant) []byte {
	// That calendar repeats every 400 years, weekdays included. So an early date is shown as a later one with another year.
	const millisPerCycle = 146_097 * java.MillisPerDay
	const startOf1600 = -135_140 * java.MillisPerDay
	var cycles int64
	if t.Millis < startOf1600 {
		cycles = (startOf1600-t.Millis)/millisPerCycle + 1
	}
	t.Millis += cycles * millisPerCycle
	return f.appendEarlier(dst, t, 400*cycles)
}

// appendEarlier appends t with the given number of years taken off its year.
func (f *Format) appendEarlier(dst []byte, t Instant, years int64) []byte {
	days, millis := java.FloorDiv(t.Millis, java.MillisPerDay)
	year, month, day := java.Civil(days)
	hour := millis / 3_600_000
	dayOfWeek := weekday(days)
	for _, e := range f.elements {
		var n int64
		switch e.letter {
		case 0:
			dst = append(dst, e.text...)
			continue
		case 'G', 'E', 'a', 'z', 'Z', 'X':
			dst = append(dst, e.word(year-years, dayOfWeek, hour)...)
			continue
		case 'M', 'L':
			n = month
			if e.count >= 3 {
				dst = append(dst, e.abbreviate(months[month-1])...)
				continue
			}
		case 'S':
			n = millis % 1000
			if e.fraction && e.count > 3 {
				start := len(dst)
				dst = appendNumber(dst, n*nanosPerMilli+t.Nanos, nanoDigits)
				dst = append(dst, strings.Repeat("0", max(0, e.count-nanoDigits))...)[:start+e.count]
				continue
			}
		case 'y':
			n = max(year-years, 1-(year-years))
		case 'Y', 'w':
			// Week 1 holds 1 January, so a week belongs to the year of its Saturday.
			saturday := days + 6 - dayOfWeek
			n, _, _ = java.Civil(saturday)
			if e.letter == 'w' {
				n = (saturday-java.Days(n, 1, 1))/7 + 1
			} else {
				n -= years
			}
		case 'W':
			n = (days+6-dayOfWeek-java.Days(year, month, 1))/7 + 1
		case 'F':
			n = (days-java.Days(year, month, 1))/7 + 1
		case 'D':
			n = days - java.Days(year, 1, 1) + 1
		case 'd':
			n = day
		case 'u':
			n = (dayOfWeek+6)%7 + 1
		case 'H':
			n = hour
		case 'k':
			n = (hour+23)%24 + 1
		case 'K':
			n = hour % 12
		case 'h':
			n = (hour+11)%12 + 1
		case 'm':
			n = millis / 60_000 % 60
		case 's':
			n = millis / 1000 % 60
		}
		if e.letter|0x20 == 'y' && e.count == 2 {
			n %= 100
		}
		dst = appendNumber(dst, n, e.count)
	}
	return dst
}

func (e element) word(year, dayOfWeek, hour int64) string {
	switch {
	case e.letter == 'G':
		return eras[min(max(year, 0), 1)]
	case e.letter == 'E':
		return e.abbreviate(weekdays[dayOfWeek])
	case e.letter == 'a':
		return halves[hour/12]
	case e.letter == 'Z':
		return "+0000"
	case e.letter == 'X':
		return "Z"
	case e.count < 4:
		return "UTC"
	default:
		return utcName
	}
}

func (e element) abbreviate(name string) string {
	if e.count < 4 {
		return name[:3]
	}
	return name
}

func appendNumber(dst []byte, n int64, width int) []byte {
	if n < 0 {
		dst = append(dst, '-')
		n = -n
	}
	for rest := n / 10; width > 1; rest, width = rest/10, width-1 {
		if rest == 0 {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, n, 10)
}
