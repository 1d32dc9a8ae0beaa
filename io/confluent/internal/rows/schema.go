package rows

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/avro"

	"github.com/ferrule-connect/ferrule/internal/avrovalue"
)

const flinkRecordName = "org.apache.flink.avro.generated.record"

var avroTypes = [...]string{
	kindBoolean: "boolean", kindTinyInt: "int", kindSmallInt: "int", kindInt: "int", kindBigInt: "long", kindMonths: "int", kindMillis: "long",
	kindFloat: "float", kindDouble: "double", kindChar: "string", kindString: "string", kindBinary: "bytes", kindBytes: "bytes",
}

// avroSchema writes the schema exactly as Flink does, so that a registry recognizes one that Flink has registered.
func avroSchema(row *Type, fullName string, changelog bool) (*avrovalue.Schema, error) {
	for part := range strings.SplitSeq(fullName, ".") {
		if avro.JavaNaming(part) != nil {
			return nil, fmt.Errorf("avro.record.name: Avro does not allow the name %q; use one such as com.example.Order", fullName)
		}
	}
	dot := strings.LastIndexByte(fullName, '.')
	w := schemaWriter{namespace: fullName[:max(dot, 0)], taken: map[string]bool{}}
	if err := checkNames(row); err != nil {
		return nil, err
	}
	if changelog {
		row = &Type{kind: kindRow, fields: []Column{{"before", row}, {"after", row}, {"op", &Type{kind: kindString}}}}
	}
	w.write(row, fullName[dot+1:])
	schema, err := avrovalue.Parse(w.out.String(), nil, avrovalue.Options{})
	if err == nil {
		err = schema.CanRead(schema) // This checks the schema against the whole specification.
	}
	return schema, err
}

func checkNames(t *Type) error {
	if t.items != nil {
		return checkNames(t.items)
	}
	for _, f := range t.fields {
		if avro.JavaNaming(f.Name) != nil {
			return inColumn(f.Name, errors.New("a name in Avro has only letters, digits and _, and starts with no digit; rename the column, or use JSON"))
		}
		if err := checkNames(f.Type); err != nil {
			return inColumn(f.Name, err)
		}
	}
	return nil
}

// A schemaWriter does not escape names, because the names that Avro allows need no escapes.
type schemaWriter struct {
	out       strings.Builder
	namespace string
	taken     map[string]bool
}

// write writes the schema of t. If t is or holds a record, that record gets the given name.
func (w *schemaWriter) write(t *Type, name string) {
	if !t.NotNull {
		w.out.WriteString(`["null",`)
		defer w.out.WriteString("]")
	}
	switch t.kind {
	case kindDecimal:
		fmt.Fprintf(&w.out, `{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, t.precision, t.scale)
	case kindDate, kindTime, kindTimestamp, kindInstant:
		w.out.WriteString(timeSchema(t))
	case kindArray:
		w.out.WriteString(`{"type":"array","items":`)
		w.write(t.items, name)
		w.out.WriteString("}")
	case kindMap, kindMultiset:
		w.out.WriteString(`{"type":"map","values":`)
		w.write(t.items, name)
		w.out.WriteString("}")
	case kindRow:
		w.record(t, name)
	default:
		if t.logical == "" {
			fmt.Fprintf(&w.out, `"%s"`, avroTypes[t.kind])
		} else {
			fmt.Fprintf(&w.out, `{"type":"%s","logicalType":"%s"}`, avroTypes[t.kind], t.logical)
		}
	}
}

func (w *schemaWriter) record(t *Type, wanted string) {
	// The row b in the row a would get the same name as the row a_b.
	name := wanted
	for i := 2; w.taken[name]; i++ {
		name = wanted + strconv.Itoa(i)
	}
	fmt.Fprintf(&w.out, `{"type":"record","name":"%s",`, name)
	if len(w.taken) == 0 && w.namespace != "" {
		fmt.Fprintf(&w.out, `"namespace":"%s",`, w.namespace)
	}
	w.taken[name] = true
	w.out.WriteString(`"fields":[`)
	for i, f := range t.fields {
		if i > 0 {
			w.out.WriteString(",")
		}
		fmt.Fprintf(&w.out, `{"name":"%s","type":`, f.Name)
		w.write(f.Type, name+"_"+f.Name)
		if !f.Type.NotNull {
			w.out.WriteString(`,"default":null`)
		}
		w.out.WriteString("}")
	}
	w.out.WriteString("]}")
}

// timeSchema uses Flink's default mapping for the types that it covers, and Flink's newer mapping for the others. Each
// column is mapped separately, so adding a column never changes another.
func timeSchema(t *Type) string {
	base, logical := "long", "timestamp-"+[...]string{3: "millis", 6: "micros", 9: "nanos"}[t.unit()]
	switch {
	case t.logical != "":
		logical = t.logical
	case t.kind == kindDate:
		base, logical = "int", "date"
	case t.kind == kindTime && t.unit() == 3:
		base, logical = "int", "time-millis"
	case t.kind == kindTime && t.unit() == 6:
		logical = "time-micros"
	case t.kind == kindTime:
		return `"long"` // Avro has no name for nanoseconds since midnight.
	case t.kind == kindTimestamp && t.unit() > 3:
		logical = "local-" + logical
	}
	return fmt.Sprintf(`{"type":"%s","logicalType":"%s"}`, base, logical)
}
