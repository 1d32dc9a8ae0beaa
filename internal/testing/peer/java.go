// Package peer installs and runs the real programs that Ferrule is tested
// against. Only tests with the "real" build tag use it. A peer that cannot be
// had fails the test; nothing here skips.
package peer

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

const (
	resolveTimeout = 10 * time.Minute
	copyJarsGoal   = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
)

// quickStart are the JVM's flags for a peer that lives for seconds, to which a quick start matters more than peak speed.
var quickStart = []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

// AsShipped returns the JVM's flags that Kafka's own scripts give a server, with its heap's flags.
func AsShipped(heap ...string) []string {
	return append(heap, "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
		"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Djava.awt.headless=true")
}

// Classpath returns the class path of the jars that testdata/peers/<set>/pom.xml
// lists. They are fetched into .cache/peers/<set>, again only when the pom changes.
func Classpath(t testing.TB, set string) string {
	t.Helper()
	require(t, "java")
	root := moduleRoot(t)
	cache := filepath.Join(root, ".cache", "peers", set)
	ctx, unlock := lock(t, cache)
	defer unlock()

	jarDir := filepath.Join(cache, "jars")
	resolve(ctx, t, filepath.Join(root, "testdata", "peers", set, "pom.xml"), jarDir)
	entries, err := os.ReadDir(jarDir)
	check(t, err)
	var jars []string
	for _, e := range entries {
		if filepath.Ext(e.Name()) == ".jar" {
			jars = append(jars, filepath.Join(jarDir, e.Name()))
		}
	}
	return strings.Join(jars, string(os.PathListSeparator))
}

// lock lets one process at a time install a peer into dir, since "go test" runs several packages at once.
// The context that it returns limits how long the installation may take.
func lock(t testing.TB, dir string) (ctx context.Context, unlock func()) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(dir), 0o750))
	ctx, cancel := context.WithTimeout(context.Background(), resolveTimeout)
	file := flock.New(dir + ".lock")
	if _, err := file.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		t.Fatalf("peer: waiting for another test to install %s: %v", dir, err)
	}
	return ctx, func() {
		cancel()
		check(t, file.Unlock())
	}
}

// resolve brings jarDir up to date with the pom. A copy of the pom, written
// last, marks the folder as complete.
func resolve(ctx context.Context, t testing.TB, pomFile, jarDir string) {
	t.Helper()
	pom, err := os.ReadFile(pomFile)
	check(t, err)
	marker := filepath.Join(jarDir, "resolved.xml")
	if resolved, err := os.ReadFile(marker); err == nil && bytes.Equal(resolved, pom) {
		return
	}
	require(t, "mvn")
	check(t, os.RemoveAll(jarDir))
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "--file", pomFile,
		copyJarsGoal, "-DincludeScope=runtime", "-DoutputDirectory="+jarDir)
	if out, err := mvn.CombinedOutput(); err != nil {
		t.Fatalf("peer: fetching the jars of %s: %v\n%s", pomFile, err, out)
	}
	check(t, os.WriteFile(marker, pom, 0o600))
}

// Java returns a command, not yet started, that runs the single-file program
// testdata/peers/<set>/<sourceFile> on the set's class path. The process is
// killed when the test ends.
func Java(t testing.TB, set, sourceFile string, args ...string) *exec.Cmd {
	t.Helper()
	return java(t.Context(), t, set, sourceFile, quickStart, args)
}

func java(ctx context.Context, t testing.TB, set, sourceFile string, flags, args []string) *exec.Cmd {
	t.Helper()
	argv := slices.Concat(flags, []string{"-Dfile.encoding=UTF-8", "-cp", Classpath(t, set)})
	argv = append(argv, filepath.Join(moduleRoot(t), "testdata", "peers", set, sourceFile))
	return exec.CommandContext(ctx, "java", append(argv, args...)...)
}

// Compile compiles source files of testdata/peers/<set> on the set's class path, and returns the folder of the classes.
func Compile(t testing.TB, set string, sourceFiles ...string) string {
	t.Helper()
	require(t, "javac")
	dir := t.TempDir()
	javac := exec.CommandContext(t.Context(), "javac", append([]string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", Classpath(t, set), "-d", dir}, sourceFiles...)...)
	javac.Dir = filepath.Join(moduleRoot(t), "testdata", "peers", set)
	if out, err := javac.CombinedOutput(); err != nil {
		t.Fatalf("peer: compiling %s: %v\n%s", sourceFiles, err, out)
	}
	return dir
}

func require(t testing.TB, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Fatalf("peer: %v; tests against real peers need Maven, a JDK (17 or later), micromamba, Node.js with npm, clang and lld", err)
	}
}

func moduleRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	check(t, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			t.Fatal("peer: no go.mod above the working directory; start peers before changing it")
		}
		dir = parent
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("peer: %v", err)
	}
}
