//go:build real

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/guesttest"
	"github.com/ferrule-connect/ferrule/internal/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/peer"
	"github.com/ferrule-connect/ferrule/internal/scaffold"
)

func TestRealEachLanguageWorksInThreeCommands(t *testing.T) {
	peer.Toolchains(t)
	const dir = "2nd try's (é)"
	for _, language := range scaffold.Languages() {
		t.Run(language, func(t *testing.T) {
			home := t.TempDir()
			run := func(stdin, program string, args ...string) string {
				t.Helper()
				command := exec.CommandContext(t.Context(), program, args...)
				command.Dir, command.Stdin = home, strings.NewReader(stdin)
				// The toolchains need the real home, for their own settings.
				command.Env = append(append(os.Environ(), cacheEnv()...), "HOME="+os.Getenv("HOME"))
				out, err := command.CombinedOutput()
				if err != nil {
					t.Fatalf("%v: %v\n%s", args, err, out)
				}
				return string(out)
			}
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

// TestRealTutorial follows the page in one shell: it runs each sh block, saves the
// go block, and waits for each line of a text block to be printed.
func TestRealTutorial(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(guesttest.Root(), "docs", "tutorial.md"))
	if err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	shell := &process{Cmd: exec.CommandContext(t.Context(), "sh", "-e"), t: t, log: log.Name()}
	shell.Dir, shell.Stdout, shell.Stderr = t.TempDir(), log, log
	shell.Env = append(append(os.Environ(), cacheEnv()...), "XDG_STATE_HOME="+t.TempDir())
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

	printed := func(line string) {
		kafkatest.Eventually(t, "the shell prints "+line, func() bool { return strings.Contains(shell.logged(), line) })
	}
	freePorts := strings.NewReplacer("ferrule dev ", "ferrule dev --kafka-listen=127.0.0.1:0 --zeebe-listen=127.0.0.1:0 --rest-listen=127.0.0.1:0 ")
	for i, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		switch language, text := block[1], block[2]; language {
		case "sh":
			fmt.Fprintf(keyboard, "%secho block %d is done\n", freePorts.Replace(text), i)
			printed(fmt.Sprintf("block %d is done", i))
		case "go":
			guesttest.Install(t, filepath.Join(shell.Dir, "shipping", "main.go"), []byte(text))
		default:
			for line := range strings.Lines(text) {
				printed(strings.TrimSpace(line))
			}
		}
	}
	if out := shell.logged(); !strings.Contains(out, "A-4") || strings.Contains(out, "A-3") {
		t.Error("A-4 should have come through, and A-3 not")
	}
}
