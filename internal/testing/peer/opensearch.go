package peer

import (
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	openSearchVersion = "3.5.0"
	// nobody is the user that OpenSearch runs as when the test runs as root.
	nobody = 65534
)

// A SearchServer is one node of OpenSearch, with no login.
type SearchServer struct {
	*process
	Addr string
}

// OpenSearch starts a cluster of one node.
func OpenSearch(t testing.TB) *SearchServer {
	t.Helper()
	return startOpenSearch(t, quickStart)
}

// BusyOpenSearch is [OpenSearch] for a benchmark. It has the heap and the collector that OpenSearch ships with.
func BusyOpenSearch(t testing.TB) *SearchServer {
	t.Helper()
	return startOpenSearch(t, []string{"-Xms1g", "-Xmx1g", "-XX:+UseG1GC"})
}

func startOpenSearch(t testing.TB, flags []string) *SearchServer {
	t.Helper()
	installed := conda(t, "opensearch", "opensearch="+openSearchVersion)
	home := filepath.Join(installed, "libexec", "opensearch")
	check(t, os.MkdirAll(filepath.Join(home, "plugins"), 0o750)) // The package lacks it.

	// Another user cannot reach the folders of t.TempDir.
	dir, err := os.MkdirTemp("", "opensearch") //nolint:usetesting // See above.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	s := &SearchServer{Addr: FreeAddr(t)}
	config := configureOpenSearch(t, dir, s.Addr, flags)
	user := handToUnprivilegedUser(t, dir)

	s.process = launch(t, "OpenSearch", func() *exec.Cmd {
		cmd := exec.Command(filepath.Join(home, "bin", "opensearch"))
		cmd.Env = append(os.Environ(), "OPENSEARCH_JAVA_HOME="+filepath.Join(installed, "lib", "jvm"), "OPENSEARCH_PATH_CONF="+config, "OPENSEARCH_TMPDIR="+dir, "TMPDIR="+dir)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		return cmd
	}, logs("indices into cluster_state"))
	s.await(t, listens(s.Addr))
	return s
}

// configureOpenSearch writes a folder of settings into dir, and returns it.
func configureOpenSearch(t testing.TB, dir, addr string, flags []string) string {
	t.Helper()
	config := filepath.Join(dir, "config")
	check(t, os.Mkdir(config, 0o700))
	lines := func(all ...string) string { return strings.Join(all, "\n") + "\n" }
	write(t, config, "opensearch.yml", lines(
		"discovery.type: single-node",
		"network.host: 127.0.0.1",
		"http.port: "+Port(addr),
		"transport.port: "+Port(FreeAddr(t)),
		"path.data: "+filepath.Join(dir, "data"),
		"path.logs: "+filepath.Join(dir, "logs"),
		"cluster.routing.allocation.disk.threshold_enabled: false", // A disk that is nearly full would block every index.
	))
	write(t, config, "jvm.options", lines(slices.Concat(flags, []string{"-Djava.io.tmpdir=" + dir, "-javaagent:agent/opensearch-agent.jar"})...))
	write(t, config, "log4j2.properties", lines(
		"appender.console.type = Console",
		"appender.console.name = console",
		"rootLogger.level = info",
		"rootLogger.appenderRef.console.ref = console",
	))
	return config
}

// handToUnprivilegedUser gives dir to another user if the test runs as root, which OpenSearch refuses to be. Otherwise it returns nil.
// That user has the test's group, and so can read the installed peers.
func handToUnprivilegedUser(t testing.TB, dir string) *syscall.Credential {
	t.Helper()
	if os.Getuid() != 0 {
		return nil
	}
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Chown(path, nobody, -1)
	}))
	return &syscall.Credential{Uid: nobody, Gid: uint32(os.Getgid())}
}

// Call sends a request with a JSON body, which may be empty, and returns the response's body. The status must be a success.
func (s *SearchServer) Call(t testing.TB, method, path, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.Addr+path, strings.NewReader(body))
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode/100 != 2 {
		t.Fatalf("peer: %s %s: %s %s", method, path, response.Status, answer)
	}
	return answer
}

// Documents returns the JSON of each document of an index, by its id. It returns up to 10,000.
func (s *SearchServer) Documents(t testing.TB, index string) map[string]string {
	t.Helper()
	s.Call(t, http.MethodPost, "/"+index+"/_refresh", "")
	var found struct {
		Hits struct {
			Hits []struct {
				ID     string          `json:"_id"`
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	check(t, json.Unmarshal(s.Call(t, http.MethodGet, "/"+index+"/_search?size=10000", ""), &found))
	documents := map[string]string{}
	for _, hit := range found.Hits.Hits {
		documents[hit.ID] = string(hit.Source)
	}
	return documents
}
