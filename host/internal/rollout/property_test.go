package rollout

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// An act is one random thing that happens to a cluster. It says which changes of a build it may cause.
type act struct {
	what string
	// deployed may serve on the connectors in only, or on all. With higherOnly, it may displace only a lower version.
	deployed   []string
	only       []string
	higherOnly bool
	// free is the connector that may move to any build which it does not ban, and back the one that may return to an earlier build.
	free, back string
}

// pick returns a random key of a map, or "" if it has none.
func pick[V any](random *rand.Rand, m map[string]V) string {
	keys := slices.Sorted(maps.Keys(m))
	if len(keys) == 0 {
		return ""
	}
	return keys[random.IntN(len(keys))]
}

func (w *world) act(random *rand.Rand) act {
	one := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	build := fmt.Sprintf("%s@%d%s", one("M", "Bundled"), 1+random.IntN(6), one("", "", "+other"))
	worker, connector := w.members[random.IntN(len(w.members))], one("c", "d", "e")
	slots := w.state.Connectors[connector].Slots
	alias := ""
	if len(slots) > 0 {
		alias = slots[random.IntN(len(slots))].Stage.Alias
	}
	switch n := random.IntN(14); {
	case n == 0:
		_ = w.state.Catalog.Push(w.module(build), nil, w.tick())
		return act{what: "push " + build, deployed: []string{build}}
	case n == 1:
		_ = w.state.Catalog.Push(w.module(build), []string{connector}, w.tick())
		return act{what: "canary " + build + " on " + connector, deployed: []string{build}, only: []string{connector}}
	case n == 2:
		// A file of its own for each version keeps two files of one version out, which would defer the deployment.
		path := module(build).Build.Name + module(build).Build.Version
		w.write(worker, path, build)
		return act{what: "write " + build + " on " + worker, deployed: []string{build}}
	case n == 3:
		path := pick(random, w.folders[worker])
		w.write(worker, path, "")
		return act{what: "delete " + path + " on " + worker}
	case n == 4:
		// The worker that takes the tasks over has a stale file, and may be new to the cluster.
		next := one("w", "x", "y", "z")
		w.stop(worker)
		w.folders[next] = map[string]string{module(build).Build.Name + module(build).Build.Version: build}
		w.restart(next)
		return act{what: "move to " + next + " with " + build, deployed: []string{build}, higherOnly: true}
	case n == 5:
		// Its files are known, unless they were withdrawn while it was away.
		w.restart(worker)
		return act{what: "restart " + worker, deployed: slices.Collect(maps.Values(w.folders[worker])), higherOnly: true}
	case n == 6:
		pin := one("", "", "@"+module(build).Build.Version)
		w.configure(connector, "m=M"+pin+",a:"+one("1", "2"), "b=Bundled,refuse:"+one("3", "9"))
		return act{what: "configure " + connector + pin, free: connector}
	case n == 7 && random.IntN(4) == 0:
		delete(w.configs, connector)
		return act{what: "delete " + connector}
	case n == 8:
		_ = w.rollBack(connector, "")
		return act{what: "roll back " + connector, back: connector}
	case n == 9 && random.IntN(3) == 0:
		_ = w.allow(connector, "")
		return act{what: "allow " + connector, free: connector}
	case n == 10:
		_, _ = w.state.Catalog.Remove(build, w.members)
		return act{what: "remove " + build}
	case n == 11 && alias != "":
		w.pass(connector, alias)
		return act{what: "pass " + connector + " " + alias}
	case alias != "":
		w.crash(connector, alias, random.IntN(4)-1)
		return act{what: "crash " + connector + " " + alias, back: connector}
	}
	return act{what: "nothing"}
}

// explains returns what is wrong with a slot's change of build, or "".
func (w *world) explains(a act, connector string, before, after Slot) string {
	c, was, is := w.state.Connectors[connector], before.Serving.Build, after.Serving.Build
	isEarlier := slices.ContainsFunc(before.Earlier, func(p Past) bool { return p.Build == is }) ||
		slices.ContainsFunc(before.Fallbacks, func(v Version) bool { return v.Build == is })
	isDeployed := slices.Contains(a.deployed, w.names[is.Hash]) && (len(a.only) == 0 || slices.Contains(a.only, connector))
	switch {
	case was == is:
		return ""
	case c.isBanned(is):
		return "it has taken a banned build"
	case a.back == connector && isEarlier:
		if !c.isBanned(was) && was != Bundled {
			return "it has gone back with no ban"
		}
		return ""
	case is == Bundled:
		return "it has fallen back to the bundled build"
	case after.Stage.Pin != "" && after.Stage.Pin != is.Version:
		return "it has ignored its pin"
	case a.free == connector:
		return ""
	case !isDeployed:
		return "nothing has deployed that build to it"
	case a.higherOnly && was != Bundled && compareVersions(is, was) <= 0:
		return "a stale file has displaced its build"
	default:
		return ""
	}
}

func TestNoBuildServesWithoutACause(t *testing.T) {
	swaps, rollbacks := 0, 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t)
		w.run("start w; write w M1 M@1; start x; config c m=M b=Bundled; config d m=M b=Bundled")
		var story []string
		fail := func(format string, args ...any) {
			t.Fatalf("seed %d: %s, after %q", seed, fmt.Sprintf(format, args...), story)
		}
		for range 80 {
			before := w.state.Clone()
			stored, _ := json.Marshal(before)
			a := w.act(random)
			story = append(story, a.what)
			_ = w.settle() // A config may pin a version that nothing provides.
			if again, _ := json.Marshal(before); string(again) != string(stored) {
				fail("a stored value was changed in place")
			}
			for name, c := range w.state.Connectors {
				old := before.Connectors[name]
				for i, s := range c.Slots {
					if len(old.Slots) == 0 {
						continue
					}
					// A config that had to wait for its build takes effect with whatever act ends the wait.
					cause := a
					if old.Revision != c.Revision {
						cause.free, cause.back = name, ""
					}
					if problem := w.explains(cause, name, old.Slots[i], s); problem != "" {
						fail("%s went from %v to %v: %s", name, old.Slots[i].Serving.Build, s.Serving.Build, problem)
					}
					if !s.Serving.Equal(old.Slots[i].Serving) {
						swaps++
						if c.Epoch <= old.Epoch {
							fail("%s has changed in one epoch", name)
						}
					}
					if !w.state.Uses()[s.Serving.Build.Hash] && s.Serving.Build != Bundled {
						fail("the module of %s would be removed", name)
					}
					if len(s.Fallbacks) > 2 || len(s.Earlier) > maxEarlier || len(c.Events) > maxEvents+len(c.Slots) {
						fail("the state of %s grows", name)
					}
					isOpen := func(term Term) bool { return term.Stage.Alias == s.Stage.Alias && term.End == "" }
					history := c.History()
					if j := slices.IndexFunc(history, isOpen); j < 0 || history[j].Build != s.Serving.Build || slices.ContainsFunc(history[j+1:], isOpen) {
						fail("the history of %s does not end with %v", name, s.Serving.Build)
					}
				}
				rollbacks += max(0, len(c.Bans)-len(old.Bans))
			}
		}
	}
	if swaps < 400 || rollbacks < 100 {
		t.Errorf("the test has made only %d swaps and %d rollbacks", swaps, rollbacks)
	}
}
