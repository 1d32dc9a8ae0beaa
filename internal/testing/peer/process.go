package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	p.await(t, p.serves)
}

// await waits until a probe succeeds.
func (p *process) await(t testing.TB, succeeds probe) {
	t.Helper()
	ctx, cancel := context.WithTimeout(p.exited, timeout)
	defer cancel()
	for err := succeeds(ctx, p); err != nil; err = succeeds(ctx, p) {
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

// FreeAddr takes its ports from this range. It lies below the ports that Linux and macOS give out for port 0 and for outgoing connections.
const (
	firstPort = 20000
	portCount = 12000
)

// FreeAddr returns a loopback host:port on which nothing listens, and reserves it until the test ends.
//
// A server that a test has stopped must get its port back, and its clients must not reach another test's server there
// in the meantime. The reservation is a UDP socket on the same port, so it also holds against other test processes.
func FreeAddr(t testing.TB) string {
	t.Helper()
	var err error
	for range 1000 {
		addr := fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(portCount))
		var reservation io.Closer
		reservation, err = reserve(addr)
		if err == nil {
			t.Cleanup(func() { check(t, reservation.Close()) })
			return addr
		}
	}
	t.Fatalf("peer: found no free port: %v", err)
	return ""
}

// reserve returns the UDP socket that reserves an address, or an error if the address is reserved or in use.
func reserve(addr string) (io.Closer, error) {
	reservation, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp", addr)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
	if err == nil {
		err = listener.Close()
	}
	if err != nil {
		return nil, errors.Join(err, reservation.Close())
	}
	return reservation, nil
}

// Port returns the port of an address from [FreeAddr].
func Port(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
