// The conformance suite's guest in Go. Its neighbours do the same, each with its own SDK.
package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

func init() {
	guest.Register("conformance", "1.2.3", guest.Provider{
		Types: []string{"Obey", "Do"},
		Doc:   "Does what the topic says, with the key as its argument.",
		New:   func(abi.Settings) (guest.Stage, error) { return guest.Stage{Apply: obey}, nil },
	}, guest.Provider{
		Role:     abi.Predicate,
		Types:    []string{"TopicIs"},
		Settings: []abi.Setting{{Name: "topic", Required: true}},
		New: func(s abi.Settings) (guest.Stage, error) {
			topic := s.String("topic")
			return guest.Stage{Reads: abi.PartMeta, Test: func(r *abi.Record) (bool, error) {
				if r.Topic == "undecided" {
					return false, errors.New("cannot tell")
				}
				return r.Topic == topic, nil
			}}, nil
		},
	}, guest.Provider{
		Role:  abi.Mapper,
		Types: []string{"Echo"},
		Settings: []abi.Setting{
			{Name: "size", Doc: "How größe.", Default: "small", Choices: []string{"small", "large"}},
			{Name: "secret", Type: abi.TypePassword},
			{Name: "flag", Type: abi.TypeBoolean, Deprecated: "size"},
			{Name: "count", Type: abi.TypeInt, Min: -1, Max: 1 << 40},
			{Name: "ratio", Type: abi.TypeDouble},
			{Name: "names", Type: abi.TypeList},
		},
		New: echo,
	}, guest.Provider{Types: []string{"Mask"}, New: mask},
		guest.Provider{Types: []string{"Script"}, Settings: []abi.Setting{{Name: "lines", Type: abi.TypeList}}, New: script},
		guest.Provider{Role: abi.Predicate, Types: []string{"HasField"}, Settings: []abi.Setting{{Name: "path"}}, New: hasField})
}

func echo(s abi.Settings) (guest.Stage, error) {
	if s.Int("count") == 13 {
		return guest.Stage{}, errors.Join(&abi.SettingError{Setting: "count", Message: "is unlucky"}, &abi.SettingError{Setting: "flag", Message: "does not help"})
	}
	var names []abi.Value
	for _, name := range s.List("names") {
		names = append(names, abi.String(name))
	}
	value := abi.Array(abi.String(s.String("size")), abi.Bool(s.Has("secret")), abi.Bool(s.Bool("flag")),
		abi.Int(abi.KindInt64, s.Int("count")), abi.Float(abi.KindFloat64, s.Float("ratio")), abi.Array(names...))
	return guest.Stage{Reads: abi.PartKey, Writes: abi.PartValue, Form: abi.FormDocument, Apply: func(r *abi.Record) error {
		r.Value = abi.Data{Value: value}
		return nil
	}}, nil
}

func mask(abi.Settings) (guest.Stage, error) {
	stars, region := abi.String("****"), abi.String("eu")
	return guest.Stage{Writes: abi.PartValue, Apply: func(r *abi.Record) error {
		if err := guest.Set(&r.Value, "card", stars); err != nil {
			return err
		}
		return guest.Set(&r.Value, "region", region)
	}}, nil
}

// script names the field of each line, which is a verb and a path, and does the lines in order.
func script(s abi.Settings) (guest.Stage, error) {
	fields := guest.Fields{}
	var verbs []string
	for _, line := range s.List("lines") {
		verb, path, _ := strings.Cut(line, " ")
		names := strings.Split(cmp.Or(path, "none"), ".")
		if verb == "get" || verb == "extract" {
			fields.Add(names[0], names[1:]...)
		} else {
			fields.AddUnread(names[0], names[1:]...)
		}
		verbs = append(verbs, verb)
	}
	return guest.Stage{Reads: abi.PartKey, Writes: abi.PartValue | abi.PartHeaders, Fields: fields, Apply: func(r *abi.Record) error {
		for i, verb := range verbs {
			if err := doLine(r, verb, fields[i]); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

func doLine(r *abi.Record, verb string, field *guest.Field) error {
	switch verb {
	case "get":
		got := field.Get(r)
		if got == nil {
			got = abi.String("missing")
		}
		r.Headers = append(r.Headers, abi.Header{Name: "got", Data: abi.Data{Value: got}})
	case "set":
		return field.Set(r, r.Key.Value)
	case "delete":
		return field.Delete(r)
	case "extract", "extract-unread":
		r.Value = abi.Data{Value: field.Get(r)}
	case "emit":
		guest.Emit(*r)
	case "drop":
		return guest.ErrDrop
	case "fail":
		return errors.New("told to")
	case "read-directly":
		r.Value = abi.Data{Value: r.Value.Field("a")}
	case "set-directly":
		return guest.Set(&r.Value, "a", abi.Int(abi.KindInt32, 1))
	case "copy-to-header":
		r.Headers = append(r.Headers, abi.Header{Name: "copy", Data: r.Value})
	case "wrap":
		r.Value = abi.Data{Value: abi.Array(r.Value.Value)}
	}
	return nil
}

func hasField(s abi.Settings) (guest.Stage, error) {
	var fields guest.Fields
	names := strings.Split(s.String("path"), ".")
	field := fields.AddUnread(names[0], names[1:]...)
	return guest.Stage{Reads: abi.PartValue, Fields: fields, Test: func(r *abi.Record) (bool, error) { return field.Get(r) != nil, nil }}, nil
}

type later string

func (l later) Error() string { return string(l) }
func (later) Unwrap() error   { return guest.ErrRetry }

func obey(r *abi.Record) error {
	switch r.Topic {
	case "set":
		return guest.Set(&r.Value, r.Key.Field("name").Text(), r.Key.Field("value"))
	case "remove":
		return guest.Delete(&r.Value, r.Key.Field("name").Text())
	case "rebuild":
		r.Value = abi.Data{Value: rebuild(r.Value.Value)}
	case "swap":
		r.Key, r.Value = r.Value, r.Key
	case "move":
		r.Key = abi.Data{Value: r.Value.Field("customer").Field("id")}
		r.Topic, r.Partition, r.Timestamp = "moved."+r.Key.Text(), r.Partition+1, r.Timestamp+r.Offset
		var trace abi.Value
		for _, h := range r.Headers {
			if h.Name == "trace" {
				trace = h.Value
			}
		}
		r.Headers = slices.DeleteFunc(r.Headers, func(h abi.Header) bool { return h.Name == "secret" })
		r.Headers = append(r.Headers, abi.Header{Name: "copy", Data: abi.Data{Value: trace}})
	case "split":
		for item := range r.Value.Items() {
			part := *r
			part.Topic, part.Headers = item.Text(), append(slices.Clip(r.Headers), abi.Header{Name: "part", Data: abi.Data{Value: item}})
			guest.Emit(part)
		}
		r.Topic = "rest"
		if r.Key.IsNull() {
			return guest.ErrDrop
		}
	case "drop":
		return guest.ErrDrop
	case "fail":
		guest.Emit(*r)
		return errors.New("failed " + r.Key.Text())
	case "retry":
		return later("later " + r.Key.Text())
	case "log":
		guest.Log(guest.Warn, r.Key.Text())
	case "now":
		r.Timestamp = time.Now().UnixMilli()
	case "panic":
		explode(r.Key.Text())
	case "number":
		n, err := r.Value.Number()
		if err != nil {
			return errors.New("no number")
		}
		r.Value = abi.Data{Value: abi.Float(abi.KindFloat64, n)}
	case "int":
		r.Value = abi.Data{Value: abi.Int(abi.KindInt64, r.Value.Int())}
	case "sum":
		var sum int64
		for _, b := range r.Value.Bytes() {
			sum += int64(min(b, 200))
		}
		r.Value = abi.Data{Value: abi.Int(abi.KindInt64, sum)}
	}
	return nil
}

//go:noinline
func explode(why string) { panic(why) }

func rebuild(v abi.Value) abi.Value {
	var elements []abi.Value
	switch kind := v.Kind(); kind {
	case abi.KindNull:
		return abi.Null()
	case abi.KindBoolean:
		return abi.Bool(v.Bool())
	case abi.KindFloat32, abi.KindFloat64:
		return abi.Float(kind, v.Float())
	case abi.KindString:
		return abi.String(v.Text())
	case abi.KindBytes:
		return abi.Bytes(v.Bytes())
	case abi.KindDecimal:
		var b abi.Builder
		b.Decimal(v.Decimal())
		return abi.Value(b)
	case abi.KindArray:
		for item := range v.Items() {
			elements = append(elements, rebuild(item))
		}
		return abi.Array(elements...)
	case abi.KindMap, abi.KindStruct:
		for key, value := range v.Entries() {
			elements = append(elements, rebuild(key), rebuild(value))
		}
		return abi.Map(elements...)
	default:
		return abi.Int(kind, v.Int())
	}
}

func main() {}
