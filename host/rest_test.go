package host_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/kafkatest"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

// serve runs a worker with its REST API, and more settings.
func (s *site) serve(settings ...string) *resttest.Client {
	s.t.Helper()
	s.worker = with(with(s.worker, "listeners=http://127.0.0.1:0"), settings...)
	s.run()
	s.awaitLog("rest=")
	return resttest.Connect(s.t, regexp.MustCompile(`rest=(\S+)`).FindStringSubmatch(s.log.String())[1])
}

func wantFields(t *testing.T, a resttest.Answer, fields ...string) {
	t.Helper()
	for _, field := range fields {
		if path, want, _ := strings.Cut(field, "="); !regexp.MustCompile("(?s)^" + want + "$").MatchString(a.At(path)) {
			t.Errorf("%s is %q, want %q, in %.2000s", path, a.At(path), want, a.Text)
		}
	}
}

func TestAConnectorsLifeOverREST(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	api := s.serve()
	wantFields(t, api.Want(http.StatusOK, "GET /", nil), `version=4\.4\..*`, "kafka_cluster_id=stand-in")
	created := api.Want(http.StatusCreated, "POST /connectors/", "\uFEFF"+`{"name":"a/b c","config":{"connector.class":"ZeebeSink","topics":"in","tasks.maks":1.50}}`)
	wantFields(t, created, "config/tasks.maks=1.50")
	if created.Header.Get("Location") != api.URL+"/connectors/a%2Fb%20c" || !strings.Contains(created.Header.Get("Warning"), "did you mean tasks.max?") {
		t.Errorf("the headers are %v", created.Header)
	}
	api.Want(http.StatusNoContent, "DELETE /connectors/a%2Fb%20c", nil)

	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink())
	s.Values("in", `{"k":"a"}`, `{"k":"b"}`)
	api.Await("/connectors/c/offsets", "offsets/0/offset/kafka_offset", "2")
	api.Await("/connectors/c/topics", "c/topics/*", "in")
	wantFields(t, api.Want(http.StatusOK, "GET /connectors?expand=status", nil), "c/status/tasks/*/state=RUNNING", "c/status/connector/worker_id="+api.URL[len("http://"):])
	wantFields(t, api.Want(http.StatusOK, "GET /ferrule/workers", nil), "workers/*/leader=true", "workers/0/tasks/*/connector=c")

	// Nothing can bring back the task but a request, so the worker stays up for one.
	s.Values("in", "not JSON", `{"k":"c"}`)
	wantFields(t, api.Await("/connectors/c/status", "tasks/0/state", "FAILED"), `tasks/0/trace=.*in\[0\]@2.*`, "tasks/0/next_restart=")
	skip := `{"offsets":[{"partition":{"kafka_topic":"in","kafka_partition":0},"offset":{"kafka_offset":3}}]}`
	api.Want(http.StatusBadRequest, "PATCH /connectors/c/offsets", skip)
	api.Want(http.StatusNoContent, "PUT /connectors/c/stop", nil)
	api.Want(http.StatusOK, "PATCH /connectors/c/offsets", skip)
	api.Want(http.StatusAccepted, "PUT /connectors/c/resume", nil)
	if got := ids(s.messages(3)); !strings.HasSuffix(got, " in:0:3") {
		t.Errorf("got %s", got)
	}
	if metrics := api.Want(http.StatusOK, "GET /metrics", nil).Text; !strings.Contains(metrics, `connector="c"`) {
		t.Errorf("the metrics are %s", metrics)
	}
}

func TestStatusTellsOfAnOutageAndOfARestartThatIsDue(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	s := newSite(t).startServices(1, func(context.Context, gateway.Message) error {
		if down.Load() {
			return status.Error(codes.Unavailable, "gone fishing")
		}
		return nil
	})
	api := s.serve()
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink("task.restart.policy=backoff", "task.restart.backoff.min.ms=1800000"))
	s.Values("in", `{"k":"a"}`)
	s.AwaitCommitted("connect-c", 1)
	down.Store(true)
	s.Values("in", `{"k":"b"}`)
	wantFields(t, api.Await("/connectors/c/tasks/0/status", "outage/service", "zeebe"), "state=RUNNING",
		"trace=.*retrying zeebe since 20.*acknowledgement came at 20.*gone fishing.*", "outage/since=20.*", "outage/last_acknowledged=20.*", "outage/error=.*gone fishing.*")
	down.Store(false)
	if well := api.Await("/connectors/c/tasks/0/status", "outage", ""); len(well.Body.(map[string]any)) != 4 {
		t.Errorf("a task that is well has the status %s", well.Text)
	}

	s.Values("in", "not JSON")
	wantFields(t, api.Await("/connectors/c/tasks/0/status", "state", "FAILED"), "trace=.*will be restarted at 20.*", "next_restart=20.*")
	wantFields(t, api.Want(http.StatusAccepted, "POST /connectors/c/restart?includeTasks=true&onlyFailed=true", nil), "connector/state=RUNNING", "tasks/*/state=RESTARTING")
	api.Await("/ferrule/connectors/c", "tasks/0/restarts", "1")
}

func TestFerrulesRoutesShowPluginsAndTheirHistory(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	plugin := filepath.Join(s.plugins, "probe.wasm")
	guesttest.Install(t, plugin, guesttest.Probe(t, "1"))
	writeText(t, filepath.Join(s.plugins, "text.wasm"), "no module")
	api := s.serve()
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink("transforms=p", "transforms.p.type=Probe"))
	s.Values("in", `{"k":"a"}`)
	api.Await("/ferrule/connectors", "connectors/0/tasks/0/written", "1")
	guesttest.Install(t, plugin, guesttest.Probe(t, "2"))
	overview := api.Await("/ferrule/connectors/c", "reloads/0/result", "swapped")
	files := api.Want(http.StatusOK, "GET /ferrule/plugins", nil)
	wantFields(t, files, "files/0/hash=[0-9a-f]{64}", "files/0/provides/*/types/*=.*Probe.*", "files/1/error=.+", "files/1/hash=")
	wantFields(t, overview, "class=io.zeebe.*", "reloads/0/plugin/version=2", "plugins/*/hash=.*"+files.At("files/0/hash")+".*")
	wantFields(t, api.Want(http.StatusOK, "GET /connector-plugins?connectorsOnly=false", nil),
		"*/class=.* Probe .*", "*/type=((sink|source|converter|header_converter|transformation|predicate) ?)+")
}

func TestValidationPutsEachProblemOnItsSetting(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	api := s.serve()
	a := api.Want(http.StatusOK, "PUT /connector-plugins/ZeebeSink/config/validate", s.sink("tasks.max=many", "consumer.override.isolation.level=x",
		"transforms=mask,lost", "transforms.mask.type=org.apache.kafka.connect.transforms.MaskField$Value", "transforms.mask.predicate=q",
		"predicates=p", "predicates.p.type=org.apache.kafka.connect.transforms.predicates.HasHeaderKey"))
	wrong, documented := map[string]bool{}, map[string]bool{}
	for i := 0; a.At(fmt.Sprint("configs/", i)) != ""; i++ {
		at := func(field string) string { return a.At(fmt.Sprintf("configs/%d/%s", i, field)) }
		documented[at("definition/name")] = at("definition/documentation") != ""
		if at("value/errors/*") != "" {
			wrong[at("value/name")] = true
		}
	}
	want := map[string]bool{"tasks.max": true, "consumer.override.isolation.level": true,
		"transforms.mask.fields": true, "transforms.mask.predicate": true, "transforms.lost.type": true, "predicates.p.name": true}
	if !maps.Equal(wrong, want) || a.At("error_count") != "6" || !documented["transforms.mask.replacement"] || !documented["predicates.p.name"] || !documented["message.path.correlationKey"] {
		t.Errorf("errors are on %v, and %v are documented", wrong, documented)
	}
	wantFields(t, a, "groups/*=Common .*Transforms: mask Transforms: lost Predicates: p.*",
		"configs/*/definition/type=((STRING|PASSWORD|BOOLEAN|INT|LONG|DOUBLE|LIST|CLASS) ?)+")

	for _, class := range s.classes {
		name := class.Names[0]
		if class.ForModules {
			name = map[abi.Role]string{abi.Sink: "ElasticsearchSink", abi.Source: "HttpSource"}[class.Role()]
		}
		form := api.Want(http.StatusOK, "PUT /connector-plugins/"+name+"/config/validate", with(nil, "connector.class="+name, "topics=t"))
		wantFields(t, form, "configs/*/definition/name=name .*"+class.Settings[0].Name+".*")
	}
	for name, problem := range map[string]string{"%20c": "must fit in a URL", "c%01": "control", strings.Repeat("c", 201): "must fit in a URL"} {
		config := s.sink()
		delete(config, "name")
		wantFields(t, api.Want(http.StatusBadRequest, "PUT /connectors/"+name+"/config", config), "message=.*"+problem+".*")
	}
	wantFields(t, api.Want(http.StatusBadRequest, "PUT /connectors/c/config", s.sink("transforms="+strings.Repeat("a,", 50_000))), "message=.*at most 256.*")
	api.Want(http.StatusUnsupportedMediaType, "PUT /connectors/c/config", s.sink(), "Content-Type: text/plain")
}

func TestAConfigThatIsAllProblemsGetsAnAnswerOfBoundedSize(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	api, unknown, topics := s.serve(), s.sink("tasks.max=0"), ""
	for i := range 4000 {
		unknown[fmt.Sprint("setting.", i)], topics = "", topics+fmt.Sprint(",!", i)
	}
	const call = "PUT /connector-plugins/ZeebeSink/config/validate"
	wantFields(t, api.Want(http.StatusOK, call, s.sink("topics="+topics)), "error_count=1000")
	if a := api.Want(http.StatusOK, call, unknown); a.At("error_count") != "1" || len(a.Header["Warning"]) != 10 {
		t.Errorf("got %s errors, and the warnings %q", a.At("error_count"), a.Header["Warning"])
	}

	api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "c", "config": s.sink("a=" + strings.Repeat("x", 300<<10)), "initial_state": "STOPPED"})
	api.Want(http.StatusRequestEntityTooLarge, "PATCH /connectors/c/config", with(nil, "b="+strings.Repeat("x", 300<<10)))
}

func TestSecretsComeBackOnlyFromTheConfigRoutes(t *testing.T) {
	t.Parallel()
	const secret, provided, other = "open-sesame", "from-a-file", "in-a-url"
	file := filepath.Join(t.TempDir(), "secrets.properties")
	writeText(t, file, "k="+provided)
	for _, masks := range []bool{false, true} {
		s := newSite(t).startServices(1, nil)
		api := s.serve(fmt.Sprint("rest.mask.secrets=", masks), "config.providers=file", "config.providers.file.class=FileConfigProvider")
		config := s.sink("zeebe.client.cloud.clientId=id", "zeebe.client.cloud.clientSecret="+secret, "consumer.override.ssl.key.password=${file:"+file+":k}",
			"zeebe.client.cloud.authorization.server.url=http://127.0.0.1:1", "zeebe.client.cloud.token.audience=zeebe",
			"value.converter=AvroConverter", "value.converter.schema.registry.url=http://user:"+other+"@127.0.0.1:1")
		api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "c", "config": config, "initial_state": "PAUSED"})

		shown := api.Want(http.StatusOK, "GET /connectors/c/config", nil)
		wantFields(t, shown, `consumer.override.ssl.key.password=\$\{file:.*`)
		for _, call := range []string{"GET /connectors/c/config", "GET /connectors/c", "GET /connectors/c/tasks", "GET /connectors?expand=info"} {
			if text := api.Want(http.StatusOK, call, nil).Text; strings.Contains(text, secret) == masks || strings.Contains(text, other) == masks || strings.Contains(text, provided) {
				t.Errorf("with rest.mask.secrets=%v, %s gives %s", masks, call, text)
			}
		}
		told := api.Want(http.StatusOK, "PUT /connector-plugins/ZeebeSink/config/validate", with(config, "tasks.max="+secret)).At("configs/*/value/errors/*") +
			api.Want(http.StatusOK, "PUT /connector-plugins/ZeebeSink/config/validate", shown.Text).Text +
			api.Want(http.StatusBadRequest, "PUT /connectors/c/config", with(config, "errors.tolerance=${file:"+file+":k}", "tasks.max="+secret)).Text +
			api.Want(http.StatusBadRequest, "PUT /connectors/c/config", `{"password": `+secret).Text +
			api.Want(http.StatusOK, "GET /ferrule/connectors", nil).Text + s.log.String()
		if found := regexp.MustCompile(".{0,80}(" + secret + "|" + provided + "|" + other + ")").FindString(told); found != "" {
			t.Errorf("a secret shows: %s", found)
		}
	}
}

func TestASecretThatAServerQuotesIsHiddenAlsoOnceItIsReplaced(t *testing.T) {
	t.Parallel()
	const secret = "open-sesame"
	var replaced atomic.Bool
	s := newSite(t).startServices(1, func(context.Context, gateway.Message) error {
		if replaced.Load() {
			return nil
		}
		return status.Error(codes.Unavailable, secret+" has expired")
	})
	api := s.serve()
	api.Want(http.StatusCreated, "PUT /connectors/c/config", s.sink("consumer.override.ssl.key.password="+secret))
	s.Values("in", `{"k":"a"}`)
	s.awaitLog("has expired")
	replaced.Store(true)
	s.AwaitCommitted("connect-c", 1)
	api.Want(http.StatusOK, "PUT /connectors/c/config", s.sink("consumer.override.ssl.key.password=another"))
	wantFields(t, api.Await("/ferrule/connectors/c", "tasks/0/state", "RUNNING"), `tasks/0/last_error=.*\[hidden\] has expired.*`)
	if strings.Contains(s.log.String(), secret) {
		t.Error("the secret is in the log")
	}
}

func TestASecretThatAPluginQuotesIsHidden(t *testing.T) {
	t.Parallel()
	const secret = "open-sesame"
	s, _ := newStampSite(t)
	s.worker["plugin.cache.dir"] = guesttest.CacheDir()
	config := stamping("transforms.t.password=" + secret)
	refusing := func(version string) []byte {
		return tiny{Version: version, Configure: guesttest.Block(secret+" is too short") + "local.get x call error_set i32.const 1"}.Extism()
	}
	s.run(config)
	s.awaitLog("waiting for a plugin")
	s.put("Tiny", refusing("1"))
	s.awaitLog("the plugin that has arrived is refused")
	problems := fmt.Sprint(s.newWorker().Validate(t.Context(), config))
	s.put("Tiny", tiny{Version: "2"}.Extism())
	s.awaitLog("connector started")
	s.put("Tiny", refusing("3"))
	s.awaitLog("new plugin refused")
	stored, err := os.ReadFile(filepath.Join(s.worker["state.dir"], "connector-c", "rollout.json"))
	if told := problems + s.log.String() + string(stored); err != nil || strings.Contains(told, secret) || !strings.Contains(problems, "[hidden] is too short") {
		t.Errorf("got %s and %v", told, err)
	}
}

func TestASecretIsHiddenInAPluginsLogAndInDeadLetters(t *testing.T) {
	t.Parallel()
	s := newSite(t).installProbe("1").startServices(1, nil)
	s.Values("in", `{"k":"a","do":"log","n":1}`, `{"k":"a","do":"fail"}`, `{"k":"a","do":"panic"}`)
	s.run(with(s.sink(slices.Concat(deadLetters, probing)...), "consumer.override.ssl.key.password=the guest", "producer.override.ssl.key.password=told to"))
	s.awaitLog("from [hidden]")
	for _, letter := range s.Consume("dead", 2) {
		if headers := fmt.Sprintf("%s", letter.Headers); strings.Contains(headers, "told to") || !strings.Contains(headers, "[hidden]") {
			t.Errorf("got %s", headers)
		}
	}
}

func TestAFlatConfigIsToldWhereToGo(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	wantFields(t, s.serve().Want(http.StatusBadRequest, "POST /connectors", s.sink()), "message=.*PUT the flat config.*")
}

func TestAMaskedValueThatIsSentBackKeepsTheRealOne(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	api := s.serve("rest.mask.secrets=true")
	config := s.sink("transforms=t", "transforms.t.type=org.apache.kafka.connect.transforms.InsertField$Value",
		"transforms.t.static.field=k", "transforms.t.static.value=http://user:real@127.0.0.1")
	shown := api.Want(http.StatusCreated, "PUT /connectors/c/config", config)
	wantFields(t, shown, `config/transforms.t.static.value=\[hidden\]`)
	api.Want(http.StatusOK, "PUT /connectors/c/config", with(config, "transforms.t.static.value=[hidden]", "tasks.max=2"))
	api.Await("/connectors/c/status", "tasks/*/state", "RUNNING RUNNING")
	s.Values("in", `{}`)
	if got := s.messages(1)[0].Name; got != "http://user:real@127.0.0.1" {
		t.Errorf("the transform ran with %s", got)
	}
	wantFields(t, api.Want(http.StatusBadRequest, "PUT /connectors/d/config", s.sink("name=d", "consumer.override.ssl.key.password=[hidden]")), "message=.*send the real one.*")
}

func TestAStoredSecretDoesNotFollowAChangedAddress(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	api := s.serve("rest.mask.secrets=true")
	const secret = "consumer.override.ssl.key.password"
	config := s.sink(secret + "=open-sesame")
	api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "c", "config": config, "initial_state": "STOPPED"})
	for name, value := range map[string]string{
		"zeebe.client.gateway.address":                "127.0.0.1:2",
		"zeebe.client.cloud.authorization.server.url": "http://127.0.0.1:2",
		"consumer.override.bootstrap.servers":         "127.0.0.1:2",
		"value.converter.schema.registry.url":         "http://127.0.0.1:2",
		"amqp.port":                                   "1",
		"consumer.override.sasl.jaas.config":          "${env:LOGIN}",
		"producer.override.sasl.jaas.config":          `Login required ssl.endpoint.identification.algorithm="";`,
	} {
		refusal := "message=(?s).*" + secret + ": must be sent again, because " + name + " has changed.*"
		wantFields(t, api.Want(http.StatusBadRequest, "PUT /connectors/c/config", with(config, secret+"=[hidden]", name+"="+value)), refusal)
		wantFields(t, api.Want(http.StatusBadRequest, "PATCH /connectors/c/config", map[string]string{name: value}), refusal)
	}
	api.Want(http.StatusOK, "PATCH /connectors/c/config", map[string]string{"tasks.max": "2"})
	api.Want(http.StatusOK, "PATCH /connectors/c/config", map[string]string{"consumer.override.bootstrap.servers": "127.0.0.1:2", secret: "another"})
}

func TestPatchesAtTheSameTimeLoseNoSetting(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	api := s.serve()
	api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "c", "config": s.sink(), "initial_state": "STOPPED"})
	var patches sync.WaitGroup
	for i := range 8 {
		patches.Go(func() { api.Call("PATCH /connectors/c/config", map[string]int{fmt.Sprint("note.", i): i}) })
	}
	patches.Wait()
	if got := api.Want(http.StatusOK, "GET /connectors/c/config", nil).Text; strings.Count(got, "note.") != 8 {
		t.Errorf("the config is %s", got)
	}
}

func TestResettingASinksOffsetsTakesItsStartingStateAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	target := s.cloud()
	api := s.serve()
	resume := func(committed int64) {
		t.Helper()
		api.Want(http.StatusAccepted, "PUT /connectors/c/resume", nil)
		s.AwaitCommitted("connect-c", committed)
		api.Await("/connectors/c/status", "tasks/0/state", "RUNNING")
	}
	s.Values("in", `{"n":0}`, `{"n":1}`)
	api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "c", "config": with(target.config, "topic.template=out", "starting.state=latest"), "initial_state": "STOPPED"})
	api.Want(http.StatusOK, "PATCH /connectors/c/offsets", `{"offsets":[{"partition":{"kafka_topic":"in","kafka_partition":0},"offset":{"kafka_offset":1}}]}`)
	resume(2)

	api.Want(http.StatusNoContent, "PUT /connectors/c/stop", nil)
	api.Want(http.StatusOK, "DELETE /connectors/c/offsets", nil)
	wantFields(t, api.Want(http.StatusOK, "GET /connectors/c/offsets", nil), `offsets=\[\]`)
	s.Values("in", `{"n":2}`)
	resume(3)
	s.Values("in", `{"n":3}`)
	if got := strings.Join(values(target.Consume("out", 2)), ""); got != `{"n":1}{"n":3}` {
		t.Errorf("got %s", got)
	}
}

func TestAFileSourceTakesAnOffsetInConnectsShape(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	in := filepath.Join(s.allowFiles(), "in.txt")
	writeText(t, in, "éé\nöö\nthree\n")
	api := s.serve("value.converter=StringConverter")
	api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": "source", "config": fileSource(in), "initial_state": "STOPPED"})
	// Connect has read two lines, which it counts as six characters.
	api.Want(http.StatusOK, "PATCH /connectors/source/offsets", fmt.Sprintf(`{"offsets":[{"partition":{"filename":%q},"offset":{"position":6}}]}`, in))
	api.Want(http.StatusAccepted, "PUT /connectors/source/resume", nil)
	wantFields(t, api.Await("/connectors/source/offsets", "offsets/0/offset/position", "16"), "offsets/0/partition/filename="+regexp.QuoteMeta(in))
	if stored, _ := os.ReadFile(s.worker["offset.storage.file.filename"]); !strings.Contains(string(stored), "line=3") {
		t.Errorf("the offsets are %s", stored)
	}

	api.Want(http.StatusNoContent, "PUT /connectors/source/stop", nil)
	api.Want(http.StatusOK, "DELETE /connectors/source/offsets", nil)
	api.Want(http.StatusAccepted, "PUT /connectors/source/resume", nil)
	if got := strings.Join(values(s.Consume("in", 5)), " "); got != "öö three éé öö three" {
		t.Errorf("got %s", got)
	}
}

func TestAConnectorsLogLevelIsItsOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t).startServices(1, nil)
	api := s.serve()
	for _, name := range []string{"loud", "calm"} {
		api.Want(http.StatusCreated, "POST /connectors", map[string]any{"name": name, "config": s.sink("name=" + name), "initial_state": "STOPPED"})
	}
	wantFields(t, api.Want(http.StatusOK, "PUT /admin/loggers/connectors.loud", `{"level":"debug"}`), "*=connectors.loud")
	s.Values("in", `{"k":"a"}`)
	for _, name := range []string{"loud", "calm"} {
		api.Want(http.StatusAccepted, "PUT /connectors/"+name+"/resume", nil)
		s.AwaitCommitted("connect-"+name, 1)
	}
	kafkatest.Eventually(t, "there is a line to debug with", func() bool { return strings.Contains(s.log.String(), "[DEBUG]") })
	for _, line := range regexp.MustCompile(`.*\[DEBUG\].*`).FindAllString(s.log.String(), -1) {
		if !strings.Contains(line, "connector=loud") {
			t.Errorf("the log has %s", line)
		}
	}

	api.Want(http.StatusNoContent, "PUT /admin/loggers/ROOT?scope=cluster", `{"level":"ERROR"}`)
	wantFields(t, api.Want(http.StatusOK, "GET /admin/loggers", nil), "connectors.loud/level=ERROR", "rest/level=ERROR", "root/last_modified=.+")
	api.Want(http.StatusNoContent, "DELETE /connectors/loud", nil)
	if strings.Contains(s.log.String(), "connector deleted") {
		t.Error("a line of the level INFO is logged")
	}
}
