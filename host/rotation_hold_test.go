package host_test

import (
	"path/filepath"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

func TestAHoldForARotatedValueSaysWhatEndsIt(t *testing.T) {
	t.Parallel()
	f := newCluster(t, folderProvider...)
	secrets := t.TempDir()
	rotate := func(value string) { guesttest.Install(t, filepath.Join(secrets, "response"), []byte(value)) }
	rotate(response("first"))
	plugin := tiny{Before: answerWithSetting}
	n := f.node(files{"Tiny@1": plugin.Extism()}).start(stamper(guarantees[0],
		"plugin.trial.on.crash=hold", "transforms.t.response=${dir:"+secrets+":response}"))
	f.expect("first")

	rotate("crashing-secret")
	n.await(overviewPath, "reloads/*/result=swapped")
	f.kafka.Values("in", `"held"`)
	n.await("/connectors/c/status", "tasks/0/state=PAUSED", "tasks/0/trace=holding until the values from config providers.*")

	rotate(response("second"))
	n.await("/connectors/c/status", "tasks/0/state=RUNNING")
	f.expect("second")
}
