package host_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// allowFiles returns a folder that the file connectors may use.
func (s *site) allowFiles() string {
	dir := s.t.TempDir()
	s.worker = with(s.worker, "file.allowed.paths="+dir, "offset.storage.file.filename="+filepath.Join(s.t.TempDir(), "offsets"))
	return dir
}

func writeText(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func fileSource(path string, settings ...string) map[string]string {
	return with(with(nil, "name=source", "connector.class=FileStreamSource", "topic=in", "tasks.max=3", "file="+path), settings...)
}

func TestFileToKafkaToFileResumes(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	dir := s.allowFiles()
	in, out := filepath.Join(dir, "in.txt"), filepath.Join(dir, "out.txt")
	source := fileSource(in, append([]string{"value.converter=JsonConverter"}, deadLetters...)...)
	sink := with(nil, "name=sink", "connector.class=FileStreamSink", "topics=in", "file="+out, "value.converter=JsonConverter")

	writeText(t, in, "one\n\xff\ntw")
	worker := s.run(source, sink)
	s.AwaitCommitted("connect-sink", 1)
	if letter := s.Consume("dead", 1)[0]; string(letter.Value) != "\xff" || header(letter, "origin") != in+":2" || header(letter, "stage") != "TASK_POLL" {
		t.Errorf("the dead letter is %q, %q", letter.Value, letter.Headers)
	}
	wantError(t, s.run(source).wait(), "another worker is using")
	if err := worker.stop(); err != nil {
		t.Fatal(err)
	}

	writeText(t, in, "one\n\xff\ntwo\n")
	s.run(source, sink)
	s.AwaitCommitted("connect-sink", 2)
	written, _ := os.ReadFile(out)
	if got := values(s.Consume("in", 2)); string(written) != "one\ntwo\n" || got[1] != `{"schema":{"type":"string","optional":false},"payload":"two"}` {
		t.Errorf("the topic has %q, and the file %q", got, written)
	}
}

func TestASourceStoresNoOffsetThatKafkaHasNotAcknowledged(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	in := filepath.Join(s.allowFiles(), "in.txt")
	writeText(t, in, "one\ntwo\n")
	s.worker["task.shutdown.graceful.timeout.ms"] = "100"

	fault := s.broker.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicas, Count: -1})
	worker := s.run(fileSource(in))
	kafkatest.Eventually(t, "Kafka has turned the records down", func() bool { return fault.Hits() > 1 })
	if err := worker.stop(); err != nil {
		t.Fatal(err)
	}
	fault.Remove()
	s.run(fileSource(in))
	if got := values(s.Consume("in", 2)); !slices.Equal(got, []string{`"one"`, `"two"`}) {
		t.Errorf("got %q", got)
	}
}

func TestAChangedSecretTakesEffect(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	secrets := t.TempDir()
	mask, tasks := filepath.Join(secrets, "mask"), filepath.Join(secrets, "tasks")
	writeText(t, mask, "first-secret\n")
	writeText(t, tasks, "1")
	s.worker = with(s.worker, "config.providers=dir", "config.providers.dir.class=DirectoryConfigProvider", "config.reload.interval.ms=20")
	config := copier("tasks.max=${dir:"+secrets+":tasks}", "transforms=m", "transforms.m.type=MaskField$Value", "transforms.m.fields=a", "transforms.m.replacement=${dir:"+secrets+":mask}")
	s.run(config, with(config, "name=fixed", "target.topic=fixed", "config.action.reload=none"))
	s.Values("in", `{"a":"x"}`)
	s.Consume("out", 1)

	writeText(t, tasks, "third-secret")
	s.awaitLog("are refused")
	writeText(t, mask, "second-secret")
	writeText(t, tasks, "1")
	s.awaitLog("plugin swapped")
	s.Values("in", `{"a":"x"}`)
	got := values(append(s.Consume("out", 2), s.Consume("fixed", 2)...))
	if want := `{"a":"first-secret"} {"a":"second-secret"} {"a":"first-secret"} {"a":"first-secret"}`; strings.Join(got, " ") != want {
		t.Errorf("got %s", got)
	}
	if starts := strings.Count(s.log.String(), "connector started"); starts != 2 {
		t.Errorf("the connectors were started %d times, though only a transform's value changed", starts)
	}
	writeText(t, tasks, "2")
	s.awaitLog("connector started: connector=c tasks=2")
	if strings.Contains(s.log.String(), "-secret") {
		t.Error("a provider's value is in the log")
	}
}
