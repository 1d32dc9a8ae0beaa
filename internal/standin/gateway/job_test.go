package gateway

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// activate asks for jobs of the type "t". The request's times are in milliseconds.
func activate(t *testing.T, client pb.GatewayClient, maxJobs int32, lock, wait int64) (jobs []*pb.ActivatedJob) {
	t.Helper()
	stream, err := client.ActivateJobs(t.Context(), &pb.ActivateJobsRequest{Type: "t", MaxJobsToActivate: maxJobs, Timeout: lock, RequestTimeout: wait})
	for err == nil {
		var part *pb.ActivateJobsResponse
		part, err = stream.Recv()
		jobs = append(jobs, part.GetJobs()...)
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return jobs
}

func TestAJobsLife(t *testing.T) {
	type step func(*jobStore, int64) error
	lock := func(s *jobStore, _ int64) error { s.activate("t", 1, 1, time.Hour); return nil }
	skip := func(d time.Duration) step { return func(s *jobStore, _ int64) error { s.skip(d); return nil } }
	renew := func(s *jobStore, key int64) error { return s.updateTimeout(key, 3*time.Hour) }
	fail := func(retries int32, backoff time.Duration) step {
		return func(s *jobStore, key int64) error { return s.fail(key, retries, backoff, "") }
	}
	complete := (*jobStore).complete
	for name, row := range map[string]struct {
		steps []step
		last  codes.Code
		want  string // the state, retries and activations of the jobs that are left
	}{
		"locked once":                  {[]step{lock, lock}, codes.OK, "ACTIVATED 3 1"},
		"a lock ends":                  {[]step{lock, skip(time.Hour), lock}, codes.OK, "ACTIVATED 3 2"},
		"a lock is renewed":            {[]step{lock, renew, skip(2 * time.Hour), lock}, codes.OK, "ACTIVATED 3 1"},
		"a renewal is too late":        {[]step{lock, skip(time.Hour), renew}, codes.FailedPrecondition, "ACTIVATABLE 3 1"},
		"completed without a lock":     {[]step{lock, skip(time.Hour), complete}, codes.OK, ""},
		"completed twice":              {[]step{lock, complete, complete}, codes.NotFound, ""},
		"failed with no backoff":       {[]step{lock, fail(2, 0), lock}, codes.OK, "ACTIVATED 2 2"},
		"completed within its backoff": {[]step{lock, fail(2, time.Hour), lock, complete}, codes.FailedPrecondition, "FAILED 2 1"},
		"a backoff ends":               {[]step{lock, fail(2, time.Hour), skip(time.Hour)}, codes.OK, "ACTIVATABLE 2 1"},
		"an incident":                  {[]step{lock, fail(0, 0), skip(time.Hour), lock}, codes.OK, "FAILED 0 1"},
	} {
		store := newJobStore(nil)
		err := store.create(Job{Type: "t", Retries: 3})
		key := store.list()[0].Key
		for _, step := range row.steps {
			err = step(store, key)
		}
		got := ""
		for _, j := range store.list() {
			got += fmt.Sprint(j.State, " ", j.Retries, j.Activations)
		}
		if got != row.want || status.Code(err) != row.last {
			t.Errorf("%s: got %q and %v, want %q and %v", name, got, err, row.want, row.last)
		}
	}
}

func TestLongPolling(t *testing.T) {
	const hour = 3_600_000
	server, client := start(t, Options{})
	if jobs := activate(t, client, 1, hour, -1); len(jobs) != 0 {
		t.Fatalf("got %v", jobs)
	}
	for range 3 {
		if err := server.CreateJob(Job{Type: "t"}); err != nil {
			t.Fatal(err)
		}
	}
	locked := activate(t, client, 2, hour, hour)
	brief := activate(t, client, 2, 50, hour)
	if len(locked) != 2 || len(brief) != 1 || brief[0].Key>>51 != 1 || brief[0].Variables != "{}" || brief[0].CustomHeaders != "{}" {
		t.Fatalf("got %v, and then %v", locked, brief)
	}
	if again := activate(t, client, 2, hour, hour); len(again) != 1 || again[0].Key != brief[0].Key {
		t.Errorf("got %v, want the job whose lock has ended", again)
	}
}

func TestAScriptCreatesJobs(t *testing.T) {
	script, err := ReadScript(strings.NewReader(`{"type":"t","variables":{"n": 1.50},"retries":1}` + "\n\n" + `{"type":"t","onMessage":"paid","customHeaders":{"h":"v"}}`))
	if err != nil {
		t.Fatal(err)
	}
	_, client := start(t, Options{Script: script})
	// The second message is a repeat, and the third has no job.
	for _, name := range []string{"paid", "paid", "placed"} {
		_, _ = client.PublishMessage(t.Context(), &pb.PublishMessageRequest{Name: name, MessageId: "1", TimeToLive: 3_600_000, Variables: `{"n":2}`})
	}
	var got []string
	for _, j := range activate(t, client, 10, 1000, -1) {
		got = append(got, fmt.Sprint(j.CustomHeaders, j.Variables, j.Retries))
	}
	if want := `[{}{"n":1.50}1 {"h":"v"}{"n":2}3]`; fmt.Sprint(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadScripts(t *testing.T) {
	for line, want := range map[string]string{
		`{}`:                                          "needs a type",
		`{"type":"t"} {"type":"t"}`:                   "one JSON object",
		`{"type":"t","headers":{}}`:                   "customHeaders",
		`{"type":"t","variables":[]}`:                 "must be a JSON object",
		`{"type":"t","retries":-1}`:                   "negative",
		`{"type":"t","variables":{},"onMessage":"m"}`: "remove",
	} {
		_, err := ReadScript(strings.NewReader("\n" + line))
		if err == nil || !strings.HasPrefix(err.Error(), "line 2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
