package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/tetratelabs/wazero"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

var (
	roomy   = Limits{Deadline: time.Minute, Memory: 64 << 20, Depth: 16, Budget: memory.NewBudget(0)}
	discard = hclog.NewNullLogger()
)

func newEngine(limits Limits, log hclog.Logger) *Engine {
	return NewEngine(limits, guesttest.CacheDir(), 1<<30, log)
}

func loadProbe(t *testing.T, log hclog.Logger) *Module {
	t.Helper()
	module, err := newEngine(roomy, log).Load(t.Context(), "probe.wasm", guesttest.Probe(t, "1"))
	if err != nil {
		t.Fatal(err)
	}
	return module
}

func configured(t testing.TB, module *Module, typeName string, s abi.Settings) (*Instance, *Call) {
	t.Helper()
	in, err := module.Instantiate(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	stage, err := in.Configure(t.Context(), abi.Transform, typeName, s)
	if err != nil {
		t.Fatal(err)
	}
	return in, &Call{Steps: []Step{{Stage: stage.Handle}}, Needs: stage.Needs}
}

func told(do string, n int64) abi.Record {
	return abi.Record{Topic: "t", Value: abi.Data{Value: abi.Map(abi.String("do"), abi.String(do), abi.String("n"), abi.Int(abi.KindInt64, n))}}
}

func process(ctx context.Context, in *Instance, call *Call, records ...abi.Record) ([]Answer, error) {
	answers := make([]Answer, len(records))
	n, err := in.Process(ctx, call, records, answers, &Arena{})
	return answers[:n], err
}

func TestWaitingToStartCostsNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		module, err := NewEngine(roomy, "", 0, discard).Load(t.Context(), "tiny.wasm", guesttest.Tiny{Initialize: "i32.const 16 call recurse"}.Native())
		if err != nil {
			t.Fatal(err)
		}
		others := int64(runtime.GOMAXPROCS(0))
		if !module.starting.TryAcquire(others) {
			t.Fatal("an instance that has started still holds its turn")
		}
		began := time.Now()
		time.AfterFunc(2*roomy.Deadline, func() { module.starting.Release(others) })
		in, err := module.Instantiate(t.Context())
		if err != nil || time.Since(began) != 2*roomy.Deadline {
			t.Fatalf("after %v: %v", time.Since(began), err)
		}
		in.Close()
	})
}

// The goroutine stands for the collector's, which nothing else would run.
func TestAGoGuestsOtherGoroutinesGetATurn(t *testing.T) {
	in, call := configured(t, loadProbe(t, discard), "Probe", nil)
	for _, do := range []string{"fork", "join"} {
		if answers, err := process(t.Context(), in, call, told(do, 0)); err != nil || answers[0].Err != nil {
			t.Fatalf("%s: %+v, %v", do, answers, err)
		}
	}
}

func TestVerdicts(t *testing.T) {
	in, call := configured(t, loadProbe(t, discard), "Probe", nil)
	answers, err := process(t.Context(), in, call, told("snoop", 0), told("drop", 0), told("fail", 0), told("retry", 1), told("split", 3))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []abi.Verdict{abi.Replaced, abi.Dropped, abi.Failed, abi.FailedForNow, abi.Replaced} {
		if answers[i].Verdict != want {
			t.Errorf("record %d: verdict %d (%v), want %d", i, answers[i].Verdict, answers[i].Err, want)
		}
	}
	if got := answers[2].Err.Error(); got != "told to fail" {
		t.Errorf("failure %q", got)
	}
	if parts := answers[4].Results; len(parts) != 3 || parts[0].Value.Field("part") != nil || parts[2].Value.Field("part").Int() != 2 {
		t.Errorf("split into %v", parts)
	}
}

func TestMisbehaviourIsANamedCrashAtItsRecord(t *testing.T) {
	module := loadProbe(t, discard)
	for do, want := range map[string]string{
		"spin": "past its deadline", "recurse": "past its deadline", "sleep": "past its deadline",
		"hoard": "out of its 67108864 bytes of memory", "panic": "panic: told to panic", "exit": "exited with status 0",
		"garbage": "no kind 99", "misfit": "the schema says int8",
	} {
		t.Run(do, func(t *testing.T) {
			module := *module
			in, call := configured(t, &module, "Probe", nil)
			if strings.Contains(want, "deadline") {
				module.limits.Deadline = 300 * time.Millisecond
			}
			_, err := process(t.Context(), in, call, told("", 0), told(do, 3_600_000), told("", 0))
			crash, ok := errors.AsType[*Crash](err)
			if !ok || !strings.Contains(crash.Reason, want) || crash.Record != 1 {
				t.Fatalf("got %#v, want a crash at record 1 with %q", err, want)
			}
			if do == "panic" && !strings.Contains(crash.Reason, "(in main.probe, from ") {
				t.Errorf("%q does not name the function in:\n%s", crash.Reason, crash.Trace)
			}
		})
	}
}

func TestCancellingStopsAGuestAndIsNoCrash(t *testing.T) {
	module := loadProbe(t, discard)
	for _, do := range []string{"spin", "sleep"} {
		in, call := configured(t, module, "Probe", nil)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if _, err := process(ctx, in, call, told(do, 3_600_000)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", do, err)
		}
		cancel()
	}
}

func TestLargeRecordsAreSpreadOverCalls(t *testing.T) {
	in, call := configured(t, loadProbe(t, discard), "Probe", nil)
	large := told(strings.Repeat("x", callSize/2), 0)
	if answers, err := process(t.Context(), in, call, large, large, large, large); err != nil || len(answers) != 2 {
		t.Errorf("one call took %d records, error %v", len(answers), err)
	}
}

func TestSchemasSurviveAResetOfTheTable(t *testing.T) {
	in, call := configured(t, loadProbe(t, discard), "Probe", nil)
	for i := range 12 {
		var b abi.Builder
		b.Close(b.Open(abi.KindStruct))
		schema := &abi.Schema{Type: abi.KindStruct, Version: new(int32(i)), Doc: strings.Repeat("d", maxSchemaWeight/8)}
		answers, err := process(t.Context(), in, call, abi.Record{Value: abi.Data{Value: abi.Value(b), Schema: schema}})
		if err != nil {
			t.Fatal(err)
		}
		if got := answers[0].Results[0].Value.Schema; *got.Version != int32(i) || got.Field("version").Type != abi.KindString {
			t.Fatalf("batch %d came back with version %d and fields %v", i, *got.Version, got.Fields)
		}
		if weight := in.guest.(*nativeGuest).codec.Weight(); weight > 2*maxSchemaWeight {
			t.Fatalf("the table has grown to %d", weight)
		}
	}
}

func TestGuestLogsAreLabelledAndLimited(t *testing.T) {
	var out bytes.Buffer
	in, call := configured(t, loadProbe(t, hclog.New(&hclog.LoggerOptions{Output: &out, JSONFormat: true})), "Probe", nil)
	if _, err := process(t.Context(), in, call, told("log", 20_000)); err != nil {
		t.Fatal(err)
	}
	if n := strings.Count(out.String(), `"file":"probe.wasm","plugin":"probe","text":"hello\nfrom the guest"`); n < linesAtOnce || n > 10_000 {
		t.Errorf("%d of 20000 lines were logged", n)
	}
}

func TestFilesThatAreNoPluginAreRefused(t *testing.T) {
	probe := guesttest.Probe(t, "1")
	// An otherwise empty module that exports one function, under a name of 19 bytes.
	const exporting = "\x00asm\x01\x00\x00\x00\x01\x04\x01\x60\x00\x00\x03\x02\x01\x00\x07\x17\x01\x13NAME\x00\x00\x0a\x04\x01\x02\x00\x0b"
	for want, wasm := range map[string]string{
		"WebAssembly":       "#!/bin/sh",
		"no Ferrule plugin": "\x00asm\x01\x00\x00\x00",
		"built for ABI 2":   strings.Replace(exporting, "NAME", "ferrule_v2_describe", 1),
		"another signature": strings.Replace(exporting, "NAME", "ferrule_v1_describe", 1),
		"cut short":         string(probe[:len(probe)/2]),
	} {
		if _, err := NewEngine(roomy, "", 0, discard).Load(t.Context(), "x", []byte(wasm)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	tight := Limits{Deadline: time.Minute, Memory: pageSize, Budget: roomy.Budget}
	if _, err := newEngine(tight, discard).Load(t.Context(), "x", probe); err == nil || !strings.Contains(err.Error(), "plugin.memory.max.bytes") {
		t.Errorf("with too little memory: %v", err)
	}
}

func TestDiskCache(t *testing.T) {
	dir, compiles := t.TempDir(), 0
	empty := []byte("\x00asm\x01\x00\x00\x00")
	compiler := func(ctx context.Context, config wazero.RuntimeConfig, metered []byte) error {
		_, err := wazero.NewRuntimeWithConfig(ctx, config).CompileModule(ctx, metered)
		return err
	}
	compile := func(dir string, size int64, hash byte) {
		t.Helper()
		engine := NewEngine(roomy, dir, size, discard)
		instrument := engine.instrument
		engine.instrument = func(ctx context.Context, wasm []byte) ([]byte, error) { compiles++; return instrument(ctx, wasm) }
		if err := engine.compile(t.Context(), &Module{Hash: strings.Repeat(string(hash), 64), Wasm: empty}, compiler); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(when string, want int) {
		t.Helper()
		if compiles != want {
			t.Fatalf("%s: %d compiles, want %d", when, compiles, want)
		}
	}

	compile(dir, 1<<20, 'a')
	compile(dir, 1<<20, 'a')
	expect("second load", 1)

	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		return os.WriteFile(path, []byte("torn"), 0o600)
	})
	if err != nil {
		t.Fatal(err)
	}
	compile(dir, 1<<20, 'a')
	compile(dir, 1<<20, 'a')
	expect("after damage", 2)

	other := filepath.Join(dir, "not-ours")
	if err := os.WriteFile(other, empty, 0o600); err != nil {
		t.Fatal(err)
	}
	compile(dir, 1, 'b')
	compile(dir, 1, 'b')
	expect("the newest entry stays", 3)
	compile(dir, 1, 'a')
	expect("the older one was trimmed", 4)
	if _, err := os.Stat(other); err != nil {
		t.Errorf("trimming removed a file that is not the cache's: %v", err)
	}

	compile(filepath.Join(other, "cannot-be-made"), 1<<20, 'a')
	expect("with no usable folder", 5)
}

// FuzzAnswer feeds the host's decoder whatever a guest might return.
func FuzzAnswer(f *testing.F) {
	guest := abi.NewGuestCodec()
	record := told("x", 1)
	record.Key = abi.Data{Value: abi.String("k"), Schema: &abi.Schema{Type: abi.KindString}}
	record.Headers = []abi.Header{{Name: "h", Data: record.Key}}
	seed := abi.Builder{0, 0, 0, 0, byte(abi.Replaced), 1, 0, 0, 0}
	guest.AppendRecord(&seed, &record, abi.AllParts)
	seed[0] = byte(len(seed))
	guest.AppendSchemas(&seed)
	f.Add([]byte(seed))
	f.Add([]byte("\x0f\x00\x00\x00\x03\x00\x00\x00\x00\x10\x01\x00\x00\x00x"))

	f.Fuzz(func(t *testing.T, reply []byte) {
		in, answers := &nativeGuest{codec: abi.NewHostCodec(16)}, make([]Answer, 1)
		if _, err := in.decode(&Call{Steps: make([]Step, 1), Needs: Needs{Writes: abi.AllParts}}, reply, answers, &Arena{}); err != nil {
			return
		}
		for _, r := range answers[0].Results {
			if r.Parts&abi.PartValue != 0 {
				if err := errors.Join(r.Value.Check(16), r.Value.Schema.Check(r.Value.Value)); err != nil {
					t.Fatalf("the decoder let through %x: %v", r.Value.Value, err)
				}
			}
		}
	})
}
