package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

// TestMain puts this test binary on the path as ferrule.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"ferrule": main}) }

// cacheEnv leads a ferrule process to a cache of compiled plugins that lasts from run to run.
func cacheEnv() []string {
	home := filepath.Join(filepath.Dir(guesttest.CacheDir()), "home")
	return []string{"HOME=" + home, "XDG_CACHE_HOME=" + home, "GOCACHE=" + goCache()}
}

// goCache spares `ferrule plugin build` compiling the standard library again.
var goCache = sync.OnceValue(func() string {
	dir, _ := exec.Command("go", "env", "GOCACHE").Output() // Empty means the default.
	return strings.TrimSpace(string(dir))
})

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, cacheEnv()...), "EXAMPLES="+filepath.Join(guesttest.Root(), "examples"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// plugin DIR FILE builds a plugin of this checkout.
			"plugin": func(ts *testscript.TestScript, _ bool, args []string) {
				guesttest.Install(t, ts.MkAbs(args[1]), guesttest.Build(t, args[0]))
			},
			// extism FILE writes an Extism plugin that gives each record a header.
			"extism": func(ts *testscript.TestScript, _ bool, args []string) {
				guesttest.Install(t, ts.MkAbs(args[0]), guesttest.Tiny{Version: "stamped"}.Extism())
			},
			// status N ARGS... runs ferrule, and wants that exit status.
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("ferrule", args[1:]...)); ok {
					status = exit.ExitCode()
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("exit status %d", status)
				}
			},
		},
	})
}

// A process is a running ferrule.
type process struct {
	*exec.Cmd
	t      *testing.T
	stdout *bufio.Reader
	log    string // the path of its standard error
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	return startIn(t, t.TempDir(), args...)
}

func startIn(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	command := exec.CommandContext(t.Context(), "ferrule", args...)
	command.Dir, command.Env = dir, append(append(os.Environ(), cacheEnv()...), "XDG_STATE_HOME="+t.TempDir())
	return launch(t, command)
}

func launch(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	p := &process{Cmd: command, t: t, log: log.Name()}
	p.Stderr = log
	var stdout io.Reader
	stdout, err = p.StdoutPipe()
	if err == nil {
		p.stdout, err = bufio.NewReader(stdout), p.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = p.Wait() // The test's context has ended, which kills it.
		if t.Failed() {
			t.Log(p.logged())
		}
	})
	return p
}

func (p *process) logged() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// await waits for the log to match, and returns the submatches.
func (p *process) await(pattern string) (match []string) {
	p.t.Helper()
	kafkatest.Eventually(p.t, "the log matches "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.logged())
		return match != nil
	})
	return match
}

func (p *process) stop() {
	p.t.Helper()
	if err := errors.Join(p.Process.Signal(syscall.SIGTERM), p.Wait()); err != nil {
		p.t.Fatal(err)
	}
}

func writeFile(t *testing.T, name string, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDevRunsAProductionConfigOnStandInsAndResumes(t *testing.T) {
	example, err := os.ReadFile(filepath.Join(guesttest.Root(), "examples", "orders", "connector.properties"))
	if err != nil {
		t.Fatal(err)
	}
	config := writeFile(t, "c.properties", string(example), "errors.deadletterqueue.topic.replication.factor=3",
		"zeebe.client.cloud.clientId=id", "zeebe.client.cloud.authorization.server.url=http://127.0.0.1:1", "consumer.override.bootstrap.servers=127.0.0.1:1")
	data := t.TempDir()
	for offset := range 2 {
		dev := start(t, "dev", config, "--kafka-listen=127.0.0.1:0", "--zeebe-listen=127.0.0.1:0", "--rest-listen=", "--data-dir", data)
		kafka := kafkatest.Connect(t, dev.await(`kafka=(\S+)`)[1])
		kafka.Values("orders", `{"event":"<paid>","orderId":7,"card":"4111"}`)
		want := fmt.Sprintf(`{"name":"<paid>","correlationKey":"7","timeToLive":3600000,"messageId":"orders:0:%d","variables":{"card":"****"}}`, offset)
		if got, err := dev.stdout.ReadString('\n'); got != want+"\n" {
			t.Fatalf("got %s (%v), want %s", got, err, want)
		}
		dev.stop()
	}
}

func TestDevPointsAConnectorFromRESTAtTheStandIns(t *testing.T) {
	dev := start(t, "dev", "--kafka-listen=127.0.0.1:0", "--zeebe-listen=127.0.0.1:0", "--rest-listen=127.0.0.1:0", "--log-format=json")
	api := resttest.Connect(t, dev.await(`"rest":"([^"]+)"`)[1])
	config := `{"connector.class":"ZeebeSink","consumer.override.bootstrap.servers":"127.0.0.1:1","name":"c","topics":"orders",` +
		`"value.converter":"JsonConverter","value.converter.schemas.enable":"false","zeebe.client.gateway.address":"127.0.0.1:1"}`
	api.Want(http.StatusCreated, "PUT /connectors/c/config", config)
	kafkatest.Connect(t, dev.await(`"kafka":"([^"]+)"`)[1]).Values("orders", `{"messageName":"paid","correlationKey":"7"}`)
	if got, err := dev.stdout.ReadString('\n'); !strings.HasPrefix(got, `{"name":"paid"`) {
		t.Errorf("got %s (%v)", got, err)
	}
	api.Await("/connectors/c/offsets", "offsets/0/offset/kafka_offset", "1")
	if got := api.Want(http.StatusOK, "GET /connectors/c/config", nil).Text; got != config {
		t.Errorf("the config is %s", got)
	}
	dev.stop()
	for line := range strings.Lines(dev.logged()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has %s", line)
		}
	}
}

func TestDevNamesTheFlagForAPortInUse(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, flag := range []string{"--kafka-listen", "--zeebe-listen", "--registry-listen", "--target-listen", "--rest-listen"} {
		_, log, err := finish(t, "dev", "--kafka-listen=127.0.0.1:0", "--zeebe-listen=127.0.0.1:0", "--rest-listen=", flag, taken.Addr().String())
		if err == nil || !strings.Contains(log, "choose another address with "+flag) {
			t.Errorf("%s: %v\n%s", flag, err, log)
		}
	}
}

func TestTheFileExampleFeedsTheOthers(t *testing.T) {
	for want, files := range map[string][]string{
		`{"name":"order-placed",`:                              {"examples/orders/connector.properties"},
		`{"event":"order-placed","orderId":"A-1","amount":40}`: {"examples/copy/connector.properties", "examples/files/sink.properties"},
	} {
		args := []string{"dev", "--kafka-listen=127.0.0.1:0", "--zeebe-listen=127.0.0.1:0", "--rest-listen=", "examples/files/source.properties"}
		dev := startIn(t, guesttest.Root(), append(args, files...)...)
		if got, err := dev.stdout.ReadString('\n'); !strings.HasPrefix(got, want) {
			t.Errorf("%v: got %s (%v)", files, got, err)
		}
		dev.stop()
	}
}
