package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
)

// Parse reads the settings that spec describes from raw, and ignores the others. An invalid setting gets its default, so
// that the remaining checks can still run.
func Parse(spec []abi.Setting, raw map[string]string) (abi.Settings, Problems) {
	var problems Problems
	var b abi.Builder
	start := b.Open(abi.KindMap)
	for _, s := range spec {
		text, given := raw[s.Name]
		if !s.KeepsSpace {
			text = strings.TrimSpace(text)
		}
		switch {
		case s.Required && text == "":
			problems.Errorf(s.Name, "is required. %s", s.Doc)
		case given:
			if s.Deprecated != "" {
				problems.Warnf(s.Name, "is deprecated; use %s", s.Deprecated)
			}
			v, err := parseValue(s, text)
			if err == nil {
				b.Field(s.Name, v)
				continue
			}
			problems.Errorf(s.Name, "%v", err)
		}
		if s.Default != "" {
			v, err := parseValue(s, s.Default)
			if err != nil {
				problems.Errorf(s.Name, "its default is wrong: %v", err)
			}
			b.Field(s.Name, v)
		}
	}
	b.Close(start)
	return abi.Settings(b), problems
}

func parseValue(s abi.Setting, text string) (abi.Value, error) {
	switch s.Type {
	case "", abi.TypeString:
		if len(s.Choices) == 0 {
			return abi.String(text), nil
		}
		if i := slices.IndexFunc(s.Choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
			return abi.String(s.Choices[i]), nil
		}
		return nil, fmt.Errorf("is %q, but must be one of %s", text, strings.Join(s.Choices, ", "))
	case abi.TypePassword:
		return abi.String(text), nil
	case abi.TypeBoolean:
		if isTrue := strings.EqualFold(text, "true"); isTrue || strings.EqualFold(text, "false") {
			return abi.Bool(isTrue), nil
		}
		return nil, fmt.Errorf("is %q, but must be true or false", text)
	case abi.TypeInt:
		n, err := strconv.ParseInt(text, 10, 64)
		if bounded := s.Min != 0 || s.Max != 0; bounded && (err != nil || n < s.Min || n > s.Max) {
			return nil, fmt.Errorf("is %q, but must be a whole number from %d to %d", text, s.Min, s.Max)
		}
		if err != nil {
			return nil, fmt.Errorf("is %q, but must be a whole number", text)
		}
		return abi.Int(abi.KindInt64, n), nil
	case abi.TypeDouble:
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, fmt.Errorf("is %q, but must be a number", text)
		}
		return abi.Float(abi.KindFloat64, f), nil
	case abi.TypeList:
		var items []abi.Value
		for item := range strings.SplitSeq(text, ",") {
			item = strings.TrimSpace(item)
			if item != "" {
				items = append(items, abi.String(item))
			}
		}
		return abi.Array(items...), nil
	default:
		return nil, errors.New("has the type " + strconv.Quote(string(s.Type)) + ", which this version of Ferrule does not know")
	}
}

// Names returns the name of each setting, with prefix before it.
func Names(prefix string, spec []abi.Setting) []string {
	names := make([]string, len(spec))
	for i, s := range spec {
		names[i] = prefix + s.Name
	}
	return names
}

// Section returns the entries of raw whose names start with prefix, with the prefix removed.
func Section(raw map[string]string, prefix string) map[string]string {
	section := map[string]string{}
	for name, value := range raw {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			section[rest] = value
		}
	}
	return section
}

// Millis reads a duration in milliseconds. It caps the value, because users write Long.MAX_VALUE for "no limit", which
// would overflow.
func Millis(s abi.Settings, name string) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(s.Int(name), century.Milliseconds())) * time.Millisecond
}
