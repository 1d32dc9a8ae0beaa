package dateformat

import (
	"math"

	"github.com/ferrule-connect/ferrule/internal/java"
)

// A calendar holds the parsed fields, indexed by their pattern letters. If two sets of fields
// determine the same thing, the set that was completed last wins, as in java.util.Calendar.
type calendar struct {
	value     ['z']int64
	stamp     ['z']int32 // when each was set; 0 if it was not
	lastStamp int32
	offset    int64 // the zone's, in minutes
	hasZone   bool
	nanos     int64
}

func (c *calendar) set(letter byte, n int64) {
	c.lastStamp++
	c.value[letter] = n
	c.stamp[letter] = c.lastStamp
}

func (c *calendar) or(letter byte, otherwise int64) int64 {
	if c.stamp[letter] == 0 {
		return otherwise
	}
	return c.value[letter]
}

// both returns when the later of two fields was set, if both were.
func (c *calendar) both(a, b byte) int32 {
	if c.stamp[a] == 0 || c.stamp[b] == 0 {
		return 0
	}
	return max(c.stamp[a], c.stamp[b])
}

// isInRange is false of a date or time that does not exist, such as 30 February. Java rolls those over into the next field.
func (c *calendar) isInRange() bool {
	within := func(letter byte, least, most int64) bool {
		return c.stamp[letter] == 0 || c.value[letter] >= least && c.value[letter] <= most
	}
	year, month := c.or('y', 1970), c.or('M', 1)
	if c.or('G', 1) == 0 {
		year = 1 - year
	}
	lastHour, lastHalfDayHour := int64(23), int64(11)
	if c.value['m'] == 0 && c.value['s'] == 0 && c.value['S'] == 0 {
		lastHour = 24 // ISO 8601 allows 24:00 for the end of a day.
	}
	if c.stamp['a'] == 0 {
		lastHalfDayHour = 23 // Many patterns have hh for HH.
	}
	lastDay := int64(31)
	// A month of a week-based year may lie in another calendar year.
	if month >= 1 && month <= 12 && c.stamp['Y'] == 0 && (year != 1582 || month != 10) {
		lastDay = java.Days(year, month+1, 1) - java.Days(year, month, 1)
	}
	const leapSecond = 60
	return within('M', 1, 12) && within('d', 1, lastDay) && within('D', 1, 366) && within('w', 1, 53) &&
		within('H', 0, lastHour) && within('K', 0, lastHalfDayHour) && within('m', 0, 59) && within('s', 0, leapSecond) && within('S', 0, 999)
}

// contradicts reports whether the instant has another month, day or half of the day than the text.
// Java overlooks those fields when the pattern has YYYY for yyyy, DD for dd, or HH for hh.
func (c *calendar) contradicts() bool {
	if c.stamp['a'] != 0 && c.hour()/12 != c.value['a'] {
		return true
	}
	if c.stamp['Y'] <= c.stamp['y'] && c.dayField() != 'D' {
		return false
	}
	_, month, day := java.Civil(c.days())
	return c.or('M', month) != month || c.or('d', day) != day
}

func (c *calendar) hour() int64 {
	if c.stamp['H'] == 0 || c.both('K', 'a') > c.stamp['H'] {
		return c.value['K'] + 12*c.value['a']
	}
	return c.value['H']
}

func (c *calendar) instant() (Instant, bool) {
	millis := ((c.hour()*60+c.value['m']-c.offset)*60+c.value['s'])*1000 + c.value['S']
	more, millis := java.FloorDiv(millis, java.MillisPerDay)
	days := c.days() + more
	const maxDays = math.MaxInt64/java.MillisPerDay - 1
	return Instant{days*java.MillisPerDay + millis, c.nanos}, days >= -maxDays && days <= maxDays
}

func (c *calendar) days() int64 {
	// inWeek returns the day in a week of a month or year whose first day is given.
	inWeek := func(first, week int64) int64 { return first - weekday(first) + 7*(week-1) + c.value['E'] }
	if c.stamp['Y'] > c.stamp['y'] {
		return inWeek(java.Days(c.value['Y'], 1, 1), c.or('w', 1))
	}
	year, month := c.or('y', 1970), c.or('M', 1)
	if c.or('G', 1) == 0 {
		year = 1 - year
	}
	switch c.dayField() {
	case 'D':
		return java.Days(year, 1, 1) + c.value['D'] - 1
	case 'w':
		return inWeek(java.Days(year, 1, 1), c.value['w'])
	case 'W':
		return inWeek(java.Days(year, month, 1), c.value['W'])
	case 'F':
		first, nth := java.Days(year, month, 1), c.or('F', 1)-1
		if nth < -1 { // It counts back from the month's end.
			first, nth = java.Days(year, month+1, 1), nth+1
		}
		return first + (c.value['E']-weekday(first)+7)%7 + 7*nth
	default:
		return java.Days(year, month, c.or('d', 1))
	}
}

// dayField returns the letter of the field that determines the day.
func (c *calendar) dayField() byte {
	field, best := byte('d'), c.stamp['d']
	consider := func(letter byte, stamp int32) {
		if stamp > best || stamp == best && stamp > 0 && c.stamp[letter] > c.stamp[field] {
			field, best = letter, stamp
		}
	}
	consider('D', c.stamp['D'])
	for _, week := range []byte("WFw") {
		consider(week, c.both(week, 'E'))
	}
	if best == 0 {
		consider('W', c.stamp['W'])
		consider('F', max(c.stamp['F'], c.stamp['E']))
		consider('w', c.stamp['w'])
	}
	return field
}
