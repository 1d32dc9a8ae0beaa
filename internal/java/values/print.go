package values

import (
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/java"
)

// AppendString appends what Values.convertToString gives on a JVM whose zone is UTC, and
// "null" for null. An instant before 1970 keeps its date, where Connect prints only its time of day.
func AppendString(dst []byte, d abi.Data) []byte {
	if k := d.Kind(); k == abi.KindString || k == abi.KindBytes {
		return java.AppendText(dst, d.Value)
	}
	return appendEmbedded(dst, d.Schema, d.Value)
}

func appendEmbedded(dst []byte, s *abi.Schema, v abi.Value) []byte {
	switch v.Kind() {
	case abi.KindString:
		dst = append(dst, '"')
		for _, c := range v.Bytes() {
			if c == '"' || c == '\\' {
				dst = append(dst, '\\')
			}
			dst = append(dst, c)
		}
		return append(dst, '"')
	case abi.KindBytes:
		return append(java.AppendText(append(dst, '"'), v), '"')
	case abi.KindDate, abi.KindTime, abi.KindTimestamp:
		return appendInstant(dst, java.Millis(v))
	case abi.KindArray, abi.KindMap, abi.KindStruct:
		if s == nil {
			s = &abi.Schema{}
		}
		if v.Kind() == abi.KindArray {
			return appendItems(dst, s.Values, v)
		}
		return appendEntries(dst, s, v)
	default:
		return java.AppendText(dst, v)
	}
}

// appendInstant chooses the layout by the number and not by the value's kind, as Connect does.
func appendInstant(dst []byte, millis int64) []byte {
	layout := timestampLayout
	if millis >= 0 && millis < java.MillisPerDay {
		layout = timeLayout
	} else if millis%java.MillisPerDay == 0 {
		layout = dateLayout
	}
	return time.UnixMilli(millis).UTC().AppendFormat(dst, layout)
}

func appendItems(dst []byte, items *abi.Schema, v abi.Value) []byte {
	dst = append(dst, '[')
	separator := ""
	for item := range v.Items() {
		dst = appendEmbedded(append(dst, separator...), items, item)
		separator = ","
	}
	return append(dst, ']')
}

func appendEntries(dst []byte, s *abi.Schema, v abi.Value) []byte {
	dst = append(dst, '{')
	separator := ""
	fields := s.Fields
	for key, value := range v.Entries() {
		schema := s.Values
		if len(fields) > 0 {
			schema, fields = fields[0].Schema, fields[1:]
			if value.IsNull() {
				value = schema.Default
			}
		}
		dst = appendEmbedded(append(dst, separator...), s.Keys, key)
		dst = appendEmbedded(append(dst, ':'), schema, value)
		separator = ","
	}
	return append(dst, '}')
}
