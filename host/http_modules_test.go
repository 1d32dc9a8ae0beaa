package host_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

// moduleSite returns a site for the tests of one of the HTTP connectors.
func moduleSite(t *testing.T, partitions int32) *site {
	t.Parallel()
	return newSite(t).startServices(partitions, nil)
}

// httpExample returns a config of the folder examples/http, under the name c and with more settings.
func httpExample(t testing.TB, file string, settings ...string) map[string]string {
	text, err := os.ReadFile(filepath.Join(guesttest.Root(), "examples", "http", file))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for line := range strings.SplitSeq(string(text), "\n") {
		if line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return with(with(with(nil, lines...), "name=c"), settings...)
}

// keyed returns a record of the topic "in". An empty value makes a tombstone.
func keyed(key, value string, headers ...kgo.RecordHeader) *kgo.Record {
	r := &kgo.Record{Topic: "in", Key: []byte(key), Headers: headers}
	if value != "" {
		r.Value = []byte(value)
	}
	return r
}

func (s *site) wantValid(config map[string]string) {
	s.t.Helper()
	if problems := s.newWorker().Validate(s.t.Context(), config); len(problems) > 0 {
		s.t.Error(problems)
	}
}
