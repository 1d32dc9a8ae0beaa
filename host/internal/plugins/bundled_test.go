package plugins

import (
	"reflect"
	"slices"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

func TestEachTypeIsInTheEditionThatIsChosenForIt(t *testing.T) {
	r, _ := newRegistry(t)
	for _, role := range []abi.Role{abi.Transform, abi.Predicate} {
		core, err := r.Bundled(t.Context(), role, Core)
		if err != nil {
			t.Fatal(err)
		}
		if role == abi.Transform && r.HasCompiled(role, Full) {
			t.Error("asking for the core has compiled the full build")
		}
		full, err := r.Bundled(t.Context(), role, Full)
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range full {
			isInCore := slices.ContainsFunc(core, func(other Plugin) bool { return reflect.DeepEqual(other.Provided, p.Provided) })
			for _, name := range p.Types {
				if got := EditionFor([]string{"Unknown", name}); (got == Core) != isInCore {
					t.Errorf("%s gets the edition %d, and whether the core has it is %v", name, got, isInCore)
				}
			}
		}
	}
}

func TestTheBundledClassesAreThoseThatTheModulesProvide(t *testing.T) {
	r, _ := newRegistry(t)
	for _, role := range []abi.Role{abi.Sink, abi.Source} {
		provided, err := r.Bundled(t.Context(), role, Full)
		listed := slices.DeleteFunc(BundledClasses(), func(p abi.Provided) bool { return p.Role != role })
		isSame := slices.EqualFunc(provided, listed, func(p Plugin, class abi.Provided) bool { return slices.Equal(p.Types, class.Types) })
		if err != nil || len(listed) == 0 || !isSame {
			t.Errorf("the list has %v, and the modules provide %d plugins: %v", listed, len(provided), err)
		}
	}
}
