package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

var (
	fenced    = regexp.MustCompile("(?ms)^```.*?^```|`[^`\n]*\\]\\([^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	notInURL  = regexp.MustCompile(`[^\w -]`)
	// fileToEdit matches the end of a text that tells the reader which file the next block goes into.
	fileToEdit = regexp.MustCompile("(?i)(?:save \\w+ as|replace|change) `([^`]+)`(?: with this| like this)?:\\s*$")
	// varying matches what differs from run to run: hashes, times and durations.
	varying = regexp.MustCompile(`\b[0-9a-f]{12}\b|\d{4}-\d\d-\d\dT[\d:]+Z|[\d.]+ µs`)
	restURL = regexp.MustCompile(`rest="?(http://[\d.:]+)`)
)

func TestEachLinkInTheDocsLeadsSomewhere(t *testing.T) {
	prose := func(path string) string {
		text, _ := os.ReadFile(path) // It may be a folder.
		return fenced.ReplaceAllString(string(text), "")
	}
	pages, _ := filepath.Glob(filepath.Join(guesttest.Root(), "docs", "*.md"))
	readme := filepath.Join(guesttest.Root(), "README.md")
	for _, page := range pages {
		if !strings.Contains(prose(readme), "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README does not list %s", filepath.Base(page))
		}
	}
	for _, page := range append(pages, readme, filepath.Join(guesttest.Root(), "CONTRIBUTING.md")) {
		for _, match := range link.FindAllStringSubmatch(prose(page), -1) {
			target, anchors := page, []string{""}
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			for _, h := range heading.FindAllStringSubmatch(prose(target), -1) {
				anchors = append(anchors, strings.ReplaceAll(notInURL.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
			}
			if _, err := os.Stat(target); err != nil || !slices.Contains(anchors, match[2]) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), match[0])
			}
		}
	}
}

func TestGettingStarted(t *testing.T) {
	if out := follow(t, "getting-started.md"); strings.Contains(out, "4111") || strings.Contains(strings.ToLower(out), "warn") {
		t.Error("want no card number, and no warning")
	}
}

func TestTheZeebeRoundTrip(t *testing.T) { follow(t, "zeebe-source.md") }

func TestThePluginRecipes(t *testing.T) { follow(t, "plugins.md") }

func readPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(guesttest.Root(), "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// follow takes a page through one shell: it runs each sh block, writes a block to the file that the text before it names,
// and waits for each line of a text block to be printed since the last sh block began. It returns all that was.
func follow(t *testing.T, name string) string {
	return followAdapted(t, name, func(block, _ string) string { return block })
}

// followAdapted is like follow, but takes each block through adapt, which also gets all that has been printed.
func followAdapted(t *testing.T, name string, adapt func(block, printed string) string) string {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	shell := &process{Cmd: exec.CommandContext(t.Context(), "sh", "-e"), t: t, log: log.Name()}
	shell.Dir, shell.Stdout, shell.Stderr = t.TempDir(), log, log
	if err := os.CopyFS(filepath.Join(shell.Dir, "examples"), os.DirFS(filepath.Join(guesttest.Root(), "examples"))); err != nil {
		t.Fatal(err)
	}
	shell.Env = append(append(os.Environ(), cacheEnv()...), "XDG_STATE_HOME="+t.TempDir(), "FERRULE_URL=none yet")
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that a failure also ends the worker
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	keyboard, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = shell.Wait() // The test's context has ended, which kills it.
		if t.Failed() {
			t.Log(shell.logged())
		}
	})

	stable := func(text string) string { return spaces.ReplaceAllString(varying.ReplaceAllString(text, "?"), " ") }
	blockStart := 0
	printed := func(line string) {
		kafkatest.Eventually(t, "the shell prints "+line, func() bool { return strings.Contains(stable(shell.logged()[blockStart:]), stable(line)) })
	}
	freePorts := strings.NewReplacer("ferrule dev ", "ferrule dev --kafka-listen=127.0.0.1:0 --zeebe-listen=127.0.0.1:0 --rest-listen=127.0.0.1:0 ")
	page := readPage(t, name)
	textBefore := codeBlock.Split(page, -1)
	for i, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		language, text := block[1], adapt(block[2], shell.logged())
		switch language {
		case "sh":
			if match := restURL.FindStringSubmatch(shell.logged()); match != nil {
				fmt.Fprintf(keyboard, "export FERRULE_URL=%s\n", match[1])
			}
			blockStart = len(shell.logged())
			fmt.Fprintf(keyboard, "%secho block %d is done\n", freePorts.Replace(text), i)
			printed(fmt.Sprintf("block %d is done", i))
		case "go", "properties", "diff":
			if file := fileToEdit.FindStringSubmatch(textBefore[i]); file != nil {
				edit(t, filepath.Join(shell.Dir, file[1]), language, text)
			}
		case "text":
			for line := range strings.Lines(text) {
				printed(strings.TrimSpace(line))
			}
		}
	}
	return shell.logged()
}

// edit replaces a file with a block. A diff block changes the file instead, and has a line of @@ between its hunks.
func edit(t *testing.T, path, language, block string) {
	if language != "diff" {
		guesttest.Install(t, path, []byte(block))
		return
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	text := string(content)
	for hunk := range strings.SplitSeq(block, "@@\n") {
		var before, after strings.Builder
		for line := range strings.Lines(hunk) {
			if line[0] != '+' {
				before.WriteString(line[1:])
			}
			if line[0] != '-' {
				after.WriteString(line[1:])
			}
		}
		if strings.Count(text, before.String()) != 1 {
			t.Fatalf("%s does not have this exactly once:\n%s", path, &before)
		}
		text = strings.Replace(text, before.String(), after.String(), 1)
	}
	guesttest.Install(t, path, []byte(text))
}
