//go:build real

package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/scaffold"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// userIn returns a function that runs a program in a folder, and returns all that it prints.
func userIn(t *testing.T, dir string) func(stdin, program string, args ...string) string {
	return func(stdin, program string, args ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), program, args...)
		command.Dir, command.Stdin = dir, strings.NewReader(stdin)
		// The toolchains need the real home, for their own settings.
		command.Env = append(append(os.Environ(), cacheEnv()...), "HOME="+os.Getenv("HOME"))
		out, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
		return string(out)
	}
}

func TestRealEachLanguageWorksInThreeCommands(t *testing.T) {
	peer.Toolchains(t)
	const dir = "2nd try's (é)"
	for _, language := range scaffold.Languages() {
		t.Run(language, func(t *testing.T) {
			run := userIn(t, t.TempDir())
			// The other two commands are those that the first prints.
			_, next, _ := strings.Cut(run("", "ferrule", "plugin", "new", "--lang", language, dir), "\n\n")
			if out := run(next, "sh", "-e"); !strings.Contains(out, `"payload":"{\"orderId\":\"A-2\",\"amount\":250,\"greeting\":\"hello\"}"`) {
				t.Errorf("%s printed:\n%s", next, out)
			} else if !strings.Contains(out, "transform 2ndTrySÉ") || strings.Contains(strings.ToLower(out), "warn") {
				t.Errorf("want the folder's name and no warning:\n%s", out)
			}
			if out := run(`{"payload":null}`, "ferrule", "try", "--envelope", "--plugin-path", dir, dir+"/connector.properties"); !strings.Contains(out, `"payload":null`) {
				t.Errorf("a tombstone became %s", out)
			}
		})
	}
}

// testdata/plugin_kinds.txtar has the results themselves, for Go.
func TestRealANewConnectorInRustDoesWhatOneInGoDoes(t *testing.T) {
	peer.Toolchains(t)
	result := regexp.MustCompile(`(?m)^\{.*`)
	for _, kind := range []string{"sink", "source"} {
		t.Run(kind, func(t *testing.T) {
			results := map[string][]string{}
			for _, language := range []string{"go", "rust"} {
				run := userIn(t, t.TempDir())
				_, next, _ := strings.Cut(run("", "ferrule", "plugin", "new", "--lang", language, "--kind", kind, "orders"), "\n\n")
				out := run(next, "sh", "-e")
				if strings.Contains(strings.ToLower(out), "warn") {
					t.Errorf("want no warning:\n%s", out)
				}
				results[language] = result.FindAllString(out, -1)
			}
			if len(results["go"]) == 0 || !slices.Equal(results["rust"], results["go"]) {
				t.Errorf("Rust printed %s\nGo printed %s", results["rust"], results["go"])
			}
		})
	}
}

func TestRealTutorial(t *testing.T) {
	if out := follow(t, "tutorial.md"); !strings.Contains(out, "A-4") || strings.Contains(out, "A-3") {
		t.Error("A-4 should have come through, and A-3 not")
	}
}
