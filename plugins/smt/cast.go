package main

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/java/values"
)

var cast = keyAndValue(transform{
	name: "Cast",
	doc:  "Casts fields, or the whole key or value, to another type. A cast to an integer cuts off the fraction, and fails if the rest does not fit.",
	settings: []abi.Setting{
		{Name: "spec", Type: abi.TypeList, Required: true, Doc: "Pairs of field:type, or one type for the whole. The types are " + castTypes + "."},
		fieldSyntax, replaceNullWithDefault,
	},
	table: java.CopiedTable,
	configure: func(s abi.Settings, operand *operand) (apply, error) {
		convert, err := parseSpec(s.List("spec"), operand)
		return func(r *abi.Record) error {
			if d := operand.of(r); !d.IsNull() {
				return convert(d)
			}
			return nil
		}, err
	},
})

const castTypes = "int8, int16, int32, int64, float32, float64, boolean and string"

func parseSpec(spec []string, operand *operand) (func(*abi.Data) error, error) {
	var names []string
	kinds := map[string]abi.Kind{}
	for _, item := range spec {
		name, typeName, isField := strings.Cut(item, ":")
		if !isField {
			typeName = item
		}
		kind, ok := castType(strings.TrimSpace(typeName))
		switch {
		case !ok:
			return nil, settingError("spec", strconv.Quote(typeName)+" is none of "+castTypes)
		case !isField && slices.ContainsFunc(spec, func(other string) bool { return other != item }):
			return nil, settingError("spec", "has a type for the whole key or value together with other casts; give one type, or only pairs of field:type")
		case !isField:
			return convertWhole(castTo(kind, path{})), nil
		}
		name = strings.TrimSpace(name)
		names = append(names, name)
		kinds[name] = kind
	}
	var casts []conversion
	for _, p := range hashOrdered(operand.pathList("spec", names), java.DefaultTable) {
		casts = append(casts, castTo(kinds[p.text], p))
	}
	return operand.convertFields(casts...), nil
}

func castType(name string) (abi.Kind, bool) {
	for kind := abi.KindBoolean; kind <= abi.KindFloat64; kind++ {
		if strings.EqualFold(name, kind.String()) {
			return kind, true
		}
	}
	return abi.KindString, strings.EqualFold(name, "string")
}

func castTo(kind abi.Kind, p path) conversion {
	value := func(v abi.Value) (abi.Value, error) { return castValue(v, kind) }
	return conversion{p, value, func(from *abi.Schema) (*abi.Schema, error) {
		to := &abi.Schema{Type: kind, Optional: from.Optional}
		// A whole value keeps its schema's name, unless that would claim a logical type which it no longer has.
		if p.steps == nil && from.Kind() == from.Type {
			to.Name, to.Version, to.Doc, to.Parameters = from.Name, from.Version, from.Doc, from.Parameters
		}
		if from.Default.IsNull() {
			return to, nil
		}
		fallback, err := value(from.Default)
		if err != nil {
			return nil, errors.New("has a default that " + err.Error())
		}
		to.Default = slices.Clone(fallback)
		return to, nil
	}}
}

func castValue(v abi.Value, to abi.Kind) (abi.Value, error) {
	from := v.Kind()
	b := guest.Scratch(0)
	fits := true
	switch {
	case from == to:
		return v, nil
	case from >= abi.KindArray:
		return nil, errors.New("is " + from.String() + ", which cannot be cast; name what is inside it, as in a.b or a[*], with field.syntax.version=V2")
	case to == abi.KindString:
		start := b.Open(abi.KindString)
		b = values.AppendString(b, abi.Data{Value: v})
		b.Close(start)
	case from == abi.KindBytes:
		return nil, errors.New("is bytes, which can be cast only to string")
	case to == abi.KindBoolean && from == abi.KindString:
		isTrue := strings.EqualFold(v.Text(), "true")
		if !isTrue && !strings.EqualFold(v.Text(), "false") {
			return nil, errors.New(`is a string that is neither true nor false; if it is "0" or "1", cast it to int8 first`)
		}
		b.Bool(isTrue)
	case to == abi.KindBoolean:
		n, ok := wholePart(v)
		f, _ := nearestFloat(v, 64)
		if math.IsNaN(f) || ok && n == 0 && f != 0 {
			return nil, errors.New("is a number that is neither true nor false, such as 0.5; cast it to an integer first")
		}
		b.Bool(n != 0 || !ok)
	case to.IsFloat():
		var f float64
		f, fits = nearestFloat(v, 32<<(to-abi.KindFloat32))
		b.Float(to, f)
	default:
		n, ok := wholePart(v)
		b.Int(to, n)
		fits = ok && abi.Value(b).Int() == n
	}
	switch {
	case fits:
		return abi.Value(b), nil
	case from == abi.KindString:
		return nil, errors.New("is a string that does not read as " + to.String() + "; correct the data, or cast to a type that holds it")
	default:
		return nil, errors.New("is out of the range of " + to.String() + "; cast to a wider type")
	}
}

func wholePart(v abi.Value) (int64, bool) {
	switch v.Kind() {
	case abi.KindString:
		n, err := strconv.ParseInt(v.Text(), 10, 64)
		return n, err == nil
	case abi.KindFloat32, abi.KindFloat64:
		f := v.Float()
		return int64(f), f >= math.MinInt64 && f < math.MaxInt64
	case abi.KindDecimal:
		return java.NewDecimal(v.Decimal()).Truncate()
	default:
		if v.Bool() {
			return 1, true
		}
		return v.Int(), true
	}
}

func nearestFloat(v abi.Value, bits int) (float64, bool) {
	switch v.Kind() {
	case abi.KindString, abi.KindDecimal:
		return java.ParseFloat(string(java.AppendText(guest.Scratch(len(v)), v)), bits)
	case abi.KindFloat32, abi.KindFloat64:
		f := v.Float()
		return f, bits == 64 || math.IsInf(f, 0) || !math.IsInf(float64(float32(f)), 0)
	default:
		n, _ := wholePart(v)
		if bits == 32 {
			return float64(float32(n)), true // Through a float64 it would be rounded twice.
		}
		return float64(n), true
	}
}
