// Package apicheck checks that the Go API for plugin authors still has everything that a release has promised.
package apicheck

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

var update = flag.Bool("update", false, "add what is new to the list")

const module = "github.com/ferrule-connect/ferrule/"

func TestNothingThatIsPromisedHasChanged(t *testing.T) {
	path := filepath.Join(guesttest.Root(), "testdata", "released", "api.txt")
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	promised, now := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), exported(t)
	for _, line := range promised {
		if !slices.Contains(now, line) {
			t.Errorf("programs that use this would break: %s", line)
		}
	}
	for _, line := range now {
		if !slices.Contains(promised, line) && !*update {
			t.Errorf("this is new; unexport it, or promise it with -update: %s", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(path, []byte(strings.Join(now, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// exported returns a line for each thing that a program can depend on. An interface is one line, because a new method breaks its implementations.
func exported(t *testing.T) (lines []string) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes | packages.NeedFiles, Dir: guesttest.Root()},
		"./abi/...")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal(err)
	}
	for _, p := range loaded {
		if strings.Contains(p.PkgPath, "/internal/") {
			continue
		}
		// Looking at the files lets go test's cache see that they count.
		for _, file := range p.GoFiles {
			_, _ = os.Stat(file)
		}
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				for _, feature := range features(object) {
					lines = append(lines, strings.TrimPrefix(p.PkgPath, module)+": "+feature)
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func features(object types.Object) (all []string) {
	add := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	name, of := object.Name(), types.Unalias(object.Type())
	switch object := object.(type) {
	case *types.Const:
		add("const %s %s = %s", name, describe(of), object.Val().ExactString())
	case *types.Var:
		add("var %s %s", name, describe(of))
	case *types.Func:
		add("func %s%s", name, signature(object))
	default:
		switch shape := of.Underlying().(type) {
		case *types.Interface:
			var methods []string
			for m := range shape.Methods() {
				methods = append(methods, m.Name()+signature(m))
			}
			add("type %s interface { %s }", name, strings.Join(methods, "; "))
			return all
		case *types.Struct:
			add("type %s struct", name)
			for field := range shape.Fields() {
				if field.Embedded() {
					add("field %s embeds %s", name, describe(field.Type()))
				} else if field.Exported() {
					add("field %s.%s %s", name, field.Name(), describe(field.Type()))
				}
			}
		default:
			add("type %s %s", name, describe(shape))
		}
		for m := range of.(*types.Named).Methods() {
			if m.Exported() {
				_, pointer := m.Signature().Recv().Type().(*types.Pointer)
				add("method (%s%s) %s%s", map[bool]string{true: "*"}[pointer], name, m.Name(), signature(m))
			}
		}
	}
	return all
}

func signature(f *types.Func) string { return strings.TrimPrefix(describe(f.Type()), "func") }

// describe leaves out the names of parameters, which no caller depends on.
func describe(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range tuple.Variables() {
				vars = append(vars, types.NewParam(0, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}
