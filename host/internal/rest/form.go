package rest

import (
	"math"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

// A definition describes a setting to a client that draws a form.
type definition struct {
	Name          string   `json:"name"`
	Type          string   `json:"type"`
	Required      bool     `json:"required"`
	Default       *string  `json:"default_value"`
	Importance    string   `json:"importance"`
	Documentation string   `json:"documentation"`
	Group         *string  `json:"group"`
	Order         int      `json:"order_in_group"`
	Width         string   `json:"width"`
	DisplayName   string   `json:"display_name"`
	Dependents    []string `json:"dependents"`

	choices []string
}

// A form is a list of definitions, arranged in groups. Each setting appears once.
type form struct {
	definitions []definition
	groups      []string
	index       map[string]int // each setting's position in definitions
	sizes       map[string]int // the number of settings in each group
}

func newForm() *form { return &form{index: map[string]int{}, sizes: map[string]int{}} }

// add appends the settings to a group, with prefix before their names. An empty group means no group.
func (f *form) add(group, prefix string, settings []abi.Setting) {
	for _, s := range settings {
		name := prefix + s.Name
		if _, exists := f.index[name]; exists {
			continue
		}
		d := definition{
			Name: name, Type: typeOf(s), Required: s.Required, Importance: "MEDIUM", Documentation: s.Doc,
			Order: -1, Width: "NONE", DisplayName: name, Dependents: []string{}, choices: slices.Clone(s.Choices),
		}
		switch {
		case s.Required:
			d.Importance = "HIGH"
		case s.Deprecated != "":
			d.Importance = "LOW"
			d.Documentation += " Deprecated: use " + s.Deprecated + "."
		}
		if s.Default != "" {
			d.Default = &s.Default
		}
		if group != "" {
			f.sizes[group]++
			if f.sizes[group] == 1 {
				f.groups = append(f.groups, group)
			}
			d.Group, d.Order = &group, f.sizes[group]
		}
		f.index[name] = len(f.definitions)
		f.definitions = append(f.definitions, d)
	}
}

// offer turns a setting into a choice among the plugins of one kind.
func (f *form) offer(setting string, plugins []plugin, kind string) {
	d := &f.definitions[f.index[setting]]
	d.Type, d.choices = "CLASS", nil
	for _, p := range plugins {
		if p.Kind == kind && !slices.Contains(d.choices, p.Class) {
			d.choices = append(d.choices, p.Class)
		}
	}
}

func typeOf(s abi.Setting) string {
	switch s.Type {
	case abi.TypePassword, abi.TypeBoolean, abi.TypeDouble, abi.TypeList:
		return strings.ToUpper(string(s.Type))
	case abi.TypeInt:
		if s.Max > 0 && s.Max <= math.MaxInt32 {
			return "INT"
		}
		return "LONG"
	default:
		return "STRING"
	}
}
