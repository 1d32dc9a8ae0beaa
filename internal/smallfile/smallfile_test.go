package smallfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"
)

func TestReadsOnlyARegularFileWithinTheLimit(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("fits", make([]byte, 1<<20), 0o600), os.WriteFile("large", make([]byte, 1<<20+1), 0o600), syscall.Mkfifo("pipe", 0o600)); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]error{"fits": nil, "large": ErrUnfit, "pipe": ErrUnfit, ".": ErrUnfit, "none": fs.ErrNotExist} {
		if content, err := Read(path, 1); !errors.Is(err, want) || err == nil && len(content) != 1<<20 {
			t.Errorf("%s: got %d bytes and %v, want %v", path, len(content), err, want)
		}
	}
}
