package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/assets"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const batchSize = 500

// orders returns a batch of JSON records of about 400 bytes each, as text and as values.
func orders(t testing.TB) (texts [][]byte, records []abi.Record) {
	reader := jsonvalue.Reader{MaxDepth: 16}
	for i := range batchSize {
		text := fmt.Appendf(nil, `{"event":"order-placed","orderId":"A-%06d","createdAt":%d,"customer":{"id":%d,"email":"customer%d@example.com","tier":"gold"},`+
			`"items":[{"sku":"SKU-%05d","quantity":%d,"price":19.99},{"sku":"SKU-%05d","quantity":1,"price":5.25}],"currency":"EUR","amount":%d.5,"paid":%t,`+
			`"address":{"street":"%d Station Road","city":"Utrecht","country":"NL"},"card":"41111111%08d","note":"leave at the door"}`,
			i, 1_700_000_000_000+i, 1000+i, i, i*7, i%9, i*11, i, i%2 == 0, i, i)
		var value abi.Builder
		if err := reader.Read(&value, text); err != nil {
			t.Fatal(err)
		}
		texts, records = append(texts, text), append(records, abi.Record{Topic: "orders", Offset: int64(i), Value: abi.Data{Value: abi.Value(value)}})
	}
	return texts, records
}

// masker returns a function that takes the records through the bundled MaskField, there and back.
func masker(t testing.TB, engine *Engine, records []abi.Record) func() {
	const name = "org.apache.kafka.connect.transforms.MaskField$Value"
	module, err := engine.Load(t.Context(), "smt", assets.Modules()[0].Full.Wasm)
	if err != nil {
		t.Fatal(err)
	}
	provided := module.Manifest.Provides[slices.IndexFunc(module.Manifest.Provides, func(p abi.Provided) bool { return p.Types[0] == name })]
	parsed, _ := settings.Parse(provided.Settings, map[string]string{"fields": "card"})
	in, call := configured(t, module, name, parsed)

	var arena Arena
	answers := make([]Answer, len(records))
	return func() {
		arena.Reset()
		n, err := in.Process(t.Context(), call, records, answers, &arena)
		if err != nil || n != len(records) || string(answers[n-1].Results[0].Value.Field("card")) != string(abi.String("")) {
			t.Fatalf("%d records masked, error %v", n, err)
		}
	}
}

// BenchmarkMaskField takes turns between three ways of handling a batch, so that
// a noisy machine slows them alike, and reports the median of each. The sandbox's
// time covers encoding the batch, the call, and checking the answer.
func BenchmarkMaskField(b *testing.B) {
	texts, records := orders(b)
	unmetered := NewEngine(roomy, "", 0, discard)
	unmetered.instrument = func(_ context.Context, wasm []byte) ([]byte, error) { return wasm, nil }
	ways := []func(){
		func() {
			for _, text := range texts {
				var document map[string]any
				if err := json.Unmarshal(text, &document); err != nil {
					b.Fatal(err)
				}
				if _, err := json.Marshal(document); err != nil {
					b.Fatal(err)
				}
			}
		},
		masker(b, newEngine(roomy, discard), records),
		masker(b, unmetered, records),
	}

	times := make([][]time.Duration, len(ways))
	for b.Loop() {
		for i, way := range ways {
			way() // Each is timed with its own data in the processor's cache.
			start := time.Now()
			way()
			times[i] = append(times[i], time.Since(start))
		}
	}
	perRecord := func(way int) float64 {
		slices.Sort(times[way])
		return float64(times[way][len(times[way])/2]) / batchSize
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(slices.Concat(texts...)))/batchSize, "B/record")
	b.ReportMetric(perRecord(0), "json-ns/record")
	b.ReportMetric(perRecord(1), "sandbox-ns/record")
	b.ReportMetric(perRecord(1)/perRecord(0), "sandbox/json")
	b.ReportMetric(perRecord(1)/perRecord(2), "metered/unmetered")
	b.ReportMetric(testing.AllocsPerRun(100, ways[1]), "host-allocs/batch")
}

func TestCrossingAllocatesNothingForEachRecord(t *testing.T) {
	_, records := orders(t)
	engine := newEngine(roomy, discard)
	few, many := testing.AllocsPerRun(10, masker(t, engine, records[:5])), testing.AllocsPerRun(10, masker(t, engine, records))
	if many > few+1 {
		t.Errorf("%v allocations for 5 records, but %v for %d", few, many, len(records))
	}
}
