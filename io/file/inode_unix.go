//go:build unix

package file

import (
	"os"
	"syscall"
)

// inodeOf returns a number that a file keeps when it is renamed, or 0 if there is none.
func inodeOf(info os.FileInfo) uint64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ino
	}
	return 0
}
