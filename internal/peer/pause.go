//go:build unix

package peer

import (
	"syscall"
	"testing"
)

// Pause freezes the broker while f runs. Its connections stay open, and it answers nothing.
func (b *Broker) Pause(t testing.TB, f func()) {
	t.Helper()
	check(t, b.cmd.Process.Signal(syscall.SIGSTOP))
	defer func() { check(t, b.cmd.Process.Signal(syscall.SIGCONT)) }()
	f()
}
