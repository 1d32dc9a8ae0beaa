package host_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
)

// awaitCall waits for a request that has both texts in its target and body.
func (a *webAPI) awaitCall(inTarget, inBody string) {
	a.t.Helper()
	kafkatest.Eventually(a.t, "the API has had "+inTarget+" with "+inBody, func() bool {
		return slices.ContainsFunc(a.seen(), func(c apiCall) bool { return strings.Contains(c.target, inTarget) && strings.Contains(c.body, inBody) })
	})
}

func TestASinkIsSwappedAndRolledBack(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"encode", "judge"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			api := startAPI(t, judgeEach(func(int) string { return "done" }))
			f := newCluster(t)
			n := f.node(nil).start()
			n.deploy(relayBuild(t), "")
			n.configure(relaySink(api.URL, append(withDeadLetters, "relay.batch=10", "relay.judge=true", "plugin.trial.records=1")...))
			f.kafka.Values("in", `{"n":1}`)
			api.awaitCall("v=1", "1")

			n.deploy(relayBuild(t, "version=2"), "")
			n.awaitServing("2")
			f.kafka.Values("in", `{"n":2}`)
			api.awaitCall("v=2", "2")
			n.await(overviewPath, "reloads/*/result=.*passed.*")

			n.deploy(relayBuild(t, "version=3", "fault="+fault), "")
			n.awaitServing("3")
			f.kafka.Values("in", `{"n":3}`)
			api.awaitCall("v=2", "3")
			f.kafka.AwaitCommitted("connect-c", 3)
			n.awaitServing("2")
			n.await(overviewPath, "reloads/*/result=.*rolled.back.*", "tasks/*/dead_letters=0", "tasks/*/errors=0")
		})
	}
}

func TestANewBuildMakesTheRequestsAgainThatKeepFailing(t *testing.T) {
	t.Parallel()
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		if strings.Contains(call.target, "v=1") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	f := newFleet(t)
	n := f.node(files{"relay": relayBuild(t)}).start(relaySink(api.URL))
	f.kafka.Values("in", `{"n":1}`)
	api.await(1)
	n.deploy(relayBuild(t, "version=2"), "")
	f.kafka.AwaitCommitted("connect-c", 1)
	n.awaitServing("2")
}

func TestASourceIsSwappedAndRolledBack(t *testing.T) {
	t.Parallel()
	api := startAPI(t, func(w http.ResponseWriter, call apiCall) {
		page := 0
		_, _ = fmt.Sscanf(call.target, "/?page=%d", &page)
		fmt.Fprintf(w, `{"items":["%d"],"next":"%d"}`, page, page+1)
	})
	f := newFleet(t)
	n := f.node(files{"relay": relayBuild(t)}).start(relaySource(api.URL, "plugin.trial.records=2"))
	api.await(2)
	n.deploy(relayBuild(t, "version=2"), "")
	n.await(overviewPath, "reloads/*/result=.*passed.*")
	n.deploy(relayBuild(t, "version=3", "fault=parse"), "")
	n.await(overviewPath, "reloads/*/result=.*rolled.back.*")
	n.awaitServing("2")

	var versions []string
	for i, r := range f.kafka.Consume("in", len(api.seen())+2) {
		wantText(t, "the next record", string(r.Value), fmt.Sprint(i))
		versions = append(versions, string(r.Headers[0].Value))
	}
	wantText(t, "the versions", fmt.Sprint(slices.Compact(versions)), "[1 2]")
}

func TestAModulesClassesAreInTheRESTAPI(t *testing.T) {
	t.Parallel()
	api := startAPI(t, pages(map[string]string{"": `{"items":["a"],"next":"2"}`}))
	f := newFleet(t, "rest.mask.secrets=true", "plugin.preview.enable=true")
	n := f.node(files{"relay": relayBuild(t)}).start()
	n.await("/connector-plugins", "*/class=.*test.RelaySink test.RelaySource.*")
	n.await("/connector-plugins/RelaySink/config", "*/name=.*relay.batch.*http.url.*")

	a := n.api.Want(http.StatusOK, "PUT /connector-plugins/RelaySink/config/validate", relaySink("nowhere", "connector.class=test.RelaySink", "relay.batch=many"))
	wantText(t, "the number of errors", a.At("error_count"), "2")

	n.configure(relaySource(api.URL, "http.request.headers=X-Key: header-secret"))
	n.await("/connectors/c", "type=source", `config/http.request.headers=\[hidden\]`)
	n.await("/connectors/c/offsets", "offsets/*/offset/page=2")
	n.api.Want(http.StatusBadRequest, "POST /ferrule/connectors/c/preview", string(relayBuild(t, "version=2")), "Content-Type: application/wasm")

	n.api.Want(http.StatusNoContent, "PUT /connectors/c/stop", nil)
	n.await("/connectors/c/status", "connector/state=STOPPED")
	n.api.Want(http.StatusOK, "PATCH /connectors/c/offsets", `{"offsets":[{"partition":{},"offset":{"page":"7"}}]}`)
	n.api.Want(http.StatusAccepted, "PUT /connectors/c/resume", nil)
	api.awaitCall("page=7", "")
}

func TestAWorkerThatStartsKnowsTheClassesThatWerePushed(t *testing.T) {
	t.Parallel()
	api := startAPI(t, nil)
	f := newCluster(t)
	first := f.node(nil).start()
	first.deploy(relayBuild(t), "")
	first.configure(relaySink(api.URL))
	first.awaitServing("1")
	first.stop()

	// Deploying a file keeps the new worker from being ready until after it has its task.
	second := f.node(files{"other": build("1")}).start()
	f.kafka.Values("in", `{"n":1}`)
	second.await(overviewPath, "tasks/*/state=RUNNING|FAILED")
	if log := second.site.log.String(); strings.Contains(log, "there is no connector") {
		t.Fatal(log)
	}
	api.await(1)
}

func TestANewBuildDoesNotKeepToTheOldOnesWait(t *testing.T) {
	t.Parallel()
	api := startAPI(t, pages(map[string]string{"": `{"items":["a"],"next":"2","wait":86400000}`}))
	f := newFleet(t)
	n := f.node(files{"relay": relayBuild(t)}).start(relaySource(api.URL))
	f.kafka.Consume("in", 1)
	n.deploy(relayBuild(t, "version=2"), "")
	api.awaitCall("page=2", "")
}

func TestAStandaloneWorkerKeepsAClassWhoseFileIsDeleted(t *testing.T) {
	t.Parallel()
	api := startAPI(t, nil)
	f := newFleet(t)
	n := f.node(files{"relay": relayBuild(t)}).start(relaySink(api.URL))
	n.awaitServing("1")
	n.site.remove("relay.wasm")
	n.await(overviewPath, "reloads/*/result=.*kept.*")
	n.stop()
	n.start(relaySink(api.URL))
	f.kafka.Values("in", `{"n":1}`)
	api.await(1)
}

func TestSecretsInAURLStayHidden(t *testing.T) {
	t.Setenv("HOOK", "T0/hook-secret")
	f := newFleet(t, "rest.mask.secrets=true", "config.providers=env", "config.providers.env.class=EnvVarConfigProvider")
	n := f.node(files{"relay": relayBuild(t)})
	if line := n.site.try(n.site.newWorker(), relaySink("http://127.0.0.1:1/hooks/${env:HOOK}"), false, "{}")[0]; !strings.Contains(line, "/hooks/T0/[hidden]?") {
		t.Error(line)
	}
	n.start().configure(relaySink("http://127.0.0.1:1/?api_key=url-secret", "http.auth.token=token-secret"))
	n.await("/connectors/c/config", `http.url=\[hidden\]`)
	n.api.Want(http.StatusBadRequest, "PATCH /connectors/c/config", `{"http.ssl.trust.all.certs":"true"}`)
}
