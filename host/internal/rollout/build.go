package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/ferrule-connect/ferrule/abi"
)

// A Build identifies a module.
type Build struct {
	Hash string `json:"hash"` // SHA-256, in hexadecimal
	// Name is empty if the module has never been seen, and then its version is not known either.
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
	// Stem is the name of an Extism plugin's file, which gives it its type and version.
	Stem string `json:"stem,omitempty"`
}

// Bundled stands for whichever bundled module provides a type. It has no real hash, because that changes with each release.
var Bundled = Build{Hash: "bundled", Name: "bundled"}

func (b Build) String() string {
	if b == Bundled {
		return "the bundled build"
	}
	return strings.TrimSpace(fmt.Sprintf("%s (sha256 %.12s)", strings.TrimSpace(b.Name+" "+b.Version), b.Hash))
}

// IsCalled reports whether a user's text means the build. The text is NAME@VERSION, or at least 6 digits of the hash.
func (b Build) IsCalled(text string) bool {
	return text == b.Name+"@"+b.Version || len(text) >= 6 && strings.HasPrefix(b.Hash, strings.ToLower(text))
}

func compareVersions(a, b Build) int {
	return semver.Compare("v"+strings.TrimPrefix(a.Version, "v"), "v"+strings.TrimPrefix(b.Version, "v"))
}

// A Module is a build, and what it provides.
type Module struct {
	Build    Build      `json:"build"`
	Provides []Provided `json:"provides"`
}

// A Provided is one plugin of a module.
type Provided struct {
	Role  abi.Role `json:"role"`
	Types []string `json:"types"`
	// Passwords names its secret settings, so that a worker can mask them without loading the module.
	Passwords []string `json:"passwords,omitempty"`
}

// Fits reports whether the module has the stage's type, in a version that the stage may run.
func (m Module) Fits(s Stage) bool { return m.provides(s) && (s.Pin == "" || s.Pin == m.Build.Version) }

// provides reports whether the module has the stage's type, in any version.
func (m Module) provides(s Stage) bool {
	return slices.ContainsFunc(m.Provides, func(p Provided) bool { return p.Role == s.Role && s.IsOneOf(p.Types) })
}

// sharedTypes returns the type names that both modules provide in the same role.
func (m Module) sharedTypes(other Module) (shared []string) {
	for _, p := range m.Provides {
		for _, name := range p.Types {
			if other.provides(Stage{Role: p.Role, Type: name}) {
				shared = append(shared, name)
			}
		}
	}
	return shared
}

// A Stage is one use of a plugin in a config.
type Stage struct {
	Role  abi.Role `json:"role"`
	Alias string   `json:"alias"`
	Type  string   `json:"type"`
	// Pin is the version that the config asks for, if any.
	Pin string `json:"pin,omitempty"`
	// BundledType is the first name of the bundled plugin that Type names, if one is known to.
	// A module that provides that name replaces the bundled plugin under all of its names.
	BundledType string `json:"bundledType,omitempty"`
}

func (s Stage) String() string {
	if s.Role == abi.Transform || s.Role == abi.Predicate {
		return fmt.Sprintf("%s %q", s.Role, s.Alias)
	}
	return string(s.Role)
}

// IsOneOf reports whether a plugin that has these type names can serve the stage.
func (s Stage) IsOneOf(types []string) bool {
	return slices.Contains(types, s.Type) || s.BundledType != "" && slices.Contains(types, s.BundledType)
}

func (s Stage) is(other Stage) bool {
	return s.hasTypeOf(other) && s.Alias == other.Alias && s.Pin == other.Pin
}

func (s Stage) hasTypeOf(other Stage) bool { return s.Role == other.Role && s.Type == other.Type }

// A Version is what can serve a stage: a build with settings.
type Version struct {
	Build Build `json:"build"`
	// Settings are the stage's own, as the config gave them. Their references to providers are not resolved.
	Settings map[string]string `json:"settings,omitempty"`
}

// Equal reports whether the versions have the same build and settings.
func (v Version) Equal(other Version) bool {
	return v.Build == other.Build && maps.Equal(v.Settings, other.Settings)
}
