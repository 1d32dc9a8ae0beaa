//go:build real

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/standin/broker"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

const nobody = 65534

func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir, command.Env = dir, append(os.Environ(), env...)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// publicDir is one that any user may enter.
func publicDir(t *testing.T) string {
	dir := t.TempDir()
	shell(t, dir, "chmod 755 . ..")
	return dir
}

func TestRealArchiveRunsTheJob(t *testing.T) {
	dir, name := publicDir(t), "ferrule-"+runtime.GOOS+"-"+runtime.GOARCH
	shell(t, guesttest.Root(), `make dist DIST="$DIR" PLATFORMS=`+runtime.GOOS+"/"+runtime.GOARCH, "DIR="+dir)
	archive, err := os.ReadFile(filepath.Join(dir, name+".tar.gz"))
	if sums := shell(t, dir, "cat SHA256SUMS; tar -xzf "+name+".tar.gz"); err != nil || sums != fmt.Sprintf("%x  %s.tar.gz", sha256.Sum256(archive), name) {
		t.Fatalf("the checksums are %s (%v)", sums, err)
	}
	runsTheJob(t, filepath.Join(dir, name, "ferrule"), filepath.Join(dir, name))
}

func TestRealGoInstallRunsTheJob(t *testing.T) {
	const module = "github.com/ferrule-connect/ferrule"
	dir, repository := publicDir(t), t.TempDir()
	commit := shell(t, guesttest.Root(), `git ls-files -z | tar --null -T - -cf - | tar -xf - -C "$REPOSITORY"; cd "$REPOSITORY"; cp -R examples "$GOBIN"
		git init -q; git add -A; git -c user.name=test -c user.email=test@example.invalid commit -qm test; git rev-parse HEAD`, "REPOSITORY="+repository, "GOBIN="+dir)
	// The other modules come from this machine's cache, which is spared a copy of this one.
	shell(t, dir, `GOPROXY="file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)" GOMODCACHE="$MODULES" go install -modcacherw `+module+"/cmd/ferrule@"+commit,
		"GOBIN="+dir, "MODULES="+t.TempDir(), "GOPRIVATE="+module, "GOSUMDB=off",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	if version := shell(t, dir, "./ferrule --version"); !strings.Contains(version, commit[:12]) {
		t.Errorf("it says %s", version)
	}
	runsTheJob(t, filepath.Join(dir, "ferrule"), dir)
}

// runsTheJob takes an order from Kafka to Zeebe, both stand-ins, as a user who is not root: with a home of that user's own, and with one that is read-only.
func runsTheJob(t *testing.T, binary, dir string) {
	b, err := broker.Start("127.0.0.1:0", "")
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	accepted := make(chan gateway.Message, 2)
	zeebe, err := gateway.Start("127.0.0.1:0", gateway.Options{Accepted: func(m gateway.Message) { accepted <- m }})
	if err != nil {
		t.Fatal(err)
	}
	defer zeebe.Close()
	kafka := kafkatest.Connect(t, b.Addr())
	kafka.CreateTopic("orders", 1)
	shell(t, dir, fmt.Sprintf(`printf 'bootstrap.servers=%s\nlisteners=http://127.0.0.1:0\n' > worker.properties
		echo zeebe.client.gateway.address=%s | cat examples/orders/connector.properties - > orders.properties
		mkdir -m 777 writable; mkdir -m 555 read-only`, b.Addr(), zeebe.Addr()))

	for i, home := range []string{"writable", "read-only"} {
		command := exec.CommandContext(t.Context(), binary, "run", "worker.properties", "orders.properties")
		command.Dir, command.Env = dir, []string{"HOME=" + filepath.Join(dir, home)}
		if os.Geteuid() == 0 {
			command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		worker := launch(t, command)
		kafka.Values("orders", `{"event":"paid","orderId":"A-1","card":"4111"}`)
		kafka.AwaitCommitted("connect-orders", int64(i+1))
		worker.stop()
		if m, warned := <-accepted, strings.Contains(worker.logged(), "plugin.cache.dir"); string(m.Variables) != `{"card":"****"}` || warned != (home == "read-only") {
			t.Errorf("with a %s home, it sent %s", home, m.Variables)
		}
	}
}
