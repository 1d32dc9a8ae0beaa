package pipeline

import (
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/narrow"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/host/internal/slots"
)

// Access is what a stage can see and change of a record.
type Access struct {
	// Reads and Writes name parts: "metadata", "key", "value" and "headers". They are never nil.
	Reads, Writes []string
	// Value says how much of the value the stage sees.
	Value string
	// Fields are the paths for [SeesNamed] and [SeesListed].
	Fields []string
}

// How much of the value a stage sees.
const (
	SeesNone = "none"
	SeesAll  = "all"
	// SeesNamed is the fields that the plugin names itself. It is no limit, since the host may give it the whole value.
	SeesNamed = "named"
	// SeesListed is the fields in plugin.fields, and never more.
	SeesListed = "listed"
)

// Access returns what each stage can see, by the stage's name. Only a running plugin can say, so it is nil until the
// program has been started. The caller must not change it.
func (p *Program) Access() map[string]Access {
	if access := p.access.Load(); access != nil {
		return *access
	}
	return nil
}

// noteAccess keeps what the started guests have asked for.
func (p *Program) noteAccess(guests []*guest) {
	access := map[string]Access{}
	for _, g := range guests {
		for stage, configured := range g.configured {
			access[stage.String()] = accessOf(stage, configured)
		}
	}
	p.access.Store(&access)
}

func accessOf(stage *Stage, configured sandbox.Stage) Access {
	a := Access{Reads: partNames(configured.Needs.Reads), Writes: partNames(configured.Needs.Writes)}
	switch {
	case configured.Needs.Reads&abi.PartValue == 0:
		a.Value = SeesNone
	case stage.Fields != nil:
		a.Value, a.Fields = SeesListed, stage.Fields.Paths()
	case configured.Slots != nil:
		a.Value = SeesNamed
		for _, names := range namedFields(configured.Slots) {
			a.Fields = append(a.Fields, narrow.Path(names))
		}
	default:
		a.Value = SeesAll
	}
	return a
}

func partNames(parts abi.Parts) []string {
	names := []string{}
	for bit, name := range []string{"metadata", "key", "value", "headers"} {
		if parts&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// namedFields returns the names that lead to each field that a stage uses. It leaves out the parents that only lead to those.
func namedFields(all []slots.Slot) (named [][]string) {
	all = slices.DeleteFunc(slices.Clone(all), func(s slots.Slot) bool { return s.IsCheck })
	names, isParent := map[int][]string{}, map[int]bool{}
	for _, s := range all {
		names[s.Number] = append(slices.Clone(names[s.Parent]), s.Name)
		isParent[s.Parent] = true
	}
	isListed := map[int]bool{}
	for _, s := range all {
		if !isListed[s.Number] && (s.Whole || !isParent[s.Number]) {
			isListed[s.Number] = true
			named = append(named, names[s.Number])
		}
	}
	return named
}
