//go:build !unix

package file

import "os"

// inodeOf returns 0, so files are told apart by their content alone.
func inodeOf(os.FileInfo) uint64 { return 0 }
