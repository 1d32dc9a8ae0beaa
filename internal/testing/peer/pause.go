//go:build unix

package peer

import (
	"syscall"
	"testing"
)

// Pause freezes the server while f runs. Its connections stay open, and it answers nothing.
func (p *process) Pause(t testing.TB, f func()) {
	t.Helper()
	check(t, p.cmd.Process.Signal(syscall.SIGSTOP))
	defer func() { check(t, p.cmd.Process.Signal(syscall.SIGCONT)) }()
	f()
}
