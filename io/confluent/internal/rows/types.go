// Package rows writes rows of SQL columns in the formats of Apache Flink, as Flink writes them.
// docs/confluent-formats.md lists the types and the inputs that each takes. Errors never quote a row.
package rows

import (
	"fmt"
	"slices"
	"strings"
)

// A Column is one named part of a row.
type Column struct {
	Name string
	Type *Type
}

// A Type is a column's SQL type. It must not be changed once it is in use.
type Type struct {
	NotNull bool

	kind      kind
	length    int // the most characters or bytes; 0 for any number
	precision int // a decimal's digits, or a time's after the second
	scale     int
	keys      *Type    // of a map or multiset
	items     *Type    // of an array; the values of a map, and the counts of a multiset
	fields    []Column // of a row
	// logical is the Avro logical type that the column's source had, where the SQL type alone would give none or another.
	logical string
	input   Input // set only in an encoder's own copy
}

type kind uint8

const (
	kindBoolean kind = iota
	kindTinyInt
	kindSmallInt
	kindInt
	kindBigInt
	kindMonths
	kindMillis
	kindFloat
	kindDouble
	kindDecimal
	kindChar
	kindString
	kindBinary
	kindBytes
	kindDate
	kindTime
	kindTimestamp
	kindInstant
	kindArray
	kindMap
	kindMultiset
	kindRow
)

var kindNames = [...]string{
	"BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "INTERVAL YEAR TO MONTH", "INTERVAL DAY TO SECOND(3)", "FLOAT", "DOUBLE", "DECIMAL",
	"CHAR", "STRING", "BINARY", "BYTES", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ", "ARRAY", "MAP", "MULTISET", "ROW",
}

// String returns the type as [ParseColumns] reads it.
func (t *Type) String() string {
	text := kindNames[t.kind]
	switch t.kind {
	case kindChar, kindString, kindBinary, kindBytes:
		if t.length > 0 {
			text = fmt.Sprintf("%s(%d)", strings.NewReplacer("STRING", "VARCHAR", "BYTES", "VARBINARY").Replace(text), t.length)
		}
	case kindDecimal:
		text += fmt.Sprintf("(%d, %d)", t.precision, t.scale)
	case kindTime, kindTimestamp, kindInstant:
		text += fmt.Sprintf("(%d)", t.precision)
	case kindArray:
		text += fmt.Sprintf("<%v>", t.items)
	case kindMap:
		text += fmt.Sprintf("<%v, %v>", t.keys, t.items)
	case kindMultiset:
		text += fmt.Sprintf("<%v>", t.keys)
	case kindRow:
		fields := make([]string, len(t.fields))
		for i, f := range t.fields {
			fields[i] = fmt.Sprintf("`%s` %v", strings.ReplaceAll(f.Name, "`", "``"), f.Type)
		}
		text += "<" + strings.Join(fields, ", ") + ">"
	default:
	}
	if t.NotNull {
		text += " NOT NULL"
	}
	return text
}

// Key returns the named columns, in the order of the names. Those of a primary key are NOT NULL, as in SQL.
func Key(columns []Column, names []string, primary bool) ([]Column, error) {
	key := make([]Column, len(names))
	for i, name := range names {
		at := slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
		if at < 0 {
			return nil, fmt.Errorf("the key names the column %s, which the schema does not have", name)
		}
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("the key names the column %s twice", name)
		}
		key[i] = Column{name, new(*columns[at].Type)}
		key[i].Type.NotNull = key[i].Type.NotNull || primary
	}
	return key, nil
}

// Without returns the columns other than the named ones. The result is never nil.
func Without(columns []Column, names []string) []Column {
	return slices.DeleteFunc(append([]Column{}, columns...), func(c Column) bool { return slices.Contains(names, c.Name) })
}

// A columnError says which column, or which field of a column, an error is in.
type columnError struct {
	path string
	err  error
}

func (e *columnError) Error() string { return fmt.Sprintf("column %s: %v", e.path, e.err) }

func inColumn(name string, err error) error {
	if inner, ok := err.(*columnError); ok { //nolint:errorlint // Nothing wraps it on the way up.
		return &columnError{name + "." + inner.path, inner.err}
	}
	return &columnError{name, err}
}
