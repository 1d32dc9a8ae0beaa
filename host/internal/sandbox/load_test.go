package sandbox

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func TestAnExtismPluginInGoMustBeALibrary(t *testing.T) {
	const dir = "testdata/guests/extism-go"
	engine := newEngine(roomy, hclog.NewNullLogger())
	_, err := engine.Load(t.Context(), "Drop.wasm", guesttest.BuildAsCommand(t, dir))
	if err == nil || !strings.Contains(err.Error(), "go build -buildmode=c-shared") {
		t.Errorf("a plain build: got %v", err)
	}

	module, err := engine.Load(t.Context(), "Drop.wasm", guesttest.Build(t, dir))
	if err != nil {
		t.Fatal(err)
	}
	in, call := configured(t, module, "Drop", nil)
	answers, err := process(t.Context(), in, call, order)
	if err != nil || summary(answers[0]) != "dropped" {
		t.Errorf("a library: got %v, %v", answers, err)
	}
}

// TinyGo and Rust export _start from a command, whose other exports work without it.
func TestAnExtismCommandFromAnotherCompilerIsLoaded(t *testing.T) {
	module := loadTiny(t, hclog.NewNullLogger(), guesttest.Tiny{Output: "null", Main: "unreachable"}.Extism())
	in, call := configured(t, module, "Tiny", nil)
	answers, err := process(t.Context(), in, call, order)
	if err != nil || summary(answers[0]) != "dropped" {
		t.Errorf("got %v, %v", answers, err)
	}
}

func TestAComponentIsRefusedWithTheRightTarget(t *testing.T) {
	_, err := newEngine(roomy, hclog.NewNullLogger()).Load(t.Context(), "a.wasm", []byte("\x00asm\x0d\x00\x01\x00"))
	if err == nil || !strings.Contains(err.Error(), "component") || !strings.Contains(err.Error(), "--target wasm32-unknown-unknown") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyASlowCompileIsLogged(t *testing.T) {
	small := guesttest.Tiny{Version: "1"}.Native()
	// A custom section with an empty name makes the module large, and no slower to compile.
	large := binary.AppendUvarint(append(bytes.Clone(small), 0), slowCompileSize)
	large = append(large, make([]byte, slowCompileSize)...)
	var log bytes.Buffer
	engine := NewEngine(roomy, t.TempDir(), 1<<30, hclog.New(&hclog.LoggerOptions{Output: &log}))
	for _, c := range []struct {
		file     string
		wasm     []byte
		isLogged bool
	}{{"small.wasm", small, false}, {"large.wasm", large, true}, {"cached.wasm", large, false}} {
		log.Reset()
		if _, err := engine.Load(t.Context(), c.file, c.wasm); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(log.String(), "compiling") != c.isLogged || strings.Contains(log.String(), c.file) != c.isLogged {
			t.Errorf("%s: the log is %q", c.file, log.String())
		}
	}
}
