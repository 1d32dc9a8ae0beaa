package convert

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
)

var errRequired = errors.New("it is null or missing, but its schema is not optional and has no default")

// readValue adds the JSON value v to out as the type that s gives it. If v does not fit that type,
// Connect usually substitutes a zero or truncates the number. Here it is an error.
func (o jsonOptions) readValue(out *abi.Builder, s *abi.Schema, v abi.Value) error {
	if s == nil {
		out.Add(v)
		return nil
	}
	if v.IsNull() {
		v, err := o.orDefault(s)
		out.Add(v)
		return err
	}
	switch want := s.Kind(); {
	case want == v.Kind() && (want == abi.KindString || want == abi.KindBoolean || want == abi.KindInt64 || want == abi.KindFloat64):
		out.Add(v)
		return nil
	case want.IsInt() || want == abi.KindDate || want == abi.KindTime || want == abi.KindTimestamp:
		return readInt(out, s, v)
	case want.IsFloat():
		return readFloat(out, want, v)
	case want == abi.KindDecimal:
		return readDecimal(out, s, v)
	case want == abi.KindBytes:
		p, err := readBase64(v)
		out.Bytes(abi.KindBytes, p)
		return err
	case want == abi.KindArray && v.Kind() == abi.KindArray:
		start := out.Open(abi.KindArray)
		for item := range v.Items() {
			if err := o.readValue(out, s.Values, item); err != nil {
				return err
			}
		}
		out.Close(start)
		return nil
	case want == abi.KindMap:
		return o.readMap(out, s, v)
	case want == abi.KindStruct && v.Kind() == abi.KindMap:
		return o.readStruct(out, s, v)
	default:
		return mismatchError(want, v)
	}
}

// orDefault returns the value that replaces null under schema s.
func (o jsonOptions) orDefault(s *abi.Schema) (abi.Value, error) {
	switch {
	case o.useDefaults && !s.Default.IsNull():
		return s.Default, nil
	case s.Optional:
		return nil, nil
	default:
		return nil, errRequired
	}
}

func mismatchError(want abi.Kind, v abi.Value) error {
	return fmt.Errorf("its schema says %v, and the %v in the JSON does not fit that", want, v.Kind())
}

// exactNumber returns a JSON number with all its digits.
func exactNumber(v abi.Value) (java.Decimal, bool) {
	if v.Kind() == abi.KindDecimal {
		return java.NewDecimal(v.Decimal()), true
	}
	if v.Kind() != abi.KindInt64 && v.Kind() != abi.KindFloat64 {
		return java.Decimal{}, false
	}
	return java.ParseDecimal(string(java.AppendText(nil, v)))
}

func readInt(out *abi.Builder, s *abi.Schema, v abi.Value) error {
	n, want := v.Int(), s.Kind()
	if v.Kind() != abi.KindInt64 {
		d, ok := exactNumber(v)
		if ok {
			d, ok = d.Rescale(0)
		}
		if !ok || !d.Unscaled.IsInt64() {
			return mismatchError(want, v)
		}
		n = d.Unscaled.Int64()
	}
	start := len(*out)
	out.Int(want, n)
	if abi.Value((*out)[start:]).Int() != n || want == abi.KindTime && (n < 0 || n > java.MillisPerDay) {
		return mismatchError(want, v)
	}
	return nil
}

func readFloat(out *abi.Builder, want abi.Kind, v abi.Value) error {
	bits := 64
	if want == abi.KindFloat32 {
		bits = 32
	}
	var buf [32]byte
	f, err := strconv.ParseFloat(string(java.AppendText(buf[:0], v)), bits)
	// JSON has no number for NaN and the infinities, which are written as strings.
	if isText := v.Kind() == abi.KindString; err != nil || isText && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return mismatchError(want, v)
	}
	out.Float(want, f)
	return nil
}

func decimalScale(s *abi.Schema) (int32, error) {
	text, _ := s.Parameter("scale")
	scale, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errors.New(`a decimal's schema needs a whole number as its parameter "scale"`)
	}
	return int32(scale), nil
}

func readDecimal(out *abi.Builder, s *abi.Schema, v abi.Value) error {
	// A number keeps the scale that it was written with, as in Connect.
	if d, ok := exactNumber(v); ok {
		out.Add(d.Value())
		return nil
	}
	scale, err := decimalScale(s)
	if err != nil {
		return err
	}
	unscaled, err := readBase64(v)
	if err != nil || len(unscaled) == 0 {
		return mismatchError(abi.KindDecimal, v)
	}
	out.Decimal(unscaled, scale)
	return nil
}

func readBase64(v abi.Value) ([]byte, error) {
	p, err := base64.StdEncoding.AppendDecode(nil, v.Bytes())
	if err != nil || v.Kind() != abi.KindString {
		return nil, errors.New("its schema says bytes, and the JSON is not a string in base64")
	}
	return p, nil
}

func (o jsonOptions) readMap(out *abi.Builder, s *abi.Schema, v abi.Value) error {
	if byName := s.Keys.Type == abi.KindString; byName && v.Kind() != abi.KindMap || !byName && v.Kind() != abi.KindArray {
		return mismatchError(abi.KindMap, v)
	}
	start := out.Open(abi.KindMap)
	for key, value := range v.Entries() {
		out.Add(key)
		if err := o.readValue(out, s.Values, value); err != nil {
			return err
		}
	}
	for pair := range v.Items() {
		if pair.Kind() != abi.KindArray || pair.Len() != 2 {
			return errors.New("a map whose keys are not strings must be an array of [key, value] pairs")
		}
		schema := s.Keys
		for half := range pair.Items() {
			if err := o.readValue(out, schema, half); err != nil {
				return err
			}
			schema = s.Values
		}
	}
	out.Close(start)
	if v.Kind() == abi.KindArray {
		// The pairs will be written as an array again, so their order must match Connect's.
		*out = jsonvalue.DropRepeats(*out, start)
		java.HashOrder(abi.Value((*out)[start:]), java.DefaultTable)
	}
	return nil
}

func (o jsonOptions) readStruct(out *abi.Builder, s *abi.Schema, v abi.Value) error {
	start := out.Open(abi.KindStruct)
	add := func(f abi.Field, value abi.Value) error {
		out.String(f.Name)
		if err := o.readValue(out, f.Schema, value); err != nil {
			return inField(f.Name, err)
		}
		return nil
	}
	// Fields nearly always come in the schema's order. From the first field that does not, the rest go through a map.
	fields := s.Fields
	var others map[string]abi.Value
	for name, value := range v.Entries() {
		if others == nil && len(fields) > 0 && string(name.Bytes()) == fields[0].Name {
			if err := add(fields[0], value); err != nil {
				return err
			}
			fields = fields[1:]
			continue
		}
		if others == nil {
			others = map[string]abi.Value{}
		}
		others[name.Text()] = value
	}
	for _, f := range fields {
		if err := add(f, others[f.Name]); err != nil {
			return err
		}
	}
	out.Close(start)
	return nil
}
