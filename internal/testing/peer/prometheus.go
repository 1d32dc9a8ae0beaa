package peer

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
)

// Prometheus starts a server that scrapes a host:port and evaluates a file of rules, each every second, and returns its URL.
func Prometheus(t testing.TB, target, rules string) string {
	t.Helper()
	program := filepath.Join(conda(t, "prometheus", "prometheus=2.34.0"), "bin", "prometheus")
	dir := t.TempDir()
	addr := FreeAddr(t)
	config := write(t, dir, "prometheus.yml", fmt.Sprintf(
		"{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q], scrape_configs: [{job_name: ferrule, static_configs: [{targets: [%q]}]}]}", rules, target))
	launch(t, "Prometheus", func() *exec.Cmd {
		return exec.Command(program, "--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+addr)
	}, logs("ready to receive web requests"))
	return "http://" + addr
}
