package rows

import (
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// Input says how to read the values whose meaning no schema gives.
type Input struct {
	// TimeUnit is one of TimeUnits. It is the unit of a bare number in a column of times or timestamps.
	// If it is empty, a number whose unit is in doubt is an error.
	TimeUnit string
	// DecimalMode is one of DecimalModes, or empty if it is not known.
	DecimalMode string
	// FromDebezium says that the rows are known to be Debezium's, whose decimals are base64 by default.
	FromDebezium bool
}

const (
	// ColumnUnit is the time unit that takes each number in the unit of its column's precision.
	ColumnUnit = "precision"

	preciseMode = "precise"
)

var (
	// TimeUnits are the choices for [Input.TimeUnit].
	TimeUnits = []string{"seconds", "milliseconds", "microseconds", "nanoseconds", ColumnUnit}
	// DecimalModes are the values of Debezium's decimal.handling.mode.
	DecimalModes = []string{preciseMode, "string", "double"}

	unitDigits = map[string]int{"seconds": 0, "milliseconds": 3, "microseconds": 6, "nanoseconds": 9}
)

// A timestamp of the years up to 9999 falls before 1979 if it is read in too fine a unit. One from the spring of 1970 on
// falls after 2261 if it is read in too coarse a unit.
var (
	firstSureSecond = time.Date(1979, time.January, 1, 0, 0, 0, 0, time.UTC).Unix()
	endSureSecond   = time.Date(2262, time.January, 1, 0, 0, 0, 0, time.UTC).Unix()
)

// bareUnit returns the unit of a number that has no schema to give one, as digits after the second.
func (t *Type) bareUnit(n int64) (int, error) {
	if digits, ok := unitDigits[t.input.TimeUnit]; ok {
		return digits, nil
	}
	perSecond := powersOfTen[t.unit()]
	isSure := n/perSecond >= firstSureSecond && n/perSecond < endSureSecond
	if t.kind == kindTime {
		// A smaller number would also be a time of day in the next coarser unit.
		isSure = n >= secondsPerDay*perSecond/1000 && n < secondsPerDay*perSecond
	}
	if isSure || n == 0 || t.input.TimeUnit == ColumnUnit {
		return t.unit(), nil
	}
	return 0, fmt.Errorf("it is a number whose unit is in doubt for %s; set stream.time.unit to seconds, milliseconds, microseconds or nanoseconds", t.name())
}

// textNumber reads a number from text. With no schema, the text may be one of Debezium's decimals: the base64 of its
// digits, without the scale. Some texts, such as 1234, are valid in both ways.
func (t *Type) textNumber(d abi.Data) (java.Decimal, error) {
	n, isNumber := java.ParseDecimal(d.Text())
	var digits []byte
	if d.Schema == nil && len(d.Bytes()) <= maxNumberBytes && len(d.Bytes())%4 == 0 {
		decoded, err := base64.StdEncoding.AppendDecode(nil, d.Bytes())
		if err == nil {
			digits = decoded
		}
	}
	switch mode := t.input.DecimalMode; {
	case len(digits) == 0:
	case mode == preciseMode && t.kind == kindDecimal:
		return java.NewDecimal(digits, int32(t.scale)), nil
	case mode == preciseMode:
		return n, fmt.Errorf("it may be a decimal in base64, whose scale %s does not give; declare a DECIMAL with the source's scale", t.name())
	case mode == "" && (t.input.FromDebezium || !isNumber):
		return n, errors.New("it is text that may be one of Debezium's decimals in base64; set stream.decimal.handling.mode as it is set in Debezium, " +
			"whose default is precise, and make sure that the column is a DECIMAL with the source's scale")
	}
	if !isNumber {
		return n, t.notFinite()
	}
	return n, nil
}
