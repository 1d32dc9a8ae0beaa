package plugins

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func TestAFolderThatVanishesAndReturnsChangesNothing(t *testing.T) {
	r, dir := newRegistry(t)
	guesttest.Install(t, filepath.Join(dir, "a.wasm"), tiny("1.0.0"))
	r.Scan(t.Context())
	away := filepath.Join(t.TempDir(), "away")
	for _, move := range [][2]string{{dir, away}, {away, dir}} {
		if err := os.Rename(move[0], move[1]); err != nil {
			t.Fatal(err)
		}
		changed := r.Scan(t.Context())
		if files := r.Files(); changed || len(files) != 1 || !files[0].IsFromStart {
			t.Errorf("after the move to %s: got changed %v and files %v", move[1], changed, files)
		}
	}
}
