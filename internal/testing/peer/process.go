package peer

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// timeout is how long a server may take to start, to stop or to answer.
	timeout      = 3 * time.Minute
	logTailLines = 60
)

// A process is a server that can be started again. It is killed when the test that made it ends.
type process struct {
	name    string
	log     string // the path of the file that takes its output
	command func() *exec.Cmd
	serves  probe

	cmd    *exec.Cmd
	began  time.Time
	stdin  io.Writer
	exited context.Context
}

// A Server is one that the test brings itself.
type Server struct{ *process }

// Launch starts a server, and waits until its log has the text ready.
func Launch(t testing.TB, name, ready string, command func() *exec.Cmd) Server {
	t.Helper()
	return Server{launch(t, name, command, logs(ready))}
}

// LaunchAt starts a server, and waits until it accepts connections at addr.
func LaunchAt(t testing.TB, name, addr string, command func() *exec.Cmd) Server {
	t.Helper()
	return Server{launch(t, name, command, listens(addr))}
}

// A probe returns nil once a process serves.
type probe func(context.Context, *process) error

// launch starts a process, and waits until it serves.
func launch(t testing.TB, name string, command func() *exec.Cmd, serves probe) *process {
	t.Helper()
	p := newProcess(t, name, command, serves)
	p.Start(t)
	return p
}

// newProcess returns a process that is not started yet.
func newProcess(t testing.TB, name string, command func() *exec.Cmd, serves probe) *process {
	t.Helper()
	p := &process{name: name, log: filepath.Join(t.TempDir(), "log"), command: command, serves: serves}
	t.Cleanup(func() {
		if p.exited == nil {
			return
		}
		_ = p.cmd.Process.Kill() // It may have exited.
		<-p.exited.Done()
		if t.Failed() {
			lines := strings.Split(p.Logged(), "\n")
			t.Logf("the end of %s's log:\n%s", name, strings.Join(lines[max(0, len(lines)-logTailLines):], "\n"))
		}
	})
	return p
}

// Start starts the server, on the ports and data that it had, and waits until it serves.
func (p *process) Start(t testing.TB) {
	t.Helper()
	p.spawn(t)
	p.awaitServing(t)
}

// spawn starts the server's process, and does not wait for it to serve.
func (p *process) spawn(t testing.TB) {
	t.Helper()
	log, err := os.Create(p.log)
	check(t, err)
	defer func() { check(t, log.Close()) }()
	cmd := p.command()
	cmd.Stdout = log
	cmd.Stderr = log
	dieWithParent(cmd)
	p.stdin, err = cmd.StdinPipe() // The Java drivers halt when this closes.
	check(t, err)
	p.began = time.Now()
	check(t, cmd.Start())

	exited, exit := context.WithCancel(context.Background())
	p.cmd = cmd
	p.exited = exited
	go func() {
		defer exit()
		_ = cmd.Wait() // It ends by our signal, or else its log says why.
	}()
}

func (p *process) awaitServing(t testing.TB) {
	t.Helper()
	ctx, cancel := context.WithTimeout(p.exited, timeout)
	defer cancel()
	for err := p.serves(ctx, p); err != nil; err = p.serves(ctx, p) {
		select {
		case <-ctx.Done():
			t.Fatalf("peer: %s exited, or did not serve within %v: %v", p.name, timeout, err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Restart shuts the server down gracefully, and starts it again on the same ports and data.
func (p *process) Restart(t testing.TB) {
	t.Helper()
	p.Stop(t)
	p.Start(t)
}

// Stop shuts the server down gracefully.
func (p *process) Stop(t testing.TB) {
	t.Helper()
	p.terminate(t)
	p.awaitExit(t)
}

// terminate sends SIGTERM, and does not wait for the server to exit.
func (p *process) terminate(t testing.TB) {
	t.Helper()
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
}

func (p *process) awaitExit(t testing.TB) {
	t.Helper()
	select {
	case <-p.exited.Done():
	case <-time.After(timeout):
		t.Fatalf("peer: %s did not stop within %v", p.name, timeout)
	}
}

// Kill ends the server with SIGKILL.
func (p *process) Kill(t testing.TB) {
	t.Helper()
	check(t, p.cmd.Process.Kill())
	<-p.exited.Done()
}

// Pid returns the id of the server's process.
func (p *process) Pid() int { return p.cmd.Process.Pid }

// Began returns when the server was last started.
func (p *process) Began() time.Time { return p.began }

// Logged returns what the server has logged since its last start.
func (p *process) Logged() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// logs is the probe for a server that says when it is ready.
func logs(text string) probe {
	return func(_ context.Context, p *process) error {
		if !strings.Contains(p.Logged(), text) {
			return fmt.Errorf("its log lacks %q", text)
		}
		return nil
	}
}

// listens is the probe for a server that is ready once it accepts connections.
func listens(addr string) probe {
	return func(ctx context.Context, _ *process) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// handedOut holds the addresses that FreeAddr returned, since the system may
// offer a port again before the peer that it was meant for has bound it.
var handedOut sync.Map

// FreeAddr returns a loopback host:port on which nothing listens, and never the same one twice.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for {
		l, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
		check(t, err)
		addr := l.Addr().String()
		check(t, l.Close())
		if _, taken := handedOut.LoadOrStore(addr, true); !taken {
			return addr
		}
	}
}

// Port returns the port of an address from [FreeAddr].
func Port(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
