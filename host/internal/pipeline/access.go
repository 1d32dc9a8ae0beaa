package pipeline

import (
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
		a.Value, a.Fields = SeesNamed, slotPaths(configured.Slots)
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

// slotPaths returns the paths of the fields that a stage names, without the parents that only lead to them.
func slotPaths(all []slots.Slot) (named []string) {
	paths, isParent := map[int]string{}, map[int]bool{}
	for _, s := range all {
		paths[s.Number] = narrow.Join(paths[s.Parent], s.Name)
		isParent[s.Parent] = true
	}
	for _, s := range all {
		if s.Whole || !isParent[s.Number] {
			named = append(named, paths[s.Number])
		}
	}
	return named
}
