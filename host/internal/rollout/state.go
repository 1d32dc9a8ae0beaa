// Package rollout decides which build serves each stage of each connector. It is a state machine, and does no I/O.
//
// A [Deployment] says that a build has arrived, as a file or by a push. A [Connector] has a [Slot] for each stage,
// which names the build that serves. Each slot moves through these states:
//
//	            Next: a new build or new settings                Pass
//	good  ------------------------------------------->  on trial ------> good
//	                                                     |    |
//	   RollBack, or Crash with a version to go back to   |    |  Crash with none, or with hold
//	the version before, and the build is banned  <-------+    +-------->  held, until Next, RollBack or Allow
//
// Workers share one [State], and change it in transactions. Its JSON is stored, so every later release must read it.
// The values in a State are never modified: each method that changes one works on a copy.
package rollout

import (
	"maps"
	"slices"
	"time"
)

// A State is all that a cluster knows of its plugins.
type State struct {
	Catalog    Catalog
	Connectors map[string]Connector // by name
	Uploads    map[string]Upload    // by id
}

// Clone returns a state whose maps can be changed without changing s.
func (s State) Clone() State {
	clone := State{Catalog: Catalog{}, Connectors: map[string]Connector{}, Uploads: map[string]Upload{}}
	maps.Copy(clone.Catalog, s.Catalog)
	maps.Copy(clone.Connectors, s.Connectors)
	maps.Copy(clone.Uploads, s.Uploads)
	return clone
}

// Uses returns the hashes of the modules that a stage runs, may take, or may go back to.
func (s State) Uses() map[string]bool {
	used := map[string]bool{}
	for _, d := range s.Catalog {
		used[d.Build.Hash] = true
	}
	for _, c := range s.Connectors {
		for _, build := range c.Builds() {
			used[build.Hash] = true
		}
	}
	return used
}

// Tidy removes what nothing needs any more. members are the names of the cluster's workers, or none if they are not known.
func (s State) Tidy(exists func(connector string) bool, members []string, now time.Time) {
	maps.DeleteFunc(s.Connectors, func(name string, _ Connector) bool { return !exists(name) })
	maps.DeleteFunc(s.Catalog, func(_ string, d Deployment) bool { return len(d.Only) > 0 && !slices.ContainsFunc(d.Only, exists) })
	if len(members) > 0 {
		s.Catalog.prune(members)
	}
	s.tidyUploads(now)
}
