package sandbox

import (
	"bytes"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxImage bounds the part of a memory that instances share.
const maxImage = 16 << 20

// An image lets a module's instances share the pages that are the same in each once it has started, which are
// mostly its constants. In a Go plugin that is half of an instance's memory. A page is copied when an instance writes to it.
// If the system gives no file for the image, each instance keeps its own pages.
type image struct {
	once sync.Once
	file *os.File // holds the memory of the first instance, before it was given any setting or record
	size int
}

// share maps the image over those pages of memory that equal it.
func (im *image) share(memory []byte) error {
	im.once.Do(func() { im.fill(memory[:min(len(memory), maxImage)]) })
	page := make([]byte, pageSize)
	for at := 0; at < min(im.size, len(memory)); at += pageSize {
		own := memory[at : at+pageSize]
		if _, err := im.file.ReadAt(page, int64(at)); err != nil || isZero(page) || !bytes.Equal(page, own) {
			continue
		}
		_, err := unix.MmapPtr(int(im.file.Fd()), int64(at), unsafe.Pointer(&own[0]), pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_FIXED)
		if err != nil {
			return err // The old pages may be gone, so the instance cannot be used.
		}
	}
	return nil
}

func (im *image) fill(memory []byte) {
	fd, err := unix.MemfdCreate("ferrule-plugin", unix.MFD_CLOEXEC)
	if err != nil {
		return
	}
	im.file = os.NewFile(uintptr(fd), "plugin image") // It is closed when the module is collected.
	for at := 0; at < len(memory); at += pageSize {
		if page := memory[at : at+pageSize]; !isZero(page) {
			if _, err := im.file.WriteAt(page, int64(at)); err != nil {
				return
			}
			im.size = at + pageSize
		}
	}
}

var zeroPage [pageSize]byte

func isZero(page []byte) bool { return bytes.Equal(page, zeroPage[:]) }
