package oracle_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/internal/testing/oracle"
)

type (
	sample = *oracle.Case
	aspect = oracle.Aspect
)

const results = oracle.Key | oracle.Value | oracle.Headers

// rules are the differences that are meant. Each has a row of its name in docs/compatibility.md.
var rules = []oracle.Rule{
	{Name: "unchanged-value", Excuses: oracle.Value, Applies: func(c sample, _ aspect) bool {
		return !ran(c, `\$Value`) && oracle.SameBytes(c.Ferrule.Record.Value, c.In.Value)
	}},
	{Name: "unchanged-header", Excuses: oracle.Headers, Applies: keptHeaders},
	ferruleRefuses("schema-mismatch", `does not fit that|is not a string in base64`),
	ferruleRefuses("text-after-json", `not JSON: unexpected text`),
	ferruleRefuses("not-text", `not text in converter.encoding|that converter.encoding lacks`),
	ferruleRefuses("out-of-range", `is out of the range of|is too far from 1970|cannot hold the replacement|does not read as float32`),
	ferruleRefuses("no-boolean", `that is neither true nor false`),
	ferruleRefuses("no-such-date", `a date or time that does not exist|fields that disagree`),
	ferruleRefuses("text-after-date", `has text after what format reads`),
	ferruleRefuses("name-clash", `would be there twice|the same flat name`),
	ferruleRefuses("bad-replacement", `(?s)^config: .*the replacement has`),
	connectRefuses("schemaless-logical", `class java\.(util\.Date|math\.BigDecimal) (does not have corresponding|which is not supported)`),
	connectRefuses("decimal-scale", `mismatching scale`),
	connectRefuses("struct-default", `Invalid default value`),
	connectRefuses("rename-absent", `^transforming: .* is not a valid field name`),
	connectRefuses("cast-logical", `^writing: .*Invalid type for (Date|Time|Timestamp|Decimal), expected`),
	connectRefuses("empty-message", `^reading .* but found MISSING`),
	{Name: "unread-part", Excuses: oracle.ConnectFails, Applies: func(c sample, _ aspect) bool {
		keyIsWritten := c.Type("key.converter") == "JsonConverter" && c.Ferrule.Record != nil
		return strings.HasPrefix(c.Connect.Error, "reading the value") && !names(c, `\$Value|ValueToKey|RecordIsTombstone`) ||
			strings.HasPrefix(c.Connect.Error, "reading the key") && !names(c, `\$Key|ValueToKey`) && !keyIsWritten
	}},
	{Name: "digits", Excuses: results | oracle.FerruleFails | oracle.ConnectFails, Applies: func(c sample, _ aspect) bool {
		return longNumber.Match(c.In.Key) || longNumber.Match(c.In.Value)
	}},
	{Name: "fractions", Excuses: results, Applies: func(c sample, a aspect) bool {
		return meetsFractions(c) && sameWithout(c, a, digitsOrEpoch)
	}},
	{Name: "before-1970", Excuses: results, Applies: func(c sample, a aspect) bool {
		return ran(c, `^(Cast|HeaderFrom)`) && has(*c.Ferrule.Record, `(1969|1[0-8]\d\d)-`) && sameWithout(c, a, beforeEpoch)
	}},
	{Name: "bytes-as-text", Excuses: results, Applies: func(c sample, a aspect) bool {
		return sameAfter(c, a, func(connect, ferrule []byte) []byte {
			if like := address.ReplaceAllString(regexp.QuoteMeta(string(connect)), `[A-Za-z0-9+/=]*`); bytes.Contains(connect, []byte("[B@")) && regexp.MustCompile("^"+like+"$").Match(ferrule) {
				return ferrule
			}
			return connect
		})
	}},
	{Name: "header-guess", Excuses: oracle.Headers, Applies: func(c sample, a aspect) bool {
		return ran(c, `^InsertHeader.*literal=(12:30|1::2)$`) && sameAfter(c, a, func(connect, ferrule []byte) []byte {
			if first, _, cut := bytes.Cut(bytes.Trim(ferrule, `"`), []byte(":")); cut && bytes.Equal(first, connect) {
				return ferrule
			}
			return connect
		})
	}},
	{Name: "rename-excluded", Excuses: oracle.Value, Applies: func(c sample, _ aspect) bool {
		return ran(c, `^ReplaceField\$Value exclude=a renames=a:b$`)
	}},
	{Name: "nan-bits", Excuses: oracle.Key | oracle.Value, Applies: func(c sample, a aspect) bool {
		return sameOnceBoth(c, a, func(p []byte) []byte {
			if len(p) == 8 && math.IsNaN(math.Float64frombits(binary.BigEndian.Uint64(p))) {
				return []byte("NaN")
			}
			return p
		})
	}},
	{Name: "hoisted-order", Excuses: oracle.Key | oracle.Headers, Applies: func(c sample, a aspect) bool {
		return ran(c, `^HoistField\$Value`) && ran(c, `^(Cast|Flatten|InsertField|MaskField|ReplaceField|TimestampConverter|HeaderFrom)\$Value`) && sameOnceBoth(c, a, sorted)
	}},
	{Name: "java-17-order", Excuses: results, Applies: func(c sample, a aspect) bool {
		return c.Java < 19 && ran(c, `^(Cast|HeaderFrom|InsertField|MaskField|TimestampConverter)\$Key`) &&
			sameOnceBoth(c, a, func(text []byte) []byte {
				// The same key may show another difference too.
				text = roundScientific(text)
				if meetsFractions(c) {
					text = blank(text, digitsOrEpoch)
				}
				return sorted(text)
			})
	}},
	{Name: "java-17-floats", Excuses: results, Applies: func(c sample, a aspect) bool {
		return c.Java < 19 && sameOnceBoth(c, a, roundScientific)
	}},
}

var (
	longNumber    = regexp.MustCompile(`18446744073709551617|3.14159265358979323846|1e400`)
	digitsOrEpoch = regexp.MustCompile(`Wed, 31 Dec|Thu, 1 Jan|[AP]M|-?\d+`)
	beforeEpoch   = regexp.MustCompile(`(1969|1[0-8]\d\d)-\d\d-\d\dT?(\d\d:\d\d:\d\d\.\d{3}Z)?|\d\d:\d\d:\d\d\.\d{3}Z`)
	address       = regexp.MustCompile(`\\\[B@[0-9a-f]+`)        // as QuoteMeta leaves it
	scientific    = regexp.MustCompile(`\d\.\d+E-?\d+|\b2e23\b`) // as Java prints it, or as the input has it
)

// meetsFractions reports whether a TimestampConverter had to do with a fraction that is not three digits.
func meetsFractions(c sample) bool {
	const converter, fineUnit = `^TimestampConverter.*`, ` unix.precision=(micro|nano)seconds`
	return ran(c, converter+`ss\.SSSS`) || ran(c, converter+` target.type=unix`+fineUnit) ||
		ran(c, converter+fineUnit) && has(c.In, `(^|:)-\d`) || ran(c, converter) && has(c.In, `:\d\d\.\dZ`)
}

func roundScientific(text []byte) []byte {
	return scientific.ReplaceAllFunc(text, func(number []byte) []byte {
		f, _ := strconv.ParseFloat(string(number), 64)
		if math.Abs(math.Log10(f)) < 38 {
			f = float64(float32(f))
		}
		return strconv.AppendFloat(nil, f, 'e', -1, 64)
	})
}

func ferruleRefuses(name, message string) oracle.Rule {
	pattern := regexp.MustCompile(message)
	return oracle.Rule{Name: name, Excuses: oracle.FerruleFails, Applies: func(c sample, _ aspect) bool { return pattern.MatchString(c.Ferrule.Error) }}
}

func connectRefuses(name, message string) oracle.Rule {
	pattern := regexp.MustCompile(message)
	return oracle.Rule{Name: name, Excuses: oracle.ConnectFails, Applies: func(c sample, _ aspect) bool { return pattern.MatchString(c.Connect.Error) }}
}
