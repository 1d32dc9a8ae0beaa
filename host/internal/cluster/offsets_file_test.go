package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// format1 is a file as every later release must be able to read it.
const format1 = `{
  "format": 1,
  "connectors": {
    "logs": {
      "/var/log/a": "byte=4 line=1 head=f817a89f",
      "/var/log/b": "x"
    }
  }
}
`

func TestOffsetsFileFormat1(t *testing.T) {
	path := filepath.Join(t.TempDir(), "offsets")
	for _, offsets := range []map[string]string{{"/var/log/b": "old"}, {"/var/log/a": "byte=4 line=1 head=f817a89f"}, {"/var/log/b": "x"}} {
		file := &fileOffsets{path: path}
		cursor, err := file.open(t.Context(), "logs", 0)
		if err != nil {
			t.Fatal(err)
		}
		if err := (&fileOffsets{path: path}).load(); err == nil {
			t.Error("the file was opened twice")
		}
		if err := cursor.Put(t.Context(), offsets); err != nil {
			t.Fatal(err)
		}
		file.close()
	}
	if got, _ := os.ReadFile(path); string(got) != format1 {
		t.Errorf("got %s", got)
	}
}

func TestOtherFilesAreRefusedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "offsets")
	for text, want := range map[string]string{
		"\xac\xed\x00\x05sr": "Kafka Connect's", `{"format":2,"connectors":[]}`: "upgrade", format1[:40]: "not an offsets file", `{}`: "not an offsets file",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := (&fileOffsets{path: path}).load()
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(after) != text {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
