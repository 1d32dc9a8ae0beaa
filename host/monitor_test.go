package host_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(guesttest.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// awaitMetrics waits until there are all these lines, and returns the page.
func awaitMetrics(t *testing.T, api *resttest.Client, lines ...string) (page string) {
	t.Helper()
	for _, line := range lines {
		kafkatest.Eventually(t, "the metrics have "+line, func() bool {
			page = api.Want(http.StatusOK, "GET /metrics", nil).Text + "\n"
			return strings.Contains(page, "\nferrule_"+strings.Replace(line, "TASK", `cluster="east",connector="c",task="0"`, 1)+"\n")
		})
	}
	return page
}

// haveABadDay takes the connector c through a drop, a notice, a dead letter, and a build that is rolled back, and leaves a file that is refused.
func (s *site) haveABadDay(api *resttest.Client) {
	s.Values("in", `{"k":"a"}`, `{"k":"a","do":"drop","notice":"look"}`, `{"k":"a","do":"fail"}`)
	s.AwaitCommitted("connect-c", 3)
	api.Await("/connectors/c/status", "tasks/0/notices/0/message", "look")
	s.installProbe("2").awaitLog("plugin swapped")
	s.Values("in", inVersion2("panic"))
	api.Await("/ferrule/connectors/c", "reloads/1/result", "rolled_back")
	api.Await("/connectors/c/status", "tasks/0/notices/0/message", "")
	guesttest.Install(s.t, filepath.Join(s.plugins, "half.wasm"), []byte("\x00asm"))
}

func TestMetricsCountWhatHappensAndTheDocsNameThemAll(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	s := newSite(t).startServices(1, func(context.Context, gateway.Message) error {
		if down.Load() {
			return status.Error(codes.Unavailable, "down")
		}
		return nil
	}).installProbe("1")
	api := s.serve("cluster.name=east", "task.pending.max.bytes=1")
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink(slices.Concat(probing, deadLetters)...))
	s.haveABadDay(api)
	s.AwaitCommitted("connect-c", 4)

	// The lag grows though the task is held up, and fetches no more.
	down.Store(true)
	s.Values("in", `{"k":"a"}`)
	api.Await("/connectors/c/status", "tasks/0/outage/service", "zeebe")
	s.Values("in", `{"k":"a"}`, `{"k":"a"}`)
	page := awaitMetrics(t, api,
		"task_lag_records{TASK} 3", "task_records_read_total{TASK} 5", "task_records_written_total{TASK} 2", "task_records_dropped_total{TASK} 1",
		"task_record_errors_total{TASK} 1", "task_dead_letters_total{TASK} 1", "task_delivery_seconds_count{TASK} 2",
		`task_state{cluster="east",connector="c",state="RUNNING",task="0"} 1`, `plugin_files_refused{cluster="east"} 1`,
		`plugin_traps_total{cluster="east",connector="c",plugin="probe",task="0"} 1`,
		`plugin_reloads_total{cluster="east",connector="c",plugin="probe",result="rolled_back"} 1`)
	// These grow with time. The first retry, for one, comes a moment after the outage shows.
	zero := regexp.MustCompile(`ferrule_\w+(outage_seconds|retries_total|commits_total|seconds_total|memory_bytes)\{.*\} 0\n`)
	kafkatest.Eventually(t, "no metric matches "+zero.String(), func() bool {
		return !zero.MatchString(api.Want(http.StatusOK, "GET /metrics", nil).Text + "\n")
	})

	names := func(text string) []string {
		text = regexp.MustCompile(`(_seconds)_(bucket|sum|count)\b`).ReplaceAllString(text, "$1")
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`\bferrule_\w+`).FindAllString(text, -1))))
	}
	if documented := names(readText(t, "docs/monitoring.md")); !slices.Equal(documented, names(page)) {
		t.Errorf("the docs have %v, and the worker %v", documented, names(page))
	}
	for _, name := range names(readText(t, "examples/monitoring/alerts.yaml") + readText(t, "examples/monitoring/dashboard.json")) {
		if !slices.Contains(names(page), name) {
			t.Errorf("an example uses %s, which does not exist", name)
		}
	}

	down.Store(false)
	api.Want(http.StatusNoContent, "DELETE /connectors/c", nil)
	kafkatest.Eventually(t, "its metrics are gone", func() bool { return !strings.Contains(api.Call("GET /metrics", nil).Text, `connector="c"`) })
}

func TestAFailedTaskComesBackByItsPolicyAndLosesNothing(t *testing.T) {
	t.Parallel()
	var refusals atomic.Int32
	s := newSite(t).startServices(1, func(context.Context, gateway.Message) error {
		if refusals.Add(1) <= 4 {
			return status.Error(codes.PermissionDenied, "not yet")
		}
		return nil
	})
	s.Values("in", `{"k":"a"}`)
	worker := s.run(s.sink("task.restart.policy=backoff", "task.restart.backoff.min.ms=10", "task.restart.backoff.max.ms=3600000"))
	s.AwaitCommitted("connect-c", 1)
	if got := regexp.MustCompile(`restart_in=\S+`).FindAllString(s.log.String(), -1); strings.Join(got, " ") != "restart_in=10ms restart_in=20ms restart_in=40ms restart_in=80ms" {
		t.Errorf("it waited %v", got)
	}
	if err := worker.stop(); err != nil || ids(s.messages(1)) != "in:0:0" {
		t.Errorf("delivered %s (%v)", ids(s.messages(1)), err)
	}
}

func TestStatusTellsOfAKafkaThatIsGone(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	target := s.cloud()
	api := s.serve("offset.flush.timeout.ms=100", "task.shutdown.graceful.timeout.ms=0")
	api.Want(http.StatusCreated, "PUT /connectors/from/config", s.sink("name=from", "consumer.override.bootstrap.servers=127.0.0.1:1"))
	api.Want(http.StatusCreated, "PUT /connectors/to/config", copier("name=to", "target.producer.bootstrap.servers="+target.Addr))
	s.awaitLog("partitions assigned")
	target.broker.Close()
	s.Values("in", `{"k":"a"}`)
	for name, service := range map[string]string{"from": "kafka brokers", "to": "kafka"} {
		wantFields(t, api.Await("/connectors/"+name+"/status", "tasks/0/outage/service", service), "tasks/0/outage/error=.*127.0.0.1.*refused.*")
	}
	api.Await("/ferrule/connectors/to", "tasks/0/lag", "1") // though it has never committed
}

func TestARecordIsShownAfterEachStage(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil).installProbe("1")
	secrets := t.TempDir()
	writeText(t, filepath.Join(secrets, "salt"), `pep"per`)
	api := s.serve("config.providers=dir", "config.providers.dir.class=DirectoryConfigProvider")
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink("transforms=salt,mask,p", "predicates=f", "predicates.f.type=Flagged", "transforms.p.type=Probe",
		"transforms.salt.type=InsertField$Value", "transforms.salt.static.field=salt", "transforms.salt.static.value=${dir:"+secrets+":salt}",
		"transforms.mask.type=MaskField$Value", "transforms.mask.fields=card", "transforms.mask.predicate=f"))
	try := func(record string) resttest.Answer {
		return api.Want(http.StatusOK, "POST /ferrule/connectors/c/try", map[string]any{"record": record})
	}
	wantFields(t, try("{\"k\":\"a\",\n\"card\":\"4111\",\"flag\":true,\"do\":\"split\",\"n\":2}"),
		`stages/*/stage=input transform "salt" transform "mask" transform "p" mapper`, `stages/0/records/0/payload=\{"k":"a","card":"4111".*2\}`,
		`stages/1/records/0/payload=.*"card":"4111".*"salt":"\[hidden\]"\}`, `stages/2/records/0/payload=.*"card":"".*`, "stages/3/records/*/topic=in in",
		"results/*/zeebe/messageId=in:0:0 in:0:0:1", `results/0/zeebe/variables/salt=\[hidden\]`)
	wantFields(t, try(`{"k":"a","do":"panic"}`), "stages/2/skipped=true", "stages/3/records/0=", "stages/4=", "results/0/error=.*told to panic.*")
	wantFields(t, try(`{"k":"a","do":"drop"}`), "results/0/dropped=p")
	wantFields(t, try(`{"k":`), `stages/0/records/0/payload=\{"k":`, "results/0/stage=VALUE_CONVERTER")
	api.Want(http.StatusBadRequest, "POST /ferrule/connectors/c/try", `{"record":"[","envelope":true}`)
	if len(s.messages(0)) > 0 {
		t.Error("a record that was only tried has been sent")
	}
}
