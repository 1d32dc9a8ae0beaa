package meter

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func buildGoGuest(t testing.TB) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "guest.wasm")
	cmd := exec.CommandContext(t.Context(), "go", "build", "-buildmode=c-shared", "-buildvcs=false", "-o", path, "./testdata/guest")
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wasm, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return wasm
}

// goGuests builds testdata/guest, and starts it as it is and metered.
func goGuests(t testing.TB) (plain, metered *guest) {
	t.Helper()
	wasm := buildGoGuest(t)
	return start(t, wasm), start(t, instrument(t, wasm))
}

var workloads = []string{"walk", "scan", "mixed", "stacks", "panics", "concurrent"}

func TestGoGuest(t *testing.T) {
	plain, metered := goGuests(t)
	for _, name := range workloads {
		metered.refills = 0
		if got, want := metered.must(t, name, 2000), plain.must(t, name, 2000); got != want {
			t.Errorf("%s = %#x metered, %#x plain", name, got, want)
		}
		if metered.refills == 0 {
			t.Errorf("%s never asked for fuel", name)
		}
	}
	metered.stopAt = metered.refills + 10
	if _, err := metered.call("spin", 1); !errors.Is(err, errStopped) {
		t.Errorf("spin: %v, want it stopped", err)
	}
}

// BenchmarkOverhead alternates between the two guests, so that their ratio
// holds on a busy machine.
func BenchmarkOverhead(b *testing.B) {
	plain, metered := goGuests(b)
	for _, name := range workloads {
		b.Run(name, func(b *testing.B) {
			var spent [2]time.Duration
			metered.refills = 0
			for b.Loop() {
				for i, g := range []*guest{plain, metered} {
					began := time.Now()
					g.must(b, name, 50)
					spent[i] += time.Since(began)
				}
			}
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "metered/plain")
			b.ReportMetric(float64(spent[1].Microseconds())/float64(metered.refills), "µs/refill")
		})
	}
}
