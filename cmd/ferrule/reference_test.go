package main

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

var update = flag.Bool("update", false, "write docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	worker, _ := host.New(t.Context(), host.Options{Config: map[string]string{"plugin.cache.dir": guesttest.CacheDir()}, Classes: classes()})
	descriptions, err := worker.Describe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	const path = "../../docs/reference.md"
	want := reference(descriptions)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("docs/reference.md is stale (%v); run make reference", err)
	}
}

func reference(all []host.Description) string {
	var b strings.Builder
	b.WriteString("# Reference\n\n`make reference` writes this page from what the code and the bundled plugins say of themselves.\n" +
		"The settings of the Kafka clients are in [kafka-clients.md](kafka-clients.md).\n")
	kind := ""
	for i := 0; i < len(all); i++ {
		d := all[i]
		if d.Kind != kind {
			kind = d.Kind
			fmt.Fprintf(&b, "\n## %s%ss\n", strings.ToUpper(kind[:1]), strings.TrimSuffix(kind[1:], "s"))
		}
		// The $Key and $Value forms of a transform share a section.
		for ; i+1 < len(all) && all[i+1].Doc == d.Doc && reflect.DeepEqual(all[i+1].Settings, d.Settings); i++ {
			d.Names = append(d.Names, all[i+1].Names...)
		}
		title, _, _ := strings.Cut(d.Names[0][strings.LastIndexByte(d.Names[0], '.')+1:], "$")
		fmt.Fprintf(&b, "\n### %s\n\n%s\n", title, d.Doc)
		if kind != "settings" {
			fmt.Fprintf(&b, "\nNames: `%s`\n", strings.Join(d.Names, "`, `"))
		}
		if len(d.Settings) > 0 {
			b.WriteString("\n| Setting | Type | Default | Meaning |\n|---|---|---|---|\n")
		}
		for _, s := range d.Settings {
			fmt.Fprintf(&b, "| `%s` | %s | %s | %s |\n", s.Name, settingType(s), settingDefault(s), strings.ReplaceAll(s.Doc, "|", `\|`))
		}
	}
	return b.String()
}

func settingType(s abi.Setting) string {
	switch {
	case len(s.Choices) > 0:
		return "`" + strings.Join(s.Choices, "`, `") + "`"
	case s.Max >= math.MaxInt32:
		return fmt.Sprintf("int, from %d", s.Min)
	case s.Min != 0 || s.Max != 0:
		return fmt.Sprintf("int, %d to %d", s.Min, s.Max)
	default:
		return string(cmp.Or(s.Type, abi.TypeString))
	}
}

func settingDefault(s abi.Setting) string {
	switch {
	case s.Required:
		return "required"
	case s.Deprecated != "":
		return "deprecated"
	case s.Default != "":
		return "`" + s.Default + "`"
	default:
		return ""
	}
}

// Tools such as kcctl put only the last segment of connector.class into the path of a request.
func TestTheLastSegmentOfEachClassNameIsAnAlias(t *testing.T) {
	for _, class := range classes() {
		for _, name := range class.Names {
			if last := name[strings.LastIndexByte(name, '.')+1:]; !slices.Contains(class.Names, last) {
				t.Errorf("%s lacks the alias %s", name, last)
			}
		}
	}
}
