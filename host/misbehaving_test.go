package host_test

import (
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

type tiny = guesttest.Tiny

// kinds are the two ways to build a tiny plugin.
var kinds = map[string]func(tiny) []byte{"native": tiny.Native, "extism": tiny.Extism}

// put installs a plugin under a name. An Extism plugin's file must be named for its type.
func (s *site) put(name string, wasm []byte) {
	guesttest.Install(s.t, filepath.Join(s.plugins, name+".wasm"), wasm)
}

// A misbehaviour is a plugin, and what the log must come to say of it.
type misbehaviour struct {
	name string
	tiny
	want string
}

const (
	overdue     = "it ran past its deadline of 500ms (plugin.call.timeout.ms)"
	outOfRoom   = "it ran out of its 100663296 bytes of memory (plugin.memory.max.bytes)"
	badFile     = "it exited with status 8" // with WASI's EBADF
	sleepAnHour = "i32.const 24 i64.const 3_600_000_000_000 i64.store i32.const 0 i32.const 64 i32.const 1 i32.const 128 call poll_oneoff drop"
	fillMemory  = "i32.const 1200 memory.grow drop "
)

func forever(code string) string { return "loop " + code + " br 0 end " }

// misbehaviours returns those of a kind of plugin. listener is the socket that they try to get at.
func misbehaviours(t *testing.T, kind string, listener *net.TCPListener) []misbehaviour {
	var descriptor uintptr
	if raw, err := listener.SyscallConn(); err != nil || raw.Control(func(fd uintptr) { descriptor = fd }) != nil {
		t.Fatal("the listener has no descriptor")
	}
	all := []misbehaviour{
		{"endless loop", tiny{Before: forever("")}, overdue},
		{"endless start function", tiny{Start: forever("")}, "while it started, " + overdue},
		{"endless _initialize", tiny{Initialize: forever("")}, "while it started, " + overdue},
		{"recursion with no loop", tiny{Before: "i32.const 200 call recurse"}, overdue},
		{"recursion with no end", tiny{Before: "call descend"}, "it crashed: stack overflow"},
		{"huge fills", tiny{Before: fillMemory + forever("i32.const 0 i32.const 1 i32.const 50_000_000 memory.fill")}, overdue},
		{"slow host calls", tiny{Before: forever("i32.const 0 i32.const 2_000_000 call random_get drop")}, overdue},
		{"memory growth", tiny{Before: forever("i32.const 500 memory.grow i32.const -1 i32.eq if unreachable end")}, outOfRoom},
		{"table growth", tiny{Before: forever(`ref.null i32.const 65536 table.grow i32.const -1 i32.eq if local.get a call proc_exit end
			local.get a i32.const 1 i32.add local.set a`)}, "it exited with status 16"}, // after 2^20 entries
		{"long sleep", tiny{Before: sleepAnHour}, overdue},
		{"exit", tiny{Before: "i32.const 0 call proc_exit"}, "it exited with status 0"},
		{"trap", tiny{Before: "unreachable"}, "it crashed: wasm error: unreachable (in "},
		{"print flood", tiny{Data: "\x08\x00\x00\x00\x06\x00\x00\x00flood\n", Before: forever("i32.const 1 i32.const 0 i32.const 1 i32.const 64 call fd_write drop")}, overdue},
		{"file", tiny{Data: "go.mod", Before: "i32.const 3 i32.const 0 i32.const 0 i32.const 6 i32.const 0 i64.const 2 i64.const 0 i32.const 0 i32.const 64 call path_open call proc_exit"}, badFile},
		{"socket", tiny{Before: fmt.Sprintf("i32.const %d i32.const 0 i32.const 64 call sock_accept call proc_exit", descriptor)}, badFile},
		{"environment", tiny{Before: "i32.const 0 i32.const 4 call environ_sizes_get i32.const 0 i32.load i32.add i32.const 77 i32.add call proc_exit"}, "it exited with status 77"},
	}
	if kind == "native" {
		return append(all, []misbehaviour{
			{"log flood", tiny{Data: "flood", Before: forever("i32.const 2 i32.const 0 i32.const 5 call log")}, overdue},
			{"malformed output", tiny{Data: "\x09\x00\x00\x00\x63", Before: "i64.const 9 return"}, "it broke the ABI: there is no verdict 99"},
			{"output out of bounds", tiny{Before: "i64.const 0x7000_0000_0000_0010 return"}, "it broke the ABI: its answer lies outside its memory"},
			{"enormous output", tiny{Before: fillMemory + "i64.const 70_000_000 return"}, "it broke the ABI: its answer has 70000000 bytes"},
			{"countless results", tiny{Data: "\x09\x00\x00\x00\x01\xff\xff\xff\x7f", Before: "i64.const 9 return"}, "it broke the ABI: a record has 2147483647 results"},
		}...)
	}
	request := guesttest.Block(fmt.Sprintf(`{"url":"http://%s/"}`, listener.Addr()))
	return append(all, []misbehaviour{
		{"log flood", tiny{Before: forever(guesttest.Block("flood") + "local.get x call log_warn")}, overdue},
		{"malformed output", tiny{Output: `{"value":`}, "it broke the ABI: its output: not JSON"},
		{"output out of bounds", tiny{Before: "i64.const 0x7000_0000 i64.const 16 call output_set i32.const 0 return"}, "it broke the ABI: it set no output, or one that lies outside"},
		{"enormous output", tiny{Before: "i64.const 70_000_000 call alloc i64.const 70_000_000 call output_set i32.const 0 return"}, "it broke the ABI: its answer has 70000000 bytes"},
		{"HTTP", tiny{Before: request + "local.get x i64.const 0 call http_request drop"}, "it made an HTTP request, and a plugin has no network"},
		{"growth of Extism's memory", tiny{Before: forever("i64.const 40_000_000 call alloc drop")}, outOfRoom},
		// Each of these two would leave a block of size -12, on which the search for the next one never ends.
		{"a size that wraps round", tiny{Before: "i64.const -12 call alloc drop"}, outOfRoom},
		{"a store to a block's header", tiny{Before: guesttest.Block("x") + "local.get x i64.const -8 i64.add i64.const -12 call store_u64"}, "it stored to Extism's memory outside any block"},
	}...)
}

func TestAMisbehavingPluginEndsInANamedErrorWhileItsNeighbourFlows(t *testing.T) {
	t.Parallel()
	for kind, build := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
			if err != nil {
				t.Fatal(err)
			}
			defer listener.Close()
			for _, m := range misbehaviours(t, kind, listener) {
				t.Run(m.name, func(t *testing.T) { m.run(t, build) })
			}

			own, err := net.Dial("tcp", listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer own.Close()
			first, err := listener.Accept()
			if err != nil {
				t.Fatal(err)
			}
			defer first.Close()
			if first.RemoteAddr().String() != own.LocalAddr().String() {
				t.Error("a plugin has reached the listener")
			}
		})
	}
}

func (m misbehaviour) run(t *testing.T, build func(tiny) []byte) {
	s, sink := newStampSite(t)
	hangs := strings.Contains(m.want, overdue)
	s.worker = with(s.worker, "plugin.memory.max.bytes=100663296", map[bool]string{true: "plugin.call.timeout.ms=500", false: "plugin.call.timeout.ms=60000"}[hangs])
	s.CreateTopic("bad", 1)
	s.put("Bad", build(tiny{Version: "1", Type: "Bad"}))
	s.put("Tiny", build(tiny{Version: "1"}))
	s.run(stamping(), stamping("name=bad", "topics=bad", "transforms.t.type=Bad", "plugin.trial.records=0"))
	s.awaitLog("connector started: connector=bad")
	s.flow(sink)

	m.Type = "Bad"
	s.put("Bad", build(m.tiny))
	// A collection waits for every goroutine, so a guest that cannot be interrupted would stop this loop too.
	for sent := false; !strings.Contains(s.log.String(), "[ERROR]"); {
		if !sent && strings.Contains(s.log.String(), "plugin swapped") {
			s.Values("bad", "{}")
			sent = true
		}
		runtime.GC()
		s.flow(sink)
	}
	s.flow(sink)

	log := s.log.String()
	if _, failure, _ := strings.Cut(log, "[ERROR]"); !strings.Contains(failure, m.want) || !strings.Contains(failure, "Bad.wasm") {
		t.Errorf("the log does not name the file and say %q", m.want)
	}
	if n := strings.Count(log, "text=flood"); strings.Contains(m.name, "flood") && (n == 0 || n > 1000) {
		t.Errorf("%d lines of the flood were logged", n)
	}
	if s.Committed("connect-bad") != 0 {
		t.Error("its record was committed")
	}
}
