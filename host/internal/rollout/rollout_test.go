package rollout

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

// run carries out a script. Its steps have semicolons between them, and the connectors settle after each.
// "is C TEXT" compares a connector with [world.describe], and "fails TEXT" the error of the step before.
func (w *world) run(script string) {
	w.t.Helper()
	var err error
	for step := range strings.SplitSeq(script, ";") {
		words := append(strings.Fields(step), "", "")
		rest := words[2:max(2, len(words)-2)]
		if words[0] == "fails" {
			if want := strings.TrimSpace(strings.Join(words[1:], " ")); err == nil || !strings.Contains(err.Error(), want) {
				w.t.Fatalf("got %v, want an error with %q", err, want)
			}
			err = nil
			continue
		}
		if err != nil && !IsNotReady(err) {
			w.t.Fatalf("before %q: %v", step, err)
		}
		err = nil
		switch words[0] {
		case "is":
			if got := w.describe(words[1]); got != strings.Join(rest, " ") {
				w.t.Fatalf("at %q: got %q", strings.TrimSpace(step), got)
			}
			continue
		case "alone":
			w.standalone = true
		case "start":
			w.start(words[1], rest...)
		case "stop":
			w.stop(words[1])
		case "write":
			w.write(words[1], words[2], words[3])
		case "push":
			err = w.state.Catalog.Push(w.module(words[1]), rest, w.tick())
		case "remove":
			_, err = w.state.Catalog.Remove(words[1], w.members)
		case "config":
			w.configure(words[1], rest...)
		case "delete":
			delete(w.configs, words[1])
		case "store":
			w.state.Connectors[words[1]] = w.state.Connectors[words[1]].WithoutSettings()
		case "pass":
			w.pass(words[1], words[2])
		case "crash":
			alternative, _ := strconv.Atoi(words[3])
			w.crash(words[1], words[2], alternative)
		case "rollback":
			err = w.rollBack(words[1], words[2])
		case "allow":
			err = w.allow(words[1], words[2])
		case "unready", "ready":
			w.unready[words[1]] = words[0] == "unready"
		default:
			w.t.Fatalf("there is no step %q", step)
		}
		err = cmp.Or(err, w.settle())
	}
	if err != nil && !IsNotReady(err) {
		w.t.Fatal(err)
	}
}

func TestRollouts(t *testing.T) {
	const one, two = "start w M@1; config c m=M; ", "start w M@1; config c m=M; push M@2; pass c m; "
	for name, script := range map[string]string{
		"the highest file is the first build":             "start w M@1.9.0 M@1.10.0; config c m=M; is c M@1.10.0",
		"a type needs a build":                            "config c m=M; fails no plugin provides; start w M@1; is c M@1",
		"a file replaces a bundled type":                  "start w; config c m=Bundled; is c bundled; write w a Bundled@0; is c Bundled@0?; crash c m; is c bundled",
		"a bundled type ignores a pin":                    "config c m=Bundled@4.4.0; is c bundled",
		"one worker's override serves all, with a pin":    "start w Bundled@2; start x; stop w; config c m=Bundled@2; is c Bundled@2",
		"a restart with an empty folder withdraws none":   "start w Bundled@2; start w; config c m=Bundled; is c Bundled@2",
		"but it does when standalone":                     "alone; start w Bundled@2; start w; config c m=Bundled; is c bundled",
		"a changed file is a deployment":                  one + "write w a M@0; is c M@0?",
		"also when it copies another file":                "start w M@1 M@2; config c m=M; write w b M@1; is c M@1?",
		"and in another worker's folder":                  two + "start x; write x a M@0; is c M@0?",
		"a late copy of a change undoes no push":          one + "start x M@1; write w a M@2; push M@3; write x a M@2; is c M@3?",
		"but a copy over the latest build does":           one + "start x M@1; write w a M@2; write x a M@3; write x a M@2; is c M@2?",
		"a lower file beside the serving one is for pins": "start w M@2; config c m=M; write w b M@1; is c M@2; write w a; is c M@2; config d m=M@1; is d M@1",
		"a deleted file keeps serving":                    "start w M@1 M@2; config c m=M; write w b; start w M@1; is c M@2; config d m=M; is d M@1",
		"a deleted connector forgets":                     "start w M@1 M@2; config c m=M; write w b; delete c; config c m=M; is c M@1",
		"a renamed or repeated stage keeps its build":     "start w M@1 M@2; config c m=M; write w b; config c n=M; is c M@2; config c n=M o=M; is c M@2 M@2?",
		"only a higher file displaces at a start":         two + "start x M@1.5; start y M@2+other; is c M@2; start z M@3; is c M@3?",
		"standalone, a rebuilt one does too":              "alone; " + one + "start w M@1+rebuilt; is c M@1+rebuilt?; start w M@0; is c M@1+rebuilt?",
		"a known file does not undo a later deployment":   "start w M@2; config c m=M; push M@1; start w M@2; is c M@1?",
		"not even if its worker was away for many pushes": "start w M@9; start x; config c m=M; stop w; push M@1; push M@2; push M@3; push M@4; push M@5; start w M@9; is c M@5?",
		"two files of one version wait":                   one + "write w b M@1+b; is c M@1; config d m=M; fails remove one; write w a; is c M@1+b?; is d M@1+b",
		"a build waits until it is ready":                 one + "unready M@2; push M@2; is c M@1; ready M@2; is c M@2?",
		"a newer build need not wait for it":              one + "unready M@2; push M@2; push M@3; is c M@3?",

		"a refused build is tried with the next config": "start w M@1; config c m=M,refuse:2; push M@2; is c M@1,refuse:2; config c m=M; is c M@2?",
		"one refusal does not hold up another build":    "start w M@1 N@1; config c m=M,refuse:2 n=N; start x M@2 N@2; is c M@1,refuse:2 N@2?",
		"a refused config changes nothing":              one + "config c m=M,refuse:1; fails told to refuse; is c M@1",
		"a config can need a new build":                 one + "unready M@2; push M@2; config c m=M,refuse:1; is c M@1; ready M@2; is c M@2,refuse:1?",

		"a crash bans the build":                   one + "write w a M@2; crash c m; is c M@1; start w M@2; push M@2; is c M@1; push M@3; is c M@3?",
		"a crash lets no stale file in":            one + "push M@3; start x M@2; crash c m; is c M@1; start y M@2+new; is c M@2+new?",
		"but it does a fix that was on its way":    one + "push M@3; unready M@2; push M@2; crash c m; ready M@2; is c M@2?",
		"the ban is the connector's":               one + "config d m=M; push M@2; crash c m; is d M@2?",
		"a trial goes by stage":                    "start w A@1 B@1; config c a=A b=B; push A@2; push B@2; crash c b; is c A@2? B@1",
		"stages that share the build go back":      "start w M@1; config c m=M n=M; push M@2; crash c m; is c M@1 M@1",
		"a crash goes back one build":              one + "push M@2; push M@3; crash c m; is c M@2?; crash c m; is c M@1",
		"or to the last good one":                  one + "push M@2; push M@3; push M@4; crash c m 1; is c M@1",
		"a build that has passed stays":            two + "crash c m; is c M@2",
		"going back to a good build is no trial":   one + "push M@2; push M@1; is c M@1",
		"a new pin is on trial":                    "start w M@1 M@2; config c m=M@1; config c m=M@2; is c M@2?; crash c m; is c M@1; config c m=M@2,a:b; is c M@1,a:b?",
		"a pin cannot name a banned build":         one + "push M@2; crash c m; config c m=M@2; fails plugin allow",
		"a pin does not fall back to bundled":      "start w Bundled@1; config c m=Bundled@1; config c m=Bundled@9; fails no plugin provides",
		"nor does the removal of a pin":            "start w M@1 M@2; config c m=M@2; write w b; config c m=M; is c M@2",
		"a hold ends with another build":           one + "push M@2; crash c m -1; is c M@2!; push M@3; is c M@3?",
		"or by hand":                               one + "push M@2; crash c m -1; rollback c; is c M@1; push M@3; crash c m -1; allow c; is c M@3",
		"new settings are on trial":                one + "config c m=M,a:b; is c M@1,a:b?; crash c m; is c M@1; config c m=M,a:b n=M; is c M@1 M@1?",
		"a new build gets the rejected settings":   one + "config c m=M,a:b; crash c m; push M@2; is c M@2,a:b?",
		"so does allow":                            one + "config c m=M,a:b; crash c m; allow c; is c M@1,a:b?",
		"a bad build does not take settings along": one + "config c m=M,a:b; push M@2; crash c m; is c M@1,a:b?",
		"nor bad settings a build":                 one + "push M@2; config c m=M,a:b; crash c m; is c M@2?",
		"a new stage holds":                        one + "config c m=M n=Bundled; crash c n; is c M@1 bundled!; config c m=M; is c M@1",
		"so does a new type":                       one + "config c m=Bundled; crash c m; is c bundled!",
		"a stored state has no settings":           one + "config c m=M,a:b; push M@2; store c; is c M@2,a:b?; crash c m; is c M@1,a:b",

		"a rollback holds":                    "start w M@1; config c m=M; write w a M@2; pass c m; rollback c; is c M@1; start w M@2; start x M@2; is c M@1",
		"against any build that is deployed":  "start w M@1; config c m=M; push M@3; start x M@2; rollback c; is c M@1",
		"it goes further back each time":      two + "push M@3; rollback c; is c M@2; rollback c; is c M@1; rollback c; fails no earlier build",
		"it undoes the latest swap":           "start w A@1 B@1; config c a=A b=B; push B@2; push A@2; rollback c; is c A@1 B@2?; rollback c; is c A@1 B@1",
		"or that of one stage":                "start w A@1 B@1; config c a=A b=B; push B@2; push A@2; rollback c b; is c A@2? B@1; rollback c x; fails no stage",
		"allow takes the build again":         two + "rollback c; allow c M@3; fails bans no build; allow c M@2; is c M@2?; allow c; fails does not hold",
		"a canary changes no other connector": one + "config d m=M; push M@2 c; config e m=M; is c M@2?; is d M@1; is e M@1; push M@2; is d M@2?; is e M@2?",
		"a canary ends with its connector":    one + "push M@2 c; delete c; config c m=M; is c M@1",
		"a removed build keeps serving":       two + "remove M@2; is c M@2; config d m=M; is d M@1; remove M@1; fails delete its file",
	} {
		t.Run(name, func(t *testing.T) { newWorld(t).run(script) })
	}
}

func TestALateVerdictChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.run("start w M@1; config c m=M; push M@2")
	tried := w.slot("c", "m")
	w.run("push M@3")
	c := w.state.Connectors["c"]
	crashed := c.Crash(w.state.Catalog, Crash{Stage: tried.Stage, Tried: tried.Serving, Survivor: &tried.Fallbacks[0]}, w.tick())
	if !crashed.Is(c) || !c.Pass(tried.Stage, tried.Serving, w.tick()).Is(c) {
		t.Error("the verdict on version 2 has ended the trial of version 3")
	}
}

func TestWorkersThatReadOneConfigDifferentlyDoNotFight(t *testing.T) {
	w := newWorld(t)
	w.run("start w M@1 M@2; config c m=M@1")
	first := w.configs["c"]
	w.configure("c", "m=M@2")
	second := w.configs["c"]
	second.Revision = first.Revision
	c, _ := w.state.Connectors["c"].Next(w.state.Catalog, second, w.tick(), w.check)
	for _, config := range []Config{first, second} {
		next, err := c.Next(w.state.Catalog, config, w.tick(), w.check)
		if s, _ := next.Slot(config.Stages[0].Stage); err != nil || !next.Is(c) || s.Serving.Build.Version != s.Stage.Pin {
			t.Errorf("with the pin %s, %v serves, and the error is %v", s.Stage.Pin, s.Serving.Build, err)
		}
	}
}

func TestHistory(t *testing.T) {
	w := newWorld(t)
	w.run("start w M@1; config c m=M,refuse:4; push M@2; crash c m; push M@3; push M@4; config c m=M,refuse:4,a:b; rollback c; config c")
	var got []string
	for _, term := range w.state.Connectors["c"].History() {
		got = append(got, fmt.Sprintf("%s %s %.20s", term.Build.Version, term.End, term.Reason))
		if term.Until.IsZero() || term.From.IsZero() != (term.End == Refused) {
			t.Errorf("the times of %+v are wrong", term)
		}
	}
	want := "1 swapped replaced by M 2 (sha; 2 rolled_back it crashed; 1 swapped replaced by M 3 (sha; 3 swapped its settings changed; 4 refused told to refuse; " +
		"3 rolled_back an operator asked fo; 4 refused told to refuse; 1 removed "
	if strings.Join(got, "; ") != want {
		t.Errorf("got %s", strings.Join(got, "; "))
	}
}

func TestProgress(t *testing.T) {
	w := newWorld(t)
	w.run("start w M@1 N@1; config takes m=M; config pins m=M@1; config refuses m=M,refuse:2; config crashes m=M; config holds m=M; config other n=N; " +
		"push M@2; crash crashes m; crash holds m -1")
	d := w.state.Catalog[DeploymentID(module("M@2").Build, nil)]
	w.run("unready M@3; push M@3 takes")
	for name, want := range map[string]Outcome{
		"takes": OutcomeSwapped, "pins": OutcomeSkipped, "refuses": OutcomeRefused, "crashes": OutcomeRolledBack, "holds": OutcomeHeld, "other": "",
	} {
		if got, reason := w.state.Connectors[name].Progress(w.state.Catalog, name, d); got != want {
			t.Errorf("%s: got %q (%s), want %q", name, got, reason, want)
		}
	}
}

func TestUploads(t *testing.T) {
	w := newWorld(t)
	w.run("push M@1")
	used, unused := module("M@1").Build.Hash, module("M@2").Build.Hash
	recent, old := w.now, w.now.Add(-uploadGrace-time.Second)
	cases := map[string]struct {
		upload Upload
		want   UploadPhase
	}{
		"a module in use":             {Upload{Hash: used, Started: old, Phase: Written}, Used},
		"a second copy of it":         {Upload{Hash: used, Started: recent, Phase: Written}, Removing},
		"one that is being written":   {Upload{Hash: used, Started: recent, Phase: Writing}, Writing},
		"one whose worker has died":   {Upload{Hash: used, Started: old, Phase: Writing}, Removing},
		"one that is to be deployed":  {Upload{Hash: unused, Started: recent, Phase: Written}, Written},
		"one that never was":          {Upload{Hash: "never", Started: old, Phase: Written}, Removing},
		"one that is no longer used":  {Upload{Hash: "gone", Started: recent, Phase: Used}, Removing},
		"one in use that was damaged": {Upload{Hash: used, Started: old.Add(-time.Hour), Phase: Removing}, Removing},
	}
	for name, c := range cases {
		c.upload.Size = 100
		w.state.Uploads[name] = c.upload
	}
	w.state.Tidy(func(string) bool { return true }, nil, w.now)
	for name, c := range cases {
		if got := w.state.Uploads[name].Phase; got != c.want {
			t.Errorf("%s is %s, want %s", name, got, c.want)
		}
	}
	if w.state.HasRoom(700, 1000) != nil || w.state.HasRoom(701, 1000) == nil {
		t.Error("the three uploads that stay do not leave room for exactly 700 bytes")
	}
}

func TestAdopt(t *testing.T) {
	for _, c := range []struct{ name, cluster, serving, banned, want string }{
		{"the cluster has no state yet", "start w M@1", "M@2", "M@3", "M@2"},
		{"the cluster runs a lower build", "start w M@1; config c m=M", "M@2", "M@3", "M@2?"},
		{"the cluster runs a higher build", "start w M@4; config c m=M", "M@2", "M@3", "M@4"},
		{"the cluster runs a build that was rolled back", "start w M@3; config c m=M", "M@2", "M@3", "M@2"},
	} {
		w := newWorld(t)
		w.run(c.cluster)
		serving := w.module(c.serving)
		own := Connector{Slots: []Slot{{Stage: Stage{Role: "transform", Type: "M"}, Serving: Version{Build: serving.Build}}}, Bans: []Ban{{Build: Build{Hash: module(c.banned).Build.Hash}}}}
		w.state.Adopt("c", own, []Module{serving}, w.tick())
		w.run("config c m=M; start x " + c.banned + "; is c " + c.want)
	}
}
