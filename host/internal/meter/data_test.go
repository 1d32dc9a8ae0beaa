package meter

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

func withData(segments ...string) []byte {
	return build(section(sectionMemory, asm(0, 1)), section(sectionData, segments...))
}

func TestNeighbouringDataIsJoined(t *testing.T) {
	wasm := instrument(t, withData(asm(0, i32(104), opEnd, sized("cd")), asm(0, i32(1000), opEnd, sized("e")), asm(0, i32(100), opEnd, sized("ab"))))
	if want := section(sectionData, asm(0, i32(100), opEnd, sized("ab\x00\x00cd")), asm(0, i32(1000), opEnd, sized("e"))); !strings.Contains(string(wasm), want) {
		t.Errorf("%q lacks %q", wasm, want)
	}
}

// Some of the segments overlap, and some are out of order.
func TestJoinedDataFillsMemoryAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var segments []string
		at := 100
		for i := range 6 {
			size := random.IntN(10)
			at += random.IntN(60) - 8
			segments, at = append(segments, asm(0, i32(at), opEnd, sized(strings.Repeat(asm(1+i), size)))), at+size
		}
		wasm := withData(segments...)
		want, _ := start(t, wasm).module.Memory().Read(0, 1<<10)
		if got, _ := start(t, instrument(t, wasm)).module.Memory().Read(0, 1<<10); !bytes.Equal(got, want) || len(got) == 0 {
			t.Fatalf("%q: got %v, want %v", segments, got, want)
		}
	}
}
