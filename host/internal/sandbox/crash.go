package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ianlancetaylor/demangle"
	"github.com/tetratelabs/wazero/sys"
)

// maxCallers is how many functions a crash's reason names.
const maxCallers = 3

// A Crash is a call that trapped, hung, ran out of memory or broke the ABI. The instance cannot be used again.
type Crash struct {
	Reason string
	Trace  string // the guest's own output and its call stack, when there is one
	// Record and Step are where in its batch the guest says it was, or -1. They are hints.
	Record, Step int
	// TimedOut says that the call ran past its deadline.
	TimedOut bool
}

func (c *Crash) Error() string { return c.Reason }

func abiViolation(format string, args ...any) *Crash {
	return &Crash{Reason: "it broke the ABI: " + fmt.Sprintf(format, args...), Record: -1, Step: -1}
}

// halt stops the guest by a panic, which wazero turns into the call's error.
func (in *Instance) halt(format string, args ...any) {
	in.halted = fmt.Sprintf(format, args...)
	panic(errors.New(in.halted))
}

// end turns wazero's error from a call into a [Crash], or the context's error.
func (in *Instance) end(err error) error {
	in.stdout.flush(in, levelInfo)
	if err == nil {
		in.stderr.flush(in, levelWarn)
		return nil
	}
	if in.call.Err() != nil {
		return in.call.Err()
	}
	reason, stack, _ := strings.Cut(err.Error(), "\n")
	stack, _, _ = strings.Cut(stack, "\nGo runtime stack trace:") // That one is the host's.
	crash := &Crash{Trace: strings.TrimSpace(printable(in.stderr) + "\n" + printable([]byte(stack))), Record: -1, Step: -1}
	exit, exited := errors.AsType[*sys.ExitError](err)
	switch panicked := panicMessage(in.stderr); {
	case in.halted != "":
		crash.Reason = in.halted
		crash.TimedOut = time.Now().After(in.deadline)
	case in.memory.refused:
		crash.Reason = fmt.Sprintf("it ran out of its %d bytes of memory (plugin.memory.max.bytes)", in.memory.limit)
	case panicked != "":
		crash.Reason = "it crashed: " + panicked + callers(crash.Trace)
	case exited:
		crash.Reason = fmt.Sprintf("it exited with status %d", exit.ExitCode())
	default:
		crash.Reason = "it crashed: " + strings.TrimSuffix(printable([]byte(reason)), " (recovered by wazero)") + callers(crash.Trace)
	}
	return crash
}

// panicMessage returns the line in which a language's runtime reports a panic.
func panicMessage(stderr []byte) string {
	lines := slices.Collect(bytes.Lines(stderr))
	for i, line := range lines {
		if bytes.Contains(line, []byte("panic")) || bytes.HasPrefix(line, []byte("fatal error")) {
			// Rust gives the place, and the message on the next line.
			if bytes.HasSuffix(line, []byte(":\n")) && i+1 < len(lines) {
				return printable(line) + " " + printable(lines[i+1])
			}
			return printable(line)
		}
	}
	return ""
}

var (
	// A frame is a line of Go's traceback, or of wazero's, where the module's name comes first and a function with no name is a number.
	frame = regexp.MustCompile(`(?m)^(?:([\w./-]+\.[^\s{]+)|\t[^.\s]*(?:\.wasm)?\.([^\s].*))\([^()]*\)(?: \S+)?$`)
	// runtimeFunction matches the functions through which a language gets from a panic to a trap, and the Go SDK's readers.
	runtimeFunction = regexp.MustCompile(`^(\$|runtime\.|.*/ferrule/abi\.|<?(core|std|alloc)::|_*rust_|__rustc|abort$|proc_exit$)`)
)

// callers names the innermost of the plugin's own functions in a trace.
func callers(trace string) string {
	var names []string
	for _, match := range frame.FindAllStringSubmatch(trace, -1) {
		if name := demangle.Filter(match[1]+match[2], demangle.NoParams); !runtimeFunction.MatchString(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " (in " + strings.Join(names[:min(len(names), maxCallers)], ", from ") + ")"
}
