package java

import (
	"strconv"
	"time"
)

// GregorianCalendar is Julian before 15 October 1582. Days count from 1970-01-01, and year 0 is 1 BC.
const (
	cutover      = -141427
	julianMarch0 = -719470 // 1 March of the Julian year 0
	daysIn4Years = 4*365 + 1
)

// FloorDiv divides by a positive b and rounds down, so that the remainder is never negative.
func FloorDiv(a, b int64) (quotient, remainder int64) {
	quotient, remainder = a/b, a%b
	if remainder < 0 {
		return quotient - 1, remainder + b
	}
	return quotient, remainder
}

// Civil returns the date of a day in GregorianCalendar.
func Civil(days int64) (year, month, day int64) {
	if days >= cutover {
		y, m, d := time.Unix(days*(MillisPerDay/1000), 0).UTC().Date()
		return int64(y), int64(m), int64(d)
	}
	// In a year that starts in March the leap day comes last, and each five months have 153 days.
	year, quarters := FloorDiv(4*(days-julianMarch0)+3, daysIn4Years)
	month = (5*(quarters/4) + 2) / 153
	day = quarters/4 - (153*month+2)/5 + 1
	return year + (month+2)/12, (month+2)%12 + 1, day
}

// Days is the inverse of [Civil]. A month or day that is out of range rolls over.
func Days(year, month, day int64) int64 {
	years, month := FloorDiv(month-3, 12)
	year += years
	days := 365*year + (153*month+2)/5 + day - 1 + julianMarch0
	leaps, _ := FloorDiv(year, 4)
	centuries, _ := FloorDiv(year, 100)
	kept, _ := FloorDiv(year, 400)
	if gregorian := days + leaps - centuries + kept + 2; gregorian >= cutover {
		return gregorian
	}
	return days + leaps
}

// appendDate is java.util.Date.toString.
func appendDate(dst []byte, millis int64) []byte {
	days, _ := FloorDiv(millis, MillisPerDay)
	year, month, day := Civil(days)
	t := time.UnixMilli(millis).UTC()
	dst = append(t.AppendFormat(dst, "Mon "), time.Month(month).String()[:3]...)
	dst = t.AppendFormat(append(dst, ' ', '0'+byte(day/10), '0'+byte(day%10)), " 15:04:05 UTC ")
	return strconv.AppendInt(dst, max(year, 1-year), 10)
}
