package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func TestTryWatchRunsAgainAfterEachChangeAndOutlastsFailures(t *testing.T) {
	plugins := filepath.Join(t.TempDir(), "later")
	lines := []string{
		"name=c", "connector.class=ferrule.KafkaSinkConnector", "topics=in", "target.topic=out", "transforms=s", "transforms.s.type=Shipping",
		"value.converter=org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable=false",
	}
	config, records := writeFile(t, "c.properties", lines...), writeFile(t, "r.jsonl", `{"amount":250}`)
	try := start(t, "try", "--watch", "--plugin-path", plugins, config, records)
	expect := func(want string) {
		t.Helper()
		if got, err := try.stdout.ReadString('\n'); !strings.Contains(got, want) {
			t.Fatalf("got %s (%v), want %s", got, err, want)
		}
	}

	try.await(`no plugin provides the transform Shipping(?s:.*)waiting`)
	if err := os.Mkdir(plugins, 0o700); err != nil {
		t.Fatal(err)
	}
	plugin := filepath.Join(plugins, "shipping.wasm")
	guesttest.Install(t, plugin, guesttest.Build(t, "examples/shipping-v1"))
	expect("standard")
	guesttest.Install(t, plugin, []byte("no module"))
	try.await(`shipping.wasm was refused(?s:.*)waiting`)
	guesttest.Install(t, plugin, guesttest.Build(t, "examples/shipping-v2"))
	expect("express")
	guesttest.Install(t, records, []byte(`{"amount":251}`))
	expect("251")
	guesttest.Install(t, config, []byte(strings.Replace(strings.Join(lines, "\n"), "=out", "=elsewhere", 1)))
	expect("elsewhere")
	try.stop()
}
