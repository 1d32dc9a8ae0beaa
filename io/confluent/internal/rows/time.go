package rows

import (
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

const (
	secondsPerDay = 24 * 60 * 60
	// The years 0000 to 9999 are SQL's range. A number in too small a unit mostly falls outside it.
	firstSecond = -62_167_219_200
	lastSecond  = 253_402_300_799
)

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// unit is the precision in which the type is counted as a number: 3, 6 or 9.
func (t *Type) unit() int { return max(3, (t.precision+2)/3*3) }

// moment reads a date, time or timestamp, in UTC. A time of day gets the date 1970-01-01.
func (t *Type) moment(d abi.Data) (m time.Time, err error) {
	if d.Kind() == abi.KindString {
		m, err = t.parseMoment(d.Text())
	} else {
		m, err = t.countMoment(d)
	}
	switch second := m.Unix(); {
	case err != nil:
	case t.kind == kindTime && (second < 0 || second >= secondsPerDay):
		err = t.misfit("is not within a day, so it is not a valid")
	case second < firstSecond || second > lastSecond:
		err = t.misfit("is outside the years 0000 to 9999, so it is not a valid")
	case t.kind == kindDate && (second%secondsPerDay != 0 || m.Nanosecond() != 0):
		err = t.misfit("has a time of day, so it is not a valid")
	case int64(m.Nanosecond())%powersOfTen[9-t.precision] != 0:
		err = t.misfit("has too many digits after the second for")
	}
	return m.UTC(), err
}

// countMoment reads a number. Its unit comes from the value's kind, or else from its schema. Otherwise it is a bare number.
func (t *Type) countMoment(d abi.Data) (time.Time, error) {
	of, hasUnit := timeTypeOf(d.Schema)
	switch k := d.Kind(); {
	case k == abi.KindDate || k == abi.KindTime || k == abi.KindTimestamp:
		of = plainTypes[k]
	case !k.IsInt():
		return time.Time{}, t.wrongKind(d)
	case hasUnit:
	case d.Schema != nil && strings.HasPrefix(d.Schema.Name, debeziumTime):
		return time.Time{}, t.misfit("is a year or a duration, so it is not a valid")
	case t.kind == kindDate:
		of = *t
	default:
		unit, err := t.bareUnit(d.Int())
		return sinceEpoch(d.Int(), unit), err
	}
	if (of.kind == kindTime) != (t.kind == kindTime) {
		return time.Time{}, t.misfit("is a " + kindNames[of.kind] + ", so it is not a valid")
	}
	if of.kind == kindDate {
		// The days are clamped so that the product cannot overflow. A clamped value is still out of range.
		return time.Unix(min(max(d.Int(), firstSecond), lastSecond)*secondsPerDay, 0), nil
	}
	return sinceEpoch(d.Int(), of.unit()), nil
}

// sinceEpoch returns the time n units after the start of 1970. The unit is given as digits after the second.
func sinceEpoch(n int64, unit int) time.Time {
	second, fraction := java.FloorDiv(n, powersOfTen[unit])
	return time.Unix(second, fraction*powersOfTen[9-unit])
}

// layouts are ordered from the most common one without a zone to the most common one with a zone. time.Parse accepts a
// fraction of a second without it being in the layout.
var layouts = [...]string{
	"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05Z0700", time.RFC3339,
}

// parseMoment reads SQL's and ISO 8601's texts.
func (t *Type) parseMoment(text string) (time.Time, error) {
	const date = len(time.DateOnly)
	switch {
	case t.kind == kindTime:
		text = "1970-01-01T" + text
	case len(text) == date || len(text) == date+1 && text[date] == 'Z':
		text = text[:date] + "T00:00:00" + text[date:]
	case len(text) > date && text[date] == ' ':
		text = text[:date] + "T" + text[date+1:]
	}
	// A layout that fails is slower than one that matches, so a type with a zone tries them in reverse order.
	for i := range layouts {
		layout := layouts[i]
		if t.kind == kindInstant {
			layout = layouts[len(layouts)-1-i]
		}
		m, err := time.ParseInLocation(layout, text, time.UTC)
		if err != nil {
			continue
		}
		_, offset := m.Zone()
		switch {
		case t.kind == kindInstant && !strings.Contains(layout, "Z"):
			return m, t.misfit("has no zone, such as Z or +01:00, so it is not a valid")
		case t.kind != kindInstant && offset != 0:
			return m, t.misfit("has a zone other than UTC, which would be lost in")
		case pastNanos(text):
			return m, t.misfit("has too many digits after the second for")
		}
		return m, nil
	}
	return time.Time{}, t.misfit("is not SQL's or ISO 8601's text for")
}

// pastNanos reports whether the text has digits that time.Parse silently drops.
func pastNanos(text string) bool {
	fraction := text[strings.IndexAny(text, ".,")+1:]
	digits := fraction[:len(fraction)-len(strings.TrimLeft(fraction, "0123456789"))]
	return len(strings.TrimRight(digits, "0")) > 9
}
