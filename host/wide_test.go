package host_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// wideRecord is an envelope whose struct has n fields, all null and all with a default.
func wideRecord(n int) string {
	var fields, payload strings.Builder
	for i := range n {
		fmt.Fprintf(&fields, `,{"field":"f%d","type":"int8","optional":true,"default":1}`, i)
		fmt.Fprintf(&payload, `,"f%d":null`, i)
	}
	return `{"schema":{"type":"struct","fields":[` + fields.String()[1:] + `]},"payload":{` + payload.String()[1:] + `}}`
}

func wideChain() map[string]string {
	return copier("value.converter=JsonConverter", "value.converter.replace.null.with.default=false", "transforms=mask,rename,cast,insert,flatten",
		"transforms.mask.type=MaskField$Value", "transforms.mask.fields=f0", "transforms.rename.type=ReplaceField$Value", "transforms.rename.renames=f1:g",
		"transforms.cast.type=Cast$Value", "transforms.cast.spec=f2:string", "transforms.insert.type=InsertField$Value", "transforms.insert.topic.field=t",
		"transforms.flatten.type=Flatten$Value")
}

// Work that grew with the square of the fields would copy gigabytes here, and meet the plugin's deadline.
func TestAWideStructGetsThrough(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.worker["plugin.call.timeout.ms"] = "20000"
	if got := s.try(s.newWorker(), wideChain(), false, wideRecord(60_000))[0]; !strings.Contains(got, `{\"f0\":0,\"g\":1,\"f2\":\"1\",\"f3\":1,`) {
		t.Errorf("got %.300s", got)
	}
}

// BenchmarkRecordSize reports how much longer a record of ten times the fields takes.
func BenchmarkRecordSize(b *testing.B) {
	s := newSite(b)
	worker := s.newWorker()
	var spent [2]time.Duration
	for b.Loop() {
		for i, record := range []string{wideRecord(5000), wideRecord(50_000)} {
			start := time.Now()
			if got := s.try(worker, wideChain(), false, record)[0]; strings.Contains(got, `"error"`) {
				b.Fatal(got)
			}
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "large/small")
}
