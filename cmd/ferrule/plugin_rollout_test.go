package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

// A caller runs `ferrule plugin` against one address.
type caller struct {
	t   *testing.T
	url string
	env []string
}

var (
	argument = regexp.MustCompile(`'[^']*'|\S+`)
	spaces   = regexp.MustCompile(` +`)
)

// run returns the exit status, and all output with each run of spaces as one.
func (c caller) run(line string) (status int, output string) {
	c.t.Helper()
	args := []string{"plugin"}
	for _, word := range argument.FindAllString(line, -1) {
		args = append(args, strings.Trim(word, "'"))
	}
	command := exec.CommandContext(c.t.Context(), "ferrule", append(args, "--url", c.url)...)
	command.Env = append([]string{"PATH=" + os.Getenv("PATH")}, c.env...)
	printed, err := command.CombinedOutput()
	if command.ProcessState == nil {
		c.t.Fatal(err)
	}
	return command.ProcessState.ExitCode(), spaces.ReplaceAllString(string(printed), " ")
}

// want runs a command, and checks its exit status and parts of its output.
func (c caller) want(status int, line string, parts ...string) string {
	c.t.Helper()
	got, output := c.run(line)
	if got != status {
		c.t.Fatalf("%s: exit status %d, want %d:\n%s", line, got, status, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, spaces.ReplaceAllString(part, " ")) {
			c.t.Errorf("%s: want %q in:\n%s", line, part, output)
		}
	}
	return output
}

// await repeats a command until its output has a part.
func (c caller) await(line, part string) {
	c.t.Helper()
	kafkatest.Eventually(c.t, line+" prints "+part, func() bool {
		_, output := c.run(line)
		return strings.Contains(output, part)
	})
}

func wantNone(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(output, part) {
			t.Errorf("want no %q in:\n%s", part, output)
		}
	}
}

func moduleFile(t *testing.T, wasm []byte) string {
	path := filepath.Join(t.TempDir(), "plugin.wasm")
	guesttest.Install(t, path, wasm)
	return path
}

func tinyFile(t *testing.T, tiny guesttest.Tiny) string { return moduleFile(t, tiny.Native()) }

// A testWorker is `ferrule run` with an empty plugin folder. It takes pushed plugins.
type testWorker struct {
	process *process
	cli     caller
	api     *resttest.Client
	state   string
}

func startWorker(t *testing.T, kafka string, settings ...string) *testWorker {
	t.Helper()
	config := map[string]string{}
	w := &testWorker{state: t.TempDir()}
	for _, setting := range append([]string{
		"bootstrap.servers=" + kafka, "listeners=http://127.0.0.1:0", "state.dir=" + w.state, "plugin.push.enable=true", "offset.flush.interval.ms=100",
		"key.converter=StringConverter", "value.converter=JsonConverter", "value.converter.schemas.enable=false",
	}, settings...) {
		name, _, _ := strings.Cut(setting, "=")
		config[name] = setting
	}
	var lines []string
	for _, setting := range config {
		lines = append(lines, setting)
	}
	w.process = start(t, "run", writeFile(t, "worker.properties", lines...), "--log-format=json")
	w.cli = caller{t: t, url: w.process.await(`"rest":"([^"]+)"`)[1]}
	w.api = resttest.Connect(t, w.cli.url)
	return w
}

// create makes a connector, and waits until its task has started. Later settings replace earlier ones.
func (w *testWorker) create(name string, settings ...string) {
	config := map[string]string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		config[key] = value
	}
	path := "/connectors/" + url.PathEscape(name)
	w.api.Want(http.StatusCreated, "PUT "+path+"/config", config)
	w.api.Await(path+"/status", "tasks/0/state", "RUNNING")
	if config["transforms"] != "" {
		w.cli.await("history '"+name+"'", "serving")
	}
}

// copier returns the settings of a connector that copies the topic in to another, through a transform.
func copier(to, transform string, more ...string) []string {
	return append([]string{"connector.class=ferrule.KafkaSinkConnector", "topics=in", "target.topic=" + to, "transforms=t", "transforms.t.type=" + transform}, more...)
}

func startKafka(t *testing.T, topics ...string) *kafkatest.Cluster {
	kafka := kafkatest.Connect(t, startBroker(t).Addr())
	for _, topic := range topics {
		kafka.CreateTopic(topic, 1)
	}
	return kafka
}

func TestACanaryAPushARollbackAndTheirHistory(t *testing.T) {
	kafka := startKafka(t, "in", "eu", "us")
	w := startWorker(t, kafka.Addr)
	cli := w.cli
	one, two := tinyFile(t, guesttest.Tiny{Version: "1"}), tinyFile(t, guesttest.Tiny{Version: "2"})
	sent := 0
	wantVersions := func(want string) {
		t.Helper()
		kafka.Values("in", "{}")
		sent++
		got := ""
		for _, topic := range []string{"eu", "us"} {
			got += string(kafka.Consume(topic, sent)[sent-1].Headers[0].Value)
		}
		if got != want {
			t.Fatalf("the builds were %s, want %s", got, want)
		}
	}
	cli.want(0, "push "+one, "pushed tiny 1 (sha256 ", "no connector uses Tiny yet")
	w.create("eu/west 1", copier("eu", "Tiny")...)
	w.create("us,east", copier("us", "Tiny")...)
	w.create("plain", "connector.class=FileStreamSink", "topics=in")
	cli.want(1, "rollback us,east", "no earlier build")
	cli.want(0, "history plain", "has run no plugin yet")

	wantNone(t, cli.want(0, "push --only 'eu/west 1' "+two, "as a canary", "eu/west 1: swapped"), "us,east")
	wantVersions("21")
	cli.want(1, "push --only plain "+two, "the canary does not serve plain, which does not use Tiny")
	cli.want(0, `push --only us\,east `+one, "us,east: swapped")
	cli.want(0, "push "+two, "eu/west 1: swapped", "us,east: swapped")
	wantVersions("22")

	cli.want(1, "rollback 'eu/west 1' --stage other", `no stage with the alias "other"`)
	cli.want(0, "rollback 'eu/west 1' --stage t", `transform "t": tiny 1`)
	wantVersions("12")
	cli.want(0, "history 'eu/west 1'", "replaced by tiny 2", "rolled back: an operator asked for it", "serving", "banned: tiny 2")
	cli.want(0, "deployments", "push all eu/west 1 (rolled back), us,east")

	advice := regexp.MustCompile("`ferrule plugin (allow .*)`").FindStringSubmatch(cli.want(1, "push "+two, "eu/west 1: rolled back: an operator asked for it"))
	cli.want(1, "allow 'eu/west 1' tiny@9", "bans no build")
	cli.want(0, advice[1], "eu/west 1 allows")
	cli.want(0, "push "+two, "eu/west 1: swapped")
	wantVersions("22")

	cli.want(0, "remove tiny@2", "removed tiny 2")
	cli.want(1, "remove tiny@2", "no deployed build")
	wantNone(t, cli.want(0, "deployments", "tiny 1"), "tiny 2")
	wantVersions("22")
}

func TestAPushThatIsRefusedOrHeldFails(t *testing.T) {
	kafka := startKafka(t, "in", "out")
	w := startWorker(t, kafka.Addr)
	cli := w.cli
	cli.want(0, "push "+moduleFile(t, guesttest.Probe(t, "1")))
	w.create("picky", copier("out", "Probe", "transforms.t.refuse.version=2")...)
	refused := moduleFile(t, guesttest.Probe(t, "2"))
	cli.want(1, "preview "+refused+" picky", "a push would be refused too", "transforms.t.refuse.version: is this very version")
	cli.want(1, "push "+refused, "picky: refused: ", "is this very version", "keeps the one before")
	cli.want(0, "history picky", "refused: ")
	w.api.Want(http.StatusNoContent, "DELETE /connectors/picky", nil)

	cli.want(0, "push "+tinyFile(t, guesttest.Tiny{Version: "1"}))
	w.create("careful", copier("out", "Tiny", "plugin.trial.on.crash=hold")...)
	crashing := tinyFile(t, guesttest.Tiny{Version: "2", Before: "unreachable"})
	cli.want(0, "push "+crashing, "careful: swapped")
	kafka.Values("in", "{}")
	cli.await("history careful", `held: transform "t": `)
	cli.want(1, "push "+crashing, "careful: held: ", "ferrule plugin rollback careful")
	cli.want(0, "rollback careful", "tiny 1")
	kafka.Consume("out", 1)
}

func TestABadUploadChangesNothing(t *testing.T) {
	kafka := startKafka(t, "in", "out")
	w := startWorker(t, kafka.Addr, "plugin.storage.max.bytes=100000")
	cli := w.cli
	cli.want(0, "push "+tinyFile(t, guesttest.Tiny{Version: "1"}))
	w.create("c", copier("out", "Tiny")...)
	snapshot := func() string {
		modules, _ := filepath.Glob(filepath.Join(w.state, "modules", "*"))
		return fmt.Sprint(modules, w.api.Want(http.StatusOK, "GET /ferrule/deployments", nil).Text, cli.want(0, "history c"))
	}
	cli.await("deployments", "all c\n")
	before := snapshot()

	wasm := guesttest.Tiny{Version: "2"}.Native()
	good, oversize := moduleFile(t, wasm), moduleFile(t, wasm)
	if err := os.Truncate(oversize, host.MaxPluginBytes+1); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{
		moduleFile(t, wasm[:len(wasm)/2]):    "the module is refused",
		moduleFile(t, []byte("#!/bin/sh\n")): "not a WebAssembly",
		moduleFile(t, nil):                   "is empty",
		oversize:                             "larger than 128 MiB",
		good + ".absent":                     "no such file",
	} {
		cli.want(1, "push "+file, want)
		cli.want(1, "preview "+file+" c", want)
	}
	for _, line := range []string{"push --only c,nobody " + good, "preview " + good + " nobody", "history nobody", "rollback nobody", "allow nobody"} {
		cli.want(1, line, "Connector nobody not found")
	}
	cli.want(1, "history ..", "Connector .. not found")
	// A custom section of 128 KiB takes the module past the storage limit.
	padded := append(append(guesttest.Tiny{Version: "2"}.Native(), 0, 0x80, 0x80, 0x08, 1, 'x'), make([]byte, 128<<10-2)...)
	cli.want(1, "push "+moduleFile(t, padded), "plugin.storage.max.bytes")

	for _, route := range []string{"/ferrule/deployments", "/ferrule/connectors/c/preview"} {
		w.api.Want(http.StatusBadRequest, "POST "+route, "")
		w.api.Want(http.StatusBadRequest, "POST "+route+"?sha256="+strings.Repeat("0", 64), string(wasm))
		for length, want := range map[int]string{len(wasm) + 1: "did not arrive whole", host.MaxPluginBytes + 1: "larger than 128 MiB"} {
			if got := uploadAndHangUp(t, cli.url, route, length, wasm); !strings.Contains(got, want) {
				t.Errorf("%s, with a length of %d: %s", route, length, got)
			}
		}
	}
	// A parameter that cannot be read must not count as left out, which means all.
	for _, target := range []string{"deployments?only=", "deployments?only=c;d", "deployments?only=100%", "deployments?olny=c", "connectors/c/rollback?stage=%", "connectors/c/allow?build="} {
		w.api.Want(http.StatusBadRequest, "POST /ferrule/"+target, string(wasm))
	}
	w.api.Want(http.StatusBadRequest, "POST /ferrule/connectors/c/preview?records=10001", string(wasm))

	if after := snapshot(); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

// uploadAndHangUp announces a body of some length, sends less, and returns the answer.
func uploadAndHangUp(t *testing.T, base, route string, length int, body []byte) string {
	address := strings.TrimPrefix(base, "http://")
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", route, address, length, body)
	_ = conn.(*net.TCPConn).CloseWrite()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func TestPushAndPreviewCanBeTurnedOff(t *testing.T) {
	w := startWorker(t, startKafka(t, "in").Addr, "plugin.push.enable=false", "plugin.preview.enable=false")
	w.create("c", "connector.class=FileStreamSink", "topics=in")
	large := moduleFile(t, make([]byte, 20<<20)) // The reason must arrive though the body is never read.
	w.cli.want(1, "push "+large, "set plugin.push.enable=true")
	w.cli.want(1, "preview "+large+" c", "set plugin.preview.enable=true")
	w.cli.want(0, "deployments", "no build is deployed")
}
