package main

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/standin/registry"
	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
	"github.com/ferrule-connect/ferrule/internal/testing/resttest"
)

func TestAPreviewCountsEachOutcomeAndShowsContentOnlyWhenAsked(t *testing.T) {
	kafka := startKafka(t, "in", "out")
	w := startWorker(t, kafka.Addr)
	cli := w.cli
	cli.want(0, "push "+moduleFile(t, guesttest.Probe(t, "1")))
	w.create("a/b c", copier("out", "Probe", "topics=in,absent", "consumer.override.allow.auto.create.topics=false", "errors.tolerance=all", "db.password=hunter2\"<")...)
	candidate := moduleFile(t, guesttest.Probe(t, "2"))
	preview := "preview " + candidate + " 'a/b c'"
	cli.want(1, preview, "have no records")

	kafka.Values("in",
		`{"card":"4111","note":"hunter2\"<"}`, `{"do":"header","only":"2"}`, `{"do":"split","n":2,"only":"2"}`, `{"do":"log","n":1,"only":"2"}`,
		`{"do":"drop"}`, `{"do":"fail"}`, `not JSON`,
		`{"do":"drop","only":"2"}`, `{"do":"drop","only":"1"}`, `{"do":"fail","only":"1"}`, `{"do":"fail","only":"2"}`, `{"do":"panic","only":"2"}`)
	kafka.AwaitCommitted("connect-a/b c", 12)
	state := func() string {
		ends, _ := kafka.Admin.ListEndOffsets(t.Context(), "out")
		groups, _ := kafka.Admin.ListGroups(t.Context())
		topics, _ := kafka.Admin.ListTopics(t.Context())
		return fmt.Sprint(ends, groups.Groups(), topics.Names(), kafka.Committed("connect-a/b c"), cli.want(0, "deployments"))
	}
	before := state()

	out := cli.want(1, preview, "candidate: probe 2", "serving: probe 1",
		"same 3\nchanged 4\nnewly dropped 1\nnewly kept 1\nnewly failed 2\nno longer failed 1\n",
		"value.version changed 3\n(number of results) changed 1\nheaders.added added 1\n",
		"serving 7 2 3 0 ", "candidate 6 2 4 1 ", " µs", "add --show-content")
	wantNone(t, out, "4111", "told to", "hello", "yes", "in[0]")
	out = cli.want(1, preview+" --show-content", "changed: in[0]@0", `"card":"4111","note":"[hidden]","version":"2"`, "dropped by t", "told to panic")
	wantNone(t, out, "hunter2")
	wantNone(t, w.process.logged(), "plugin says", "told to panic")
	cli.want(1, preview+" --records 1", "same 0\nchanged 0\nnewly dropped 0\nnewly kept 0\nnewly failed 1\n")
	cli.want(1, "preview "+tinyFile(t, guesttest.Tiny{})+" 'a/b c'", "uses nothing that the module provides, which is the transform Tiny")
	if after := state(); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestAPreviewComparesWithTheBuildThatServes(t *testing.T) {
	kafka := startKafka(t, "in", "out")
	w := startWorker(t, kafka.Addr, "plugin.call.timeout.ms=200")
	cli := w.cli
	one := tinyFile(t, guesttest.Tiny{Version: "1"})
	cli.want(0, "push "+one)
	w.create("c", copier("out", "Tiny")...)
	w.api.Want(http.StatusAccepted, "PUT /connectors/c/pause", nil)
	w.api.Await("/connectors/c/status", "tasks/0/state", "PAUSED")
	for range 15 {
		kafka.Values("in", strings.Fields(strings.Repeat(`{"ann@example.com":1,"account4111":2,"kept":[1]} `, 100))...)
	}

	// A paused connector has not judged this build, so it does not serve.
	cli.want(0, "push "+tinyFile(t, guesttest.Tiny{Version: "2"}), "c: not running")
	cli.want(0, "preview "+one+" c", "serving: tiny 1", "same 1000\nchanged 0")

	value := abi.Map(abi.String("kept"), abi.Array(abi.Int(abi.KindInt64, 2)))
	replacing := "preview " + tinyFile(t, guesttest.Tiny{Version: "1", Value: value}) + " c --records 1200"
	wantNone(t, cli.want(0, replacing, "changed 1200", "value.* removed 1200\nvalue.kept[] changed 1200\n"), "example.com", "4111")
	cli.want(0, replacing+" --show-content", "value.ann@example.com removed")

	cli.want(1, "preview "+tinyFile(t, guesttest.Tiny{Before: "unreachable"})+" c", "stopped after 20 of 1000 records: the candidate keeps crashing")
	cli.want(1, "preview "+tinyFile(t, guesttest.Tiny{Before: "loop br 0 end"})+" c", "stopped after 2 of 1000 records", "plugin.call.timeout.ms")
}

func TestAPreviewReadsTheLatestCommittedRecordsOfEachPartition(t *testing.T) {
	kafka := startKafka(t, "out", "other")
	kafka.CreateTopic("in-1", 3)
	kafka.CreateTopic("in-2", 1)
	w := startWorker(t, kafka.Addr)
	cli := w.cli
	cli.want(0, "push "+tinyFile(t, guesttest.Tiny{Version: "1"}))
	w.create("c", copier("out", "Tiny", "topics=", "topics.regex=in-.*")...)
	w.create("dirty", copier("out", "Tiny", "topics=in-2", "consumer.override.isolation.level=read_uncommitted")...)
	kafka.Values("other", "0")
	kafka.Values("in-1", "1", "2", "3")
	kafka.Produce(&kgo.Record{Topic: "in-1", Partition: 2, Value: []byte("4")})
	writer, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addr), kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("in-2"))
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	for i, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryCommit, kgo.TryAbort, kgo.TryAbort} {
		err := errors.Join(writer.BeginTransaction(), writer.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprint(10+i))).FirstErr(), writer.EndTransaction(t.Context(), end))
		if err != nil {
			t.Fatal(err)
		}
	}

	preview := "preview --show-content " + tinyFile(t, guesttest.Tiny{Version: "2"})
	cli.want(0, preview+" c", "changed 6\n")
	cli.want(0, preview+" c --records 3", "changed 3\n", "in-1[0]@2", "in-1[2]@0")
	cli.want(0, preview+" dirty", "changed 4\n")
	cli.want(0, preview+" dirty --records 1", "changed 1\n", "input 13")
}

func TestAPreviewOfASourceNamesItsWorkerAndRegistersNothing(t *testing.T) {
	kafka := startKafka(t, "out")
	schemas, err := registry.Start("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer schemas.Close()
	lines := writeFile(t, "lines", "a", "b", "c")
	inCluster := []string{
		"group.id=g", "file.allowed.paths=" + filepath.Dir(lines),
		"config.storage.replication.factor=1", "status.storage.replication.factor=1", "offset.storage.replication.factor=1",
	}
	w := startWorker(t, kafka.Addr, inCluster...)
	w.cli.want(0, "push "+tinyFile(t, guesttest.Tiny{Version: "1"}))
	w.create("s", "connector.class=FileStreamSource", "file="+lines, "topic=out", "transforms=t", "transforms.t.type=Tiny",
		"value.converter=io.confluent.connect.avro.AvroConverter", "value.converter.schema.registry.url="+schemas.URL())
	kafka.Consume("out", 3)
	versions := func() string {
		return resttest.Connect(t, schemas.URL()).Want(http.StatusOK, "GET /subjects/out-value/versions/latest", nil).Text
	}
	before := versions()

	preview := "preview " + tinyFile(t, guesttest.Tiny{Version: "1", Value: abi.Int(abi.KindInt64, 7)}) + " s"
	w.cli.want(0, preview, "changed 3\n", "value changed 3\n")
	w.cli.want(0, preview+" --records 1 --show-content", "changed: "+lines+":3", `input "c"`, `"value":7`)
	if after := versions(); after != before {
		t.Errorf("the subject had %s, and now has %s", before, after)
	}
	schemas.Fail(http.StatusUnauthorized)
	wantNone(t, w.cli.want(1, preview, "would fail the task", "add --show-content"), "out-value")
	w.cli.want(1, preview+" --show-content", "would fail the task: value.converter")

	other := startWorker(t, kafka.Addr, inCluster...)
	other.cli.await(preview, "ask "+strings.TrimPrefix(w.cli.url, "http://")+", with --url")
}

func TestAPreviewOfLargeRecordsIsBounded(t *testing.T) {
	kafka := startKafka(t, "in", "out")
	w := startWorker(t, kafka.Addr)
	w.cli.want(0, "push "+tinyFile(t, guesttest.Tiny{Version: "1"}))
	w.create("c", copier("out", "Tiny", "value.converter=StringConverter")...)
	w.api.Want(http.StatusNoContent, "PUT /connectors/c/stop", nil)
	for range 70 {
		kafka.Values("in", strings.Repeat("x", 512<<10))
	}
	out := w.cli.want(0, "preview --show-content "+tinyFile(t, guesttest.Tiny{Version: "2"})+" c", "the sample is limited to 32 MiB", "changed 64\n", "headers.version changed 64\n")
	if len(out) > 20<<10 {
		t.Errorf("the report has %d bytes", len(out))
	}
}
