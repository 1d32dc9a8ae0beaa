//go:build real

package sandbox

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/scaffold"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

// buildCandidate builds a language's guest as a user would: in a new project, in place of the template's source.
func buildCandidate(t testing.TB, language string) []byte {
	t.Helper()
	peer.Toolchains(t)
	dir, sources := t.TempDir(), os.DirFS(filepath.Join(guesttest.Root(), "testdata", "guests", "conformance", language))
	if err := scaffold.New("transform", language, dir); err != nil {
		t.Fatal(err)
	}
	err := fs.WalkDir(sources, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return os.Remove(filepath.Join(dir, name))
	})
	if err == nil {
		err = os.CopyFS(dir, sources)
	}
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	wasm, err := scaffold.Build(t.Context(), dir, &log)
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	return wasm
}

func TestRealSDKsConform(t *testing.T) {
	for _, language := range []string{"rust", "assemblyscript", "c"} {
		t.Run(language, func(t *testing.T) {
			wasm := buildCandidate(t, language)
			conform(t, wasm, language == "rust")

			runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter().WithCoreFeatures(api.CoreFeaturesV2&^api.CoreFeatureSIMD))
			defer runtime.Close(t.Context())
			if _, err := runtime.CompileModule(t.Context(), wasm); err == nil {
				t.Error("the guest has no SIMD in it")
			}
		})
	}
}

// BenchmarkLanguages masks one field and adds another, in each language. It takes turns between them, metered
// and unmetered, and reports each one's median, which covers encoding the batch, the call, and checking the answer.
func BenchmarkLanguages(b *testing.B) {
	type way struct {
		name  string
		run   func()
		times []time.Duration
	}
	_, records := orders(b)
	var ways []*way
	for _, language := range scaffold.Languages() {
		wasm := buildCandidate(b, language)
		for _, suffix := range []string{"", "-unmetered"} {
			in, call := configured(b, loadCandidate(b, wasm, suffix == "").Module, "Mask", nil)
			var arena Arena
			answers := make([]Answer, len(records))
			ways = append(ways, &way{name: language + suffix, run: func() {
				arena.Reset()
				n, err := in.Process(b.Context(), call, records, answers, &arena)
				if err != nil || n != len(records) || !bytes.Equal(answers[n-1].Results[0].Value.Field("card"), abi.String("****")) {
					b.Fatalf("%d records masked, error %v", n, err)
				}
			}})
		}
	}
	for b.Loop() {
		for _, w := range ways {
			w.run() // Each is timed with its own data in the processor's cache.
			start := time.Now()
			w.run()
			w.times = append(w.times, time.Since(start))
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, w := range ways {
		slices.Sort(w.times)
		b.ReportMetric(float64(w.times[len(w.times)/2])/batchSize, w.name+"-ns/record")
	}
}
