package rows

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/scanner"
)

const (
	maxDepth         = 64 // of types within types
	maxPrecision     = 38 // of a decimal, as in Flink
	maxTimePrecision = 9
)

// typeWords are the words that start a type, each with the parameters that it has when none are given.
var typeWords = map[string]Type{
	"BOOLEAN": {kind: kindBoolean}, "TINYINT": {kind: kindTinyInt}, "SMALLINT": {kind: kindSmallInt},
	"INT": {kind: kindInt}, "INTEGER": {kind: kindInt}, "BIGINT": {kind: kindBigInt}, "FLOAT": {kind: kindFloat}, "DOUBLE": {kind: kindDouble},
	"DECIMAL": {kind: kindDecimal, precision: 10}, "DEC": {kind: kindDecimal, precision: 10}, "NUMERIC": {kind: kindDecimal, precision: 10},
	"CHAR": {kind: kindChar, length: 1}, "VARCHAR": {kind: kindString}, "STRING": {kind: kindString},
	"BINARY": {kind: kindBinary, length: 1}, "VARBINARY": {kind: kindBytes}, "BYTES": {kind: kindBytes},
	"DATE": {kind: kindDate}, "TIME": {kind: kindTime}, "TIMESTAMP": {kind: kindTimestamp, precision: 6}, "TIMESTAMP_LTZ": {kind: kindInstant, precision: 6},
	"INTERVAL": {kind: kindMillis}, "ARRAY": {kind: kindArray}, "MAP": {kind: kindMap}, "MULTISET": {kind: kindMultiset}, "ROW": {kind: kindRow},
}

// ParseColumns reads columns as SQL declares them: "id BIGINT NOT NULL, `a b` ARRAY<STRING>".
func ParseColumns(text string) ([]Column, error) {
	p := &parser{}
	p.scanner.Init(strings.NewReader(text))
	p.scanner.Mode = scanner.ScanIdents | scanner.ScanInts
	p.scanner.Error = func(*scanner.Scanner, string) {} // The parser reports every bad token itself.
	p.next()
	columns := p.columns(0)
	if p.token != scanner.EOF {
		p.failf("expected a comma or the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return columns, nil
}

// A parser keeps its first error, after which it sees only the end of the text.
type parser struct {
	scanner scanner.Scanner
	token   rune
	text    string
	at      int
	err     error
}

func (p *parser) next() {
	if p.err != nil {
		return
	}
	p.token = p.scanner.Scan()
	p.text = p.scanner.TokenText()
	p.at = p.scanner.Offset
}

func (p *parser) failf(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("at position %d: %s", p.at+1, fmt.Sprintf(format, args...))
		p.token = scanner.EOF
		p.text = ""
	}
}

// take consumes the next token if it is the given one, and reports whether it did.
func (p *parser) take(token string) bool {
	found := strings.EqualFold(p.text, token)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(tokens ...string) {
	for _, token := range tokens {
		if !p.take(token) {
			p.failf("expected %s", token)
		}
	}
}

// quoted reads the text after an opening quote. Two quotes stand for one.
func (p *parser) quoted() string {
	var text strings.Builder
	for p.err == nil {
		switch c := p.scanner.Next(); {
		case c == scanner.EOF:
			p.failf("the quote is not closed")
		case c != p.token:
			text.WriteRune(c)
		case p.scanner.Peek() == c:
			text.WriteRune(p.scanner.Next())
		default:
			p.next()
			return text.String()
		}
	}
	return ""
}

func (p *parser) columns(depth int) []Column {
	var columns []Column
	seen := map[string]bool{}
	for more := true; more; more = p.take(",") {
		name := ""
		switch p.token {
		case '`':
			name = p.quoted()
		case scanner.Ident:
			name = p.text
			p.next()
		}
		if name == "" {
			p.failf("expected a column's name")
			return nil
		}
		if seen[name] {
			p.failf("the name is used twice")
		}
		seen[name] = true
		columns = append(columns, Column{name, p.fullType(depth)})
		if p.take("COMMENT") && p.token != '\'' {
			p.failf("expected a comment in single quotes")
		}
		if p.token == '\'' {
			p.quoted()
		}
		if p.token != scanner.EOF && !strings.ContainsRune(",>)", p.token) {
			p.failf("%q does not belong to its type", p.text)
		}
		if p.err != nil {
			p.err = inColumn(name, p.err)
		}
	}
	return columns
}

var errTooDeep = errors.New("types nest more than " + strconv.Itoa(maxDepth) + " deep")

// fullType reads a type with its suffixes.
func (p *parser) fullType(depth int) *Type {
	for t := p.baseType(depth); ; depth++ {
		if depth > maxDepth {
			p.failf("%v", errTooDeep)
		}
		t.NotNull = p.take("NOT")
		if t.NotNull {
			p.expect("NULL")
		} else {
			p.take("NULL")
		}
		switch {
		case p.take("ARRAY"):
			t = &Type{kind: kindArray, items: t}
		case p.take("MULTISET"):
			t = &Type{kind: kindMultiset, keys: t, items: &Type{kind: kindInt}}
		default:
			return t
		}
	}
}

func (p *parser) baseType(depth int) *Type {
	t, known := typeWords[strings.ToUpper(p.text)]
	if depth > maxDepth {
		p.failf("%v", errTooDeep)
	} else if !known {
		p.failf("expected a type, such as STRING, BIGINT or TIMESTAMP(3), and not %q", p.text)
	}
	if p.err != nil {
		return &Type{}
	}
	p.next()
	switch t.kind {
	case kindDouble:
		p.take("PRECISION")
	case kindChar, kindString, kindBinary, kindBytes:
		t.length = p.parameter("length", t.length, 1, math.MaxInt32)
	case kindDecimal:
		if p.take("(") {
			t.precision = p.number("precision", 1, maxPrecision)
			if p.take(",") {
				t.scale = p.number("scale", 0, t.precision)
			}
			p.expect(")")
		}
	case kindTime, kindTimestamp, kindInstant:
		t.precision = p.parameter("precision", t.precision, 0, maxTimePrecision)
		if t.kind == kindTimestamp && p.take("WITH") {
			t.kind = kindInstant
			p.take("LOCAL")
			p.expect("TIME", "ZONE")
		} else if t.kind != kindInstant && p.take("WITHOUT") {
			p.expect("TIME", "ZONE")
		}
	case kindMillis:
		t.kind = p.interval()
	case kindArray, kindMap, kindMultiset, kindRow:
		p.members(&t, depth+1)
	default:
	}
	return &t
}

func (p *parser) members(t *Type, depth int) {
	end := ">"
	if t.kind == kindRow && p.take("(") {
		end = ")"
	} else {
		p.expect("<")
	}
	switch t.kind {
	case kindArray:
		t.items = p.fullType(depth)
	case kindMultiset:
		t.keys = p.fullType(depth)
		t.items = &Type{kind: kindInt}
	case kindMap:
		t.keys = p.fullType(depth)
		p.expect(",")
		t.items = p.fullType(depth)
	default:
		if p.text != end && p.err == nil {
			t.fields = p.columns(depth)
		}
	}
	p.expect(end)
}

// interval reads the units, which decide only whether the number counts months or milliseconds.
func (p *parser) interval() kind {
	unit := func(names ...string) bool {
		found := slices.ContainsFunc(names, p.take)
		if found {
			p.parameter("precision", 0, 0, maxTimePrecision)
		}
		return found
	}
	k := kindMonths
	units := []string{"YEAR", "MONTH"}
	if !unit(units...) {
		k = kindMillis
		units = []string{"DAY", "HOUR", "MINUTE", "SECOND"}
		unit(units...)
	}
	if p.take("TO") && !unit(units[1:]...) {
		p.failf("expected %s", strings.Join(units[1:], " or "))
	}
	return k
}

// parameter reads a number in brackets, if there is one.
func (p *parser) parameter(what string, absent, least, most int) int {
	if !p.take("(") {
		return absent
	}
	n := p.number(what, least, most)
	p.expect(")")
	return n
}

func (p *parser) number(what string, least, most int) int {
	n, err := strconv.Atoi(p.text)
	if err != nil || n < least || n > most {
		p.failf("the %s must be from %d to %d", what, least, most)
	}
	p.next()
	return n
}
