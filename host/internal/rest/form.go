package rest

import (
	"math"
	"slices"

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

// A form is definitions, each setting's once, in groups.
type form struct {
	definitions []definition
	groups      []string
	index       map[string]int // by setting
	sizes       map[string]int // by group
}

// add puts the settings in a group, which may be none, and prefix before their names.
func (f *form) add(group, prefix string, settings []abi.Setting) {
	if f.index == nil {
		f.index, f.sizes = map[string]int{}, map[string]int{}
	}
	for _, s := range settings {
		name := prefix + s.Name
		if _, there := f.index[name]; there {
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
			d.Importance, d.Documentation = "LOW", s.Doc+" Deprecated: use "+s.Deprecated+"."
		}
		if s.Default != "" {
			d.Default = &s.Default
		}
		if group != "" {
			if f.sizes[group]++; f.sizes[group] == 1 {
				f.groups = append(f.groups, group)
			}
			d.Group, d.Order = &group, f.sizes[group]
		}
		f.index[name], f.definitions = len(f.definitions), append(f.definitions, d)
	}
}

// offer makes a setting a choice among the plugins of one kind.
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
	case abi.TypePassword:
		return "PASSWORD"
	case abi.TypeBoolean:
		return "BOOLEAN"
	case abi.TypeDouble:
		return "DOUBLE"
	case abi.TypeList:
		return "LIST"
	case abi.TypeInt:
		if s.Max > 0 && s.Max <= math.MaxInt32 {
			return "INT"
		}
		return "LONG"
	default:
		return "STRING"
	}
}
