package sandbox

import (
	"bytes"
	"testing"

	"golang.org/x/sys/unix"
)

func TestInstancesThatShareAnImageKeepTheirOwnMemory(t *testing.T) {
	// Each memory has a page that all have, one of zeros, and one of its own.
	newMemory := func(own byte) []byte {
		memory, err := unix.Mmap(-1, 0, 3*pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Munmap(memory) })
		memory[7], memory[2*pageSize] = 1, own
		return memory
	}
	im := &image{}
	for own := range byte(3) {
		memory := newMemory(own + 1)
		want := bytes.Clone(memory)
		if err := im.share(memory); err != nil || !bytes.Equal(memory, want) {
			t.Fatalf("instance %d has other memory than before: %v", own, err)
		}
		// A page that is mapped from the image shows what is written to that.
		if _, err := im.file.WriteAt([]byte{9}, 8); err != nil || memory[8] != 9 {
			t.Errorf("instance %d does not share its first page: %v", own, err)
		}
		if _, err := im.file.WriteAt([]byte{0}, 8); err != nil {
			t.Fatal(err)
		}
		memory[7] = 2 // The next instance must not see this.
	}
}
