package peer

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// ConnectOptions say how Kafka Connect is to run.
type ConnectOptions struct {
	Brokers string
	// Group makes it a distributed worker, whose three topics are named after it.
	Group string
	// Properties replace the harness's own. plugin.path is one.
	Properties map[string]string
	// Classpath holds further jars and folders.
	Classpath []string
	// Flags, if not nil, are the JVM's in place of those that favour a quick start.
	Flags []string
	// Connector, if not nil, is a config that a standalone worker starts with.
	Connector map[string]string
}

// A Worker is a running Kafka Connect worker. It has Apache's transforms, and the two file connectors.
type Worker struct {
	*process
	URL string // of its REST API
}

// Connect starts a worker, waits until it is healthy, and stops it when the test ends. Keys and values are strings by default.
func Connect(t testing.TB, o ConnectOptions) *Worker {
	t.Helper()
	classpath := strings.Join(append([]string{Classpath(t, "kafka"), Compile(t, "kafka", "AppInfoParser.java")}, o.Classpath...), string(os.PathListSeparator))
	dir := t.TempDir()
	w := &Worker{URL: "http://" + FreeAddr(t)}
	main := "ConnectStandalone"
	props := map[string]string{
		"bootstrap.servers": o.Brokers,
		"listeners":         w.URL,
		"key.converter":     "org.apache.kafka.connect.storage.StringConverter",
		"value.converter":   "org.apache.kafka.connect.storage.StringConverter",
		"plugin.discovery":  "service_load", // The default reads every class of every jar.
	}
	if o.Group == "" {
		props["offset.storage.file.filename"] = filepath.Join(dir, "offsets")
	} else {
		main = "ConnectDistributed"
		props["group.id"] = o.Group
		for _, store := range []string{"config", "offset", "status"} {
			props[store+".storage.topic"] = o.Group + "-" + store
			props[store+".storage.replication.factor"] = "1"
		}
		props["offset.storage.partitions"] = "1"
		props["status.storage.partitions"] = "1"
	}
	maps.Copy(props, o.Properties)
	if o.Flags == nil {
		o.Flags = quickStart
	}
	args := slices.Concat(o.Flags, []string{"-Dfile.encoding=UTF-8", "-cp", classpath, "org.apache.kafka.connect.cli." + main, writeProperties(t, dir, "worker.properties", props)})
	if o.Connector != nil {
		args = append(args, writeProperties(t, dir, "connector.properties", o.Connector))
	}
	w.process = launch(t, "Kafka Connect", func() *exec.Cmd { return exec.CommandContext(context.Background(), "java", args...) }, w.isHealthy)
	return w
}

func (w *Worker) isHealthy(ctx context.Context, _ *process) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.URL+"/health", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("its health is %s", response.Status)
	}
	return nil
}
