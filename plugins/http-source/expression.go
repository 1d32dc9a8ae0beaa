package main

import (
	"errors"
	"math"
	"strconv"
	"time"
)

// These are the errors for which an expression's default counts.
var (
	errNoProperty = errors.New("the offset lacks the property; give it in " + initialSetting + `, or give a default, as in ${offset.key!"0"}`)
	errNoCursor   = errors.New("there is no cursor")
)

var errOverflow = errors.New("the result is too large for 64 bits")

// A kind is the type of an expression. It is known at configuration, so a mistake refuses the config.
type kind string

const (
	textKind   kind = "text"
	numberKind kind = "a number"
	dateKind   kind = "a date"
	// A quotient is held as its whole part. It must be made a number before it is used, where FreeMarker would keep a fraction.
	quotientKind kind = "a quotient"
)

// A value is an expression's result, in the field for its kind.
type value struct {
	text   string
	number int64
	date   time.Time
}

// An expression is a compiled FreeMarker expression.
type expression struct {
	kind     kind
	evaluate func(position) (value, error)
}

func constant(k kind, v value) expression {
	return expression{k, func(position) (value, error) { return v, nil }}
}

func propertyOf(name string) expression {
	return expression{textKind, func(at position) (value, error) {
		text, exists := at.reached.property(name)
		if !exists {
			return value{}, errNoProperty
		}
		return value{text: text}, nil
	}}
}

var pageCursor = expression{textKind, func(at position) (value, error) {
	if at.page == "" {
		return value{}, errNoCursor
	}
	return value{text: at.page}, nil
}}

var now = expression{dateKind, func(position) (value, error) { return value{date: time.Now()}, nil }}

// then returns the expression that converts e's result.
func (e expression) then(k kind, convert func(value) (value, error)) expression {
	return expression{k, func(at position) (value, error) {
		v, err := e.evaluate(at)
		if err != nil {
			return v, err
		}
		return convert(v)
	}}
}

// asText returns the expression as a template would print it.
func (e expression) asText() (expression, error) {
	switch e.kind {
	case textKind:
		return e, nil
	case numberKind:
		return e.then(textKind, func(v value) (value, error) { return value{text: strconv.FormatInt(v.number, 10)}, nil }), nil
	case dateKind:
		return e, errors.New("a date has no format; add ?long, ?iso_utc or ?string['PATTERN']")
	default:
		return e, errors.New("a quotient may have a fraction; put it in parentheses, and add ?long")
	}
}

// orElse returns e!fallback.
func (e expression) orElse(fallback expression) (expression, error) {
	if e.kind != fallback.kind {
		var err, fallbackErr error
		e, err = e.asText()
		fallback, fallbackErr = fallback.asText()
		if err != nil || fallbackErr != nil {
			return e, errors.New("a default is not of the same type as what it stands in for; put it right after the property")
		}
	}
	return expression{e.kind, func(at position) (value, error) {
		v, err := e.evaluate(at)
		if errors.Is(err, errNoProperty) || errors.Is(err, errNoCursor) {
			return fallback.evaluate(at)
		}
		return v, err
	}}, nil
}

// arithmetic returns the expression for one of + - * /.
func arithmetic(left expression, operator byte, right expression) (expression, error) {
	if left.kind != numberKind || right.kind != numberKind {
		return left, errors.New(string(operator) + " has something other than whole numbers round it; add ?number to text, and ?long to a date or a quotient")
	}
	result := expression{numberKind, func(at position) (value, error) {
		a, err := left.evaluate(at)
		if err != nil {
			return a, err
		}
		b, err := right.evaluate(at)
		if err != nil {
			return b, err
		}
		n, err := calculate(a.number, operator, b.number)
		return value{number: n}, err
	}}
	if operator == '/' {
		result.kind = quotientKind
	}
	return result, nil
}

func calculate(a int64, operator byte, b int64) (n int64, _ error) {
	var estimate float64 // It does not wrap round.
	switch {
	case operator == '+':
		n = a + b
		estimate = float64(a) + float64(b)
	case operator == '-':
		n = a - b
		estimate = float64(a) - float64(b)
	case operator == '*':
		n = a * b
		estimate = float64(a) * float64(b)
	case b == 0:
		return 0, errors.New("it divides by zero")
	default:
		n = a / b
	}
	if math.Abs(estimate) >= math.MaxInt64 {
		return 0, errOverflow
	}
	return n, nil
}
