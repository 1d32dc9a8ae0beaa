package abi

// SettingType says how a setting's text is read.
type SettingType string

// The setting types.
const (
	TypeString   SettingType = "string"
	TypePassword SettingType = "password" // a string that is never shown
	TypeBoolean  SettingType = "boolean"
	TypeInt      SettingType = "int" // 64 bits
	TypeDouble   SettingType = "double"
	TypeList     SettingType = "list" // of strings, split at commas
)

// A Setting describes one line of a config. The host checks and converts the
// user's text by it, and the reference is generated from it.
type Setting struct {
	Name       string
	Type       SettingType // TypeString when empty
	Doc        string
	Default    string // as a user would write it; empty means that there is none
	Required   bool
	Choices    []string // for a string: what it may be, in any case
	Min, Max   int64    // for an int: its range, unless both are 0
	Deprecated string   // what to use instead
	KeepsSpace bool     // for a string: the white space round it is part of it, as in a separator
}

// Settings is a map from the name of each setting that is given, or has a default, to its typed value.
type Settings Value

// Has reports whether the setting is given or has a default.
func (s Settings) Has(name string) bool { return Value(s).Field(name) != nil }

// String returns a string or password.
func (s Settings) String(name string) string { return Value(s).Field(name).Text() }

// Bool returns a boolean.
func (s Settings) Bool(name string) bool { return Value(s).Field(name).Bool() }

// Int returns an int.
func (s Settings) Int(name string) int64 { return Value(s).Field(name).Int() }

// Float returns a double.
func (s Settings) Float(name string) float64 { return Value(s).Field(name).Float() }

// List returns a list.
func (s Settings) List(name string) []string { return texts(Value(s).Field(name)) }

// A SettingError says what is wrong with one setting. Join several with errors.Join.
type SettingError struct {
	Setting string
	Message string
}

func (e *SettingError) Error() string { return e.Setting + ": " + e.Message }

// SettingErrors splits a joined error into its parts. An error that is not a
// [SettingError] is returned as one with an empty Setting.
func SettingErrors(err error) []*SettingError {
	switch err := err.(type) { //nolint:errorlint // Unwrapping would lose the wrapper's message.
	case nil:
		return nil
	case *SettingError:
		return []*SettingError{err}
	case interface{ Unwrap() []error }:
		var all []*SettingError
		for _, e := range err.Unwrap() {
			all = append(all, SettingErrors(e)...)
		}
		return all
	default:
		return []*SettingError{{Message: err.Error()}}
	}
}

func (s Setting) encode() Value {
	var b Builder
	start := b.Open(KindMap)
	b.text("name", s.Name)
	b.text("type", string(s.Type))
	b.text("doc", s.Doc)
	b.text("default", s.Default)
	b.Field("required", Bool(s.Required))
	list(&b, "choices", s.Choices, String)
	b.Field("min", Int(KindInt64, s.Min))
	b.Field("max", Int(KindInt64, s.Max))
	b.text("deprecated", s.Deprecated)
	if s.KeepsSpace {
		b.Field("keeps_space", Bool(true))
	}
	b.Close(start)
	return Value(b)
}

func decodeSetting(v Value) Setting {
	return Setting{
		Name:       v.Field("name").Text(),
		Type:       SettingType(v.Field("type").Text()),
		Doc:        v.Field("doc").Text(),
		Default:    v.Field("default").Text(),
		Required:   v.Field("required").Bool(),
		Choices:    texts(v.Field("choices")),
		Min:        v.Field("min").Int(),
		Max:        v.Field("max").Int(),
		Deprecated: v.Field("deprecated").Text(),
		KeepsSpace: v.Field("keeps_space").Bool(),
	}
}
