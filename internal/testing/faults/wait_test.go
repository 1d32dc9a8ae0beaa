//go:build real

package faults

import (
	"errors"
	"testing"
	"time"
)

const (
	// timeout is how long a test waits for something that should happen, before it calls that a hang.
	timeout = 3 * time.Minute
	// pollInterval is the wait between two looks at an output, an offset or a status.
	pollInterval = 100 * time.Millisecond
	mebibyte     = 1 << 20
)

// await polls until a condition holds.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	awaitNoError(t, func() error {
		if !holds() {
			return errors.New("it is not true that " + what)
		}
		return nil
	})
}

// awaitNoError polls until check returns nil. When the time is up, it fails the test with the last error.
func awaitNoError(t *testing.T, check func() error) {
	t.Helper()
	if err := poll(timeout, check); err != nil {
		t.Fatalf("gave up after %v: %v", timeout, err)
	}
}

// poll calls check until it returns nil or the time is up, and returns its last result.
func poll(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pollInterval)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
