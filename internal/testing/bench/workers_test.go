//go:build real && linux

package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ferrule-connect/ferrule/internal/testing/peer"
)

type config = map[string]string

func merged(configs ...config) config {
	all := config{}
	for _, c := range configs {
		maps.Copy(all, c)
	}
	return all
}

// A process is a running worker.
type process interface {
	Pid() int
	Began() time.Time
	Pause(testing.TB, func())
	Stop(testing.TB)
}

// cpu returns the time that all of a process's threads have run for, in the kernel too.
func cpu(b *testing.B, p process) time.Duration {
	var spent unix.Timespec
	check(b, unix.ClockGettime(int32(^p.Pid()<<3|2), &spent)) // the id that clock_getcpuclockid(3) gives
	return time.Duration(spent.Nano())
}

// peakMiB returns the most memory that a process has had resident.
func peakMiB(b *testing.B, p process) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	check(b, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(rest, &kib)
	check(b, err)
	return kib / 1024
}

// A starter starts a worker with one connector.
type starter func(b *testing.B, connector config) process

// programs are what the harness can start.
type programs struct {
	brokers                     string
	ferrule, bare, sink, cached string
	// plugins is Ferrule's plugin.path, if it has one.
	plugins string
	// linger is the producers' linger.ms.
	linger string
}

func buildPrograms(b *testing.B, brokers string) programs {
	dir := b.TempDir()
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", dir, "../../../cmd/ferrule", "./bare").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	p := programs{
		brokers: brokers, ferrule: filepath.Join(dir, "ferrule"), bare: filepath.Join(dir, "bare"),
		sink: peer.Compile(b, "kafka", "TopicSink.java"), cached: b.TempDir(), linger: "5",
	}
	services := filepath.Join(p.sink, "META-INF", "services")
	check(b, os.MkdirAll(services, 0o700))
	check(b, os.WriteFile(filepath.Join(services, "org.apache.kafka.connect.sink.SinkConnector"), []byte("TopicSink\n"), 0o600))
	p.fillCache(b)
	return p
}

// fillCache has Ferrule compile the plugins that the workloads use.
func (p programs) fillCache(b *testing.B) {
	for _, connector := range []config{merged(kafkaSink, chain), zeebeSink} {
		connector = merged(connector, config{"name": "first", "topics": "in", "target.topic": "out"})
		if out, err := exec.CommandContext(b.Context(), p.ferrule, "validate", "--worker", p.workerFile(b), writeJSON(b, connector)).CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
	}
}

// producer has the settings that both workers write with.
func (p programs) producer() config {
	return config{"producer.acks": "all", "producer.enable.idempotence": "true", "producer.compression.type": "none", "producer.linger.ms": p.linger}
}

func writeJSON(b *testing.B, c config) string {
	text, err := json.Marshal(c)
	check(b, err)
	path := filepath.Join(b.TempDir(), "config.json")
	check(b, os.WriteFile(path, text, 0o600))
	return path
}

func (p programs) workerFile(b *testing.B) string {
	worker := merged(p.producer(), config{"bootstrap.servers": p.brokers, "listeners": "", "plugin.cache.dir": p.cached, "state.dir": b.TempDir()})
	if p.plugins != "" {
		worker["plugin.path"] = p.plugins
	}
	return writeJSON(b, worker)
}

func launch(b *testing.B, program string, args ...string) process {
	return peer.Launch(b, filepath.Base(program), "", func() *exec.Cmd { return exec.CommandContext(b.Context(), program, args...) })
}

var kafkaSink = config{"connector.class": "KafkaSink"}

func (p programs) startFerrule(b *testing.B, connector config) process {
	return p.startFerruleWith(b, []config{connector})
}

func (p programs) startFerruleWith(b *testing.B, connectors []config) process {
	args := []string{"run", p.workerFile(b)}
	for _, c := range connectors {
		args = append(args, writeJSON(b, merged(kafkaSink, c)))
	}
	return launch(b, p.ferrule, args...)
}

func (p programs) startConnect(b *testing.B, connector config) process {
	return peer.Connect(b, peer.ConnectOptions{
		Brokers: p.brokers, Classpath: []string{p.sink}, Flags: peer.AsShipped("-Xms256M", "-Xmx2G"),
		// Ferrule's batches grow to max.request.size, which is this.
		Connector: merged(connector, p.producer(), config{"connector.class": "TopicSink", "producer.bootstrap.servers": p.brokers, "producer.batch.size": "1048576"}),
	})
}

func (p programs) startBare(b *testing.B, connector config) process {
	if address := connector[gatewayAddress]; address != "" {
		return launch(b, p.bare, "zeebe", p.brokers, connector["topics"], address)
	}
	if url := connector[searchURL]; url != "" {
		return launch(b, p.bare, "search", p.brokers, connector["topics"], url)
	}
	return launch(b, p.bare, "kafka", p.brokers, connector["topics"], connector["target.topic"])
}
