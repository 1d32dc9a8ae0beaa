package rollout

import "testing"

func TestABuildDoesNotCountAsSwappedWhileAnotherStageHolds(t *testing.T) {
	w := newWorld(t)
	w.run("start w M@1; config c m=M; config c m=M n=Bundled; crash c n; push M@2; is c M@2? bundled!")
	pushed := w.state.Catalog[DeploymentID(module("M@2").Build, nil)]
	outcome, reason := w.state.Connectors["c"].Progress(w.state.Catalog, "c", pushed)
	if outcome != OutcomeHeld {
		t.Errorf("got %q (%s), want %q", outcome, reason, OutcomeHeld)
	}
}
