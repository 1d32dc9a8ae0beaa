//go:build !linux

package peer

import "os/exec"

// dieWithParent has no counterpart here, so a test that times out can leave RabbitMQ running.
func dieWithParent(*exec.Cmd) {}
