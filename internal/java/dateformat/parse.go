package dateformat

import (
	"errors"
	"math"
	"slices"
	"strings"
)

// A parser reads one text into a calendar.
type parser struct {
	text      string
	at        int
	calendar  calendar
	century   int64 // the first year of the century in which two-digit years lie
	ambiguous bool  // the year has two digits, and is that first year
}

// These are the errors of [Format.Parse]. Java has only the first, and makes up an instant in the other cases.
var (
	ErrMismatch      = errors.New("the text does not match the pattern")
	ErrOutOfRange    = errors.New("a field is out of its range")
	ErrContradiction = errors.New("the fields disagree")
	ErrTextLeft      = errors.New("text that may change the instant follows the pattern")
)

// Parse reads an instant from the start of text. What follows may only make that instant more exact.
func (f *Format) Parse(text string) (Instant, error) {
	p := parser{text: text, century: int64(f.century.Year())}
	for i, e := range f.elements {
		if e.letter == 0 {
			if !strings.HasPrefix(text[p.at:], e.text) {
				return Instant{}, ErrMismatch
			}
			p.at += len(e.text)
			continue
		}
		// A number is limited to its pattern's width only if another number follows it directly.
		end := len(text)
		if e.isNumber() && i+1 < len(f.elements) && f.elements[i+1].isNumber() {
			end = p.at + e.count
		}
		for p.at < len(text) && (text[p.at] == ' ' || text[p.at] == '\t') {
			p.at++
		}
		if end > len(text) || p.at >= end || !p.field(e, end) {
			return Instant{}, ErrMismatch
		}
	}
	t, ok := p.calendar.instant()
	if p.ambiguous && t.Millis < f.century.UnixMilli() {
		p.calendar.value['y'] += 100
		p.calendar.value['Y'] += 100
		t, ok = p.calendar.instant()
	}
	switch {
	case !ok || p.at == 0:
		return Instant{}, ErrMismatch
	case !p.calendar.isInRange():
		return Instant{}, ErrOutOfRange
	case p.calendar.contradicts():
		return Instant{}, ErrContradiction
	case !p.restIsDetail():
		return Instant{}, ErrTextLeft
	}
	return t, nil
}

// restIsDetail reports whether the text after the pattern is no more than the time after a date, or
// the seconds or the fraction after a time, and the zone UTC. Another zone, or PM, would change the instant.
func (p *parser) restIsDetail() bool {
	rest := p.text[p.at:]
	hasHour := p.calendar.stamp['H'] != 0 || p.calendar.stamp['K'] != 0
	if !hasHour && len(rest) > 1 && (rest[0] == 'T' || rest[0] == ' ') && rest[1] >= '0' && rest[1] <= '9' {
		return true
	}
	if p.calendar.hasZone {
		rest = strings.TrimLeft(rest, ":0 ") // A single X reads only the hours of an offset.
		return isZoneName(strings.TrimSpace(rest)) || isUTC(rest)
	}
	detail := ":.,0123456789"
	if !hasHour {
		detail += "-/" // After a time, a hyphen is the sign of an offset.
	}
	return isUTC(strings.TrimLeft(rest, detail))
}

// isZoneName is true of what Java, JavaScript and Go print after an offset: [Europe/Paris], (Central European Time) and CET.
func isZoneName(text string) bool {
	isEnclosed := strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") || strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")")
	return isEnclosed || len(text) >= 3 && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}

var utcWords = []string{"Z", "UTC", "GMT", "Etc/", "+00:00", "+0000", "+00", "-00:00", "-0000", " ", "\t", "\r", "\n", "[", "]", "(", ")"}

// isUTC reports whether text names no zone but UTC. It may name that twice, as in "+0000 UTC" and "Z[UTC]".
func isUTC(text string) bool {
	p := parser{text: text}
	for p.at < len(text) {
		if !slices.ContainsFunc(utcWords, p.take) {
			return false
		}
	}
	return true
}

func (e element) isNumber() bool {
	switch e.letter {
	case 0, 'G', 'E', 'a', 'z', 'Z', 'X':
		return false
	case 'M', 'L':
		return e.count < 3
	default:
		return true
	}
}

func (p *parser) field(e element, end int) bool {
	switch {
	case e.isNumber():
		return p.number(e, end)
	case e.letter == 'G':
		return p.name('G', eras, 0)
	case e.letter == 'E':
		return p.name('E', weekdays, 0)
	case e.letter == 'a':
		return p.name('a', halves, 0)
	case e.letter == 'M' || e.letter == 'L':
		return p.name('M', months, 1)
	case e.letter == 'X':
		p.calendar.hasZone = true
		p.calendar.offset = 0
		return p.at < len(p.text) && p.text[p.at] == 'Z' && p.take("Z") || p.zoneOffset(e.count == 1, e.count == 3, 2)
	default:
		p.calendar.hasZone = true
		return p.zone()
	}
}

func (p *parser) number(e element, end int) bool {
	negative := p.take("-")
	digits := p.digits(end - p.at)
	if e.fraction && digits != "" && !negative && (e.count >= 3 || len(digits) > 3) {
		var nanos int64
		for i := range nanoDigits {
			nanos *= 10
			if i < len(digits) {
				nanos += int64(digits[i] - '0')
			}
		}
		p.calendar.set('S', nanos/nanosPerMilli)
		p.calendar.nanos = nanos % nanosPerMilli
		return true
	}
	n := valueOf(digits)
	if digits == "" || n > math.MaxInt32 {
		return false
	}
	if negative {
		n = -n
	}
	letter := e.letter
	switch {
	case letter|0x20 == 'y' && e.count <= 2 && len(digits) == 2 && !negative:
		p.ambiguous = n == p.century%100
		n = p.century + (n+100-p.century%100)%100
	case letter == 'k' && n == 24, letter == 'h' && n == 12:
		n = 0
	case letter == 'u':
		n %= 7
	}
	if i := strings.IndexByte("Lkhu", letter); i >= 0 {
		letter = "MHKE"[i]
	}
	p.calendar.set(letter, n)
	return true
}

// valueOf stops counting past the range of an int32.
func valueOf(digits string) (n int64) {
	for i := 0; i < len(digits) && n <= math.MaxInt32; i++ {
		n = 10*n + int64(digits[i]-'0')
	}
	return n
}

func (p *parser) digits(most int) string {
	start := p.at
	for p.at < len(p.text) && p.at-start < most && p.text[p.at] >= '0' && p.text[p.at] <= '9' {
		p.at++
	}
	return p.text[start:p.at]
}

// take skips word if it is next, ignoring case.
func (p *parser) take(word string) bool {
	end := p.at + len(word)
	if end > len(p.text) || !strings.EqualFold(p.text[p.at:end], word) {
		return false
	}
	p.at = end
	return true
}

// name reads one of names, whole or as its first three letters.
func (p *parser) name(letter byte, names []string, first int) bool {
	for i, name := range names {
		if p.take(name) || len(name) > 3 && p.take(name[:3]) {
			p.calendar.set(letter, int64(first+i))
			return true
		}
	}
	return false
}

var zones = []struct {
	name  string
	hours int64
}{
	{"UTC", 0}, {utcName, 0}, {"WET", 0}, {"WEST", 1}, {"CET", 1}, {"CEST", 2}, {"EET", 2}, {"EEST", 3}, {"JST", 9},
	{"EST", -5}, {"EDT", -4}, {"CST", -6}, {"CDT", -5}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7},
}

func (p *parser) zone() bool {
	if p.take("GMT") {
		p.calendar.offset = 0
		return p.at == len(p.text) || p.text[p.at] != '+' && p.text[p.at] != '-' || p.zoneOffset(false, true, 1)
	}
	for _, z := range zones {
		if p.take(z.name) {
			p.calendar.offset = z.hours * 60
			return true
		}
	}
	return p.zoneOffset(false, false, 2)
}

func (p *parser) zoneOffset(hoursOnly, colon bool, minHourDigits int) bool {
	negative := p.take("-")
	if !negative && !p.take("+") {
		return false
	}
	hours, minutes := p.digits(2), "00"
	if !hoursOnly {
		if colon && !p.take(":") {
			return false
		}
		minutes = p.digits(2)
	}
	p.calendar.offset = valueOf(hours)*60 + valueOf(minutes)
	if negative {
		p.calendar.offset = -p.calendar.offset
	}
	return len(hours) >= minHourDigits && len(minutes) == 2 && valueOf(hours) < 24 && valueOf(minutes) < 60
}
