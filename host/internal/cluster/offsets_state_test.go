package cluster

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAWorkerWithNoOffsetsFileUsesItsStateDir(t *testing.T) {
	for _, dir := range []string{filepath.Join(t.TempDir(), "new"), ""} {
		c := New(Options{StateDir: dir})
		for _, offsets := range []map[string]string{{"a": "1", "b": "2"}, {"a": "", "c": "3"}} {
			if err := c.AlterOffsets(t.Context(), "a/b", offsets); err != nil {
				t.Fatal(err)
			}
		}
		if dir != "" {
			c = New(Options{StateDir: dir})
		}
		if got, err := c.Offsets(t.Context(), "a/b"); err != nil || !maps.Equal(got, map[string]string{"b": "2", "c": "3"}) {
			t.Errorf("in %q: got %v, %v", dir, got, err)
		}
		if got, err := c.Offsets(t.Context(), "other"); err != nil || len(got) > 0 {
			t.Errorf("in %q, another connector has %v, %v", dir, got, err)
		}
	}
}

func TestAStateDirThatCannotExistHasNoOffsets(t *testing.T) {
	c := New(Options{StateDir: filepath.Join(os.DevNull, "ferrule")})
	if got, err := c.Offsets(t.Context(), "a"); err != nil || len(got) > 0 {
		t.Errorf("got %v, %v", got, err)
	}
	if err := c.AlterOffsets(t.Context(), "a", map[string]string{"a": "1"}); err == nil || !strings.Contains(err.Error(), "make it writable") {
		t.Errorf("a write gives %v", err)
	}
}
