package dateformat

import (
	"math"

	"github.com/ferrule-connect/ferrule/internal/java"
)

// A calendar holds the fields that were read, by their letters. Where they say
// the same thing in two ways, the way that was completed last counts, as in java.util.Calendar.
type calendar struct {
	value  ['z']int64
	turn   ['z']int32 // when each was set; 0 if it was not
	turns  int32
	offset int64 // the zone's, in minutes
	nanos  int64
}

func (c *calendar) set(letter byte, n int64) {
	c.turns++
	c.value[letter], c.turn[letter] = n, c.turns
}

func (c *calendar) or(letter byte, otherwise int64) int64 {
	if c.turn[letter] == 0 {
		return otherwise
	}
	return c.value[letter]
}

// both returns when the later of two fields was set, if both were.
func (c *calendar) both(a, b byte) int32 {
	if c.turn[a] == 0 || c.turn[b] == 0 {
		return 0
	}
	return max(c.turn[a], c.turn[b])
}

func (c *calendar) instant() (Instant, bool) {
	hour := c.value['H']
	if c.turn['H'] == 0 || c.both('K', 'a') > c.turn['H'] {
		hour = c.value['K'] + 12*c.value['a']
	}
	millis := ((hour*60+c.value['m']-c.offset)*60+c.value['s'])*1000 + c.value['S']
	more, millis := java.FloorDiv(millis, java.MillisPerDay)
	days := c.days() + more
	const maxDays = math.MaxInt64/java.MillisPerDay - 1
	return Instant{days*java.MillisPerDay + millis, c.nanos}, days >= -maxDays && days <= maxDays
}

func (c *calendar) days() int64 {
	// inWeek returns the day in a week of a month or year whose first day is given.
	inWeek := func(first, week int64) int64 { return first - weekday(first) + 7*(week-1) + c.value['E'] }
	if c.turn['Y'] > c.turn['y'] {
		return inWeek(java.Days(c.value['Y'], 1, 1), c.or('w', 1))
	}
	year, month := c.or('y', 1970), c.or('M', 1)
	if c.or('G', 1) == 0 {
		year = 1 - year
	}
	switch c.way() {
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

// way returns the letter of the field that settles the day.
func (c *calendar) way() byte {
	way, best := byte('d'), c.turn['d']
	consider := func(letter byte, turn int32) {
		if turn > best || turn == best && turn > 0 && c.turn[letter] > c.turn[way] {
			way, best = letter, turn
		}
	}
	consider('D', c.turn['D'])
	for _, week := range []byte("WFw") {
		consider(week, c.both(week, 'E'))
	}
	if best == 0 {
		consider('W', c.turn['W'])
		consider('F', max(c.turn['F'], c.turn['E']))
		consider('w', c.turn['w'])
	}
	return way
}
