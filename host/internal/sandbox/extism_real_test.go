//go:build real

package sandbox

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

var maskCard = abi.Settings(abi.Map(abi.String("field"), abi.String("card")))

// loadMask builds testdata/guests/extism-mask with Extism's own Rust PDK.
func loadMask(t testing.TB, log hclog.Logger) *Module {
	t.Helper()
	target := filepath.Join(guesttest.Root(), ".cache", "extism-mask")
	cargo := exec.CommandContext(t.Context(), "env", "cargo", "build", "--locked", "--release", "--target", "wasm32-unknown-unknown", "--target-dir", target)
	cargo.Dir, cargo.Env = filepath.Join(guesttest.Root(), "testdata", "guests", "extism-mask"), peer.Rust(t)
	if out, err := cargo.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wasm, err := os.ReadFile(filepath.Join(target, "wasm32-unknown-unknown", "release", "mask.wasm"))
	if err != nil {
		t.Fatal(err)
	}
	module, err := newEngine(roomy, log).Load(t.Context(), "Mask.wasm", wasm)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

func TestRealExtismRustPDK(t *testing.T) {
	var out bytes.Buffer
	in, transform := configured(t, loadMask(t, hclog.New(&hclog.LoggerOptions{Output: &out})), "Mask", maskCard)
	with := func(card abi.Value) abi.Record {
		return abi.Record{Value: abi.Data{Value: abi.Map(abi.String("name"), abi.String("Zoë 🚲"), abi.String("card"), card)}}
	}
	expect := func(call *Call, want string, records ...abi.Record) {
		t.Helper()
		answers, err := process(t.Context(), in, call, records...)
		if err != nil || summary(answers[0])+"; "+summary(answers[1]) != want {
			t.Fatalf("got %q and %q, error %v", summary(answers[0]), summary(answers[len(answers)-1]), err)
		}
	}
	expect(transform, `failed: the field is missing; record value {"name":"Zoë \uD83D\uDEB2","card":"****"}`, order, with(abi.String("4111")))
	if !strings.Contains(out.String(), `plugin=Mask text="a record has nothing to mask"`) {
		t.Errorf("the log:\n%s", &out)
	}
	// This one makes the kernel's memory grow.
	large := strings.Repeat("*", 2<<20)
	expect(transform, `failed: the field is missing; record value {"name":"Zoë \uD83D\uDEB2","card":"`+large+`"}`, order, with(abi.String(strings.Repeat("4", len(large)))))

	predicate, err := in.Configure(t.Context(), abi.Predicate, "Mask", maskCard)
	if err != nil {
		t.Fatal(err)
	}
	expect(&Call{Steps: []Step{{Stage: predicate.Handle}}}, "dropped; holds", order, with(abi.Null()))

	_, err = in.Configure(t.Context(), abi.Transform, "Mask", nil)
	if refusal, ok := errors.AsType[*abi.SettingError](err); !ok || !strings.Contains(refusal.Message, "field is required") {
		t.Errorf("with no settings: %v", err)
	}

	_, err = process(t.Context(), in, transform, order, with(abi.Bool(true)), order)
	if crash, ok := errors.AsType[*Crash](err); !ok || crash.Record != 1 || !strings.Contains(crash.Reason, "only text is masked (in mask::mask, from ") {
		t.Errorf("got %#v", err)
	}
}

// BenchmarkExtismMaskField has the records of BenchmarkMaskField.
func BenchmarkExtismMaskField(b *testing.B) {
	_, records := orders(b)
	in, call := configured(b, loadMask(b, discard), "Mask", maskCard)
	var arena Arena
	answers := make([]Answer, len(records))
	for b.Loop() {
		arena.Reset()
		n, err := in.Process(b.Context(), call, records, answers, &arena)
		if err != nil || n != len(records) || answers[n-1].Results[0].Value.Field("card").Text() != strings.Repeat("*", 16) {
			b.Fatalf("%d records masked, error %v", n, err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(records)), "ns/record")
}
