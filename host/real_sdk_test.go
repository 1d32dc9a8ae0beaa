//go:build real

package host_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/scaffold"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

func TestRealRustConnectorsAndLookups(t *testing.T) {
	peer.Toolchains(t)
	dir := t.TempDir()
	if err := scaffold.New("transform", "rust", dir); err != nil {
		t.Fatal(err)
	}
	build := func() []byte {
		var log bytes.Buffer
		wasm, err := scaffold.Build(t.Context(), dir, &log)
		if err != nil {
			t.Fatalf("%v\n%s", err, &log)
		}
		return wasm
	}
	withoutLookup := build()

	source, err := os.ReadFile(filepath.Join(guesttest.Root(), "testdata", "guests", "connectors", "rust", "src", "lib.rs"))
	if err != nil {
		t.Fatal(err)
	}
	guesttest.Install(t, filepath.Join(dir, "src", "lib.rs"), source)
	testSDK(t, build(), withoutLookup)
}
