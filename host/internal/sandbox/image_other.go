//go:build !linux

package sandbox

// An image lets a module's instances share memory, which they do only on Linux.
type image struct{}

func (*image) share([]byte) error { return nil }
