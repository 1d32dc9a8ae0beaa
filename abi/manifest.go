package abi

// Role is the job that a plugin does in a pipeline.
type Role string

// The roles.
const (
	Transform Role = "transform"
	Predicate Role = "predicate"
	Mapper    Role = "mapper"  // turns a record into the value that a sink sends
	Decoder   Role = "decoder" // turns the bytes that a source got into a record
	Sink      Role = "sink"    // turns records into HTTP requests; its types are connector classes
	Source    Role = "source"  // turns HTTP responses into records; its types are connector classes too
)

// IsConnector reports whether a plugin of the role is a whole connector.
func (r Role) IsConnector() bool { return r == Sink || r == Source }

// A Manifest is a module's description of itself.
type Manifest struct {
	Name     string
	Version  string
	Provides []Provided
}

// Provided is one thing that a module provides.
type Provided struct {
	Role     Role
	Types    []string // its name in a config, then its aliases
	Doc      string
	Settings []Setting
	// FillsVariables says that a sink or a source supplies the values of [Settings.Variables].
	FillsVariables bool
}

// Encode returns the manifest as a value.
func (m Manifest) Encode() Value {
	var b Builder
	start := b.Open(KindMap)
	b.text("name", m.Name)
	b.text("version", m.Version)
	list(&b, "provides", m.Provides, Provided.encode)
	b.Close(start)
	return Value(b)
}

func (p Provided) encode() Value {
	var b Builder
	start := b.Open(KindMap)
	b.text("role", string(p.Role))
	list(&b, "types", p.Types, String)
	b.text("doc", p.Doc)
	list(&b, "settings", p.Settings, Setting.encode)
	if p.FillsVariables {
		b.Field("fills_variables", Bool(true))
	}
	b.Close(start)
	return Value(b)
}

// DecodeManifest reads a manifest from a well-formed value, and skips the fields that it does not know.
func DecodeManifest(v Value) Manifest {
	m := Manifest{Name: v.Field("name").Text(), Version: v.Field("version").Text()}
	for item := range v.Field("provides").Items() {
		p := Provided{Role: Role(item.Field("role").Text()), Types: texts(item.Field("types")), Doc: item.Field("doc").Text()}
		p.FillsVariables = item.Field("fills_variables").Bool()
		for setting := range item.Field("settings").Items() {
			p.Settings = append(p.Settings, decodeSetting(setting))
		}
		m.Provides = append(m.Provides, p)
	}
	return m
}
