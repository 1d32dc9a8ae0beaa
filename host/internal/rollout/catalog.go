package rollout

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// maxDeployments is the size of a catalog that refuses a push.
	maxDeployments = 256
	// maxSpares is how many deployments of one plugin are kept besides those that are in a worker's folders.
	maxSpares = 5
)

// A Catalog holds the deployments by id.
type Catalog map[string]Deployment

// A Deployment is the latest arrival of a build.
type Deployment struct {
	Module
	// At is later than that of every deployment before it, even if the workers' clocks differ.
	At    time.Time `json:"at"`
	Cause Cause     `json:"cause"`
	// Only lists the connectors of a canary. It is empty if any connector may take the build.
	Only []string `json:"only,omitempty"`
	// OutrankedBy lists the hashes of the higher versions that were in the same folders. It does not displace those.
	OutrankedBy []string `json:"outrankedBy,omitempty"`
	// Holders are the workers that have the build in their folders, by name. WasPushed says that it stays without any.
	Holders   map[string]Holder `json:"holders,omitempty"`
	WasPushed bool              `json:"wasPushed,omitempty"`
}

// A Cause says how a build arrived, and so which builds it displaces.
type Cause string

// The causes.
const (
	// Found is a file that a worker had when it started. It may be a stale copy, so it displaces only a lower version.
	Found Cause = "found"
	// FoundAlone is a file that a standalone worker did not have when it last ran. It displaces the same version too.
	FoundAlone Cause = "found_alone"
	// Changed is a file that was written while its worker ran. It displaces any version, as Pushed does.
	Changed Cause = "changed"
	Pushed  Cause = "pushed"
)

// DeploymentID returns a key of a catalog. A canary has another than the same build has for all connectors.
func DeploymentID(build Build, only []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", build.Hash, build.Stem, sortedSet(only)))
	return fmt.Sprintf("%x", sum[:8])
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// ID returns the deployment's key in a catalog.
func (d Deployment) ID() string { return DeploymentID(d.Build, d.Only) }

// IsFor reports whether a connector may take the build.
func (d Deployment) IsFor(connector string) bool {
	return len(d.Only) == 0 || slices.Contains(d.Only, connector)
}

func (d Deployment) fits(connector string, s Stage) bool { return d.IsFor(connector) && d.Fits(s) }

// displaces reports whether the build takes the place of current, which is zero for a stage that has none yet.
func (d Deployment) displaces(current Build) bool {
	switch {
	case current == Build{} || current == Bundled || current.Hash == d.Build.Hash:
		return true
	case slices.Contains(d.OutrankedBy, current.Hash):
		return false
	case d.Cause == Changed || d.Cause == Pushed:
		return true
	case current.Name == "":
		return false // Its version may be higher.
	}
	order := compareVersions(d.Build, current)
	return order > 0 || order == 0 && d.Cause == FoundAlone
}

// Sorted returns the deployments, oldest first.
func (c Catalog) Sorted() []Deployment {
	return slices.SortedFunc(maps.Values(c), func(a, b Deployment) int { return a.At.Compare(b.At) })
}

// Has reports whether a build is in a worker's folders, or was pushed and has not been removed.
func (c Catalog) Has(build Build) bool {
	return slices.ContainsFunc(c.Sorted(), func(d Deployment) bool { return d.Build == build })
}

// Fits reports whether any deployment could serve a connector's stage.
func (c Catalog) Fits(connector string, s Stage) bool {
	return slices.ContainsFunc(c.Sorted(), func(d Deployment) bool { return d.fits(connector, s) })
}

// choose replays the deployments that it may take on a stage that runs current. It returns the last that displaces a build.
func (c Catalog) choose(connector string, s Stage, current Build, mayTake func(Deployment) bool) (chosen Deployment, found bool) {
	for _, d := range c.Sorted() {
		if d.fits(connector, s) && mayTake(d) && d.displaces(current) {
			chosen, found = d, true
			current = d.Build
		}
	}
	return chosen, found
}

// after returns now, or a later time if that is needed to follow every deployment.
func (c Catalog) after(now time.Time) time.Time {
	now = now.UTC()
	for _, d := range c {
		if !d.At.Before(now) {
			now = d.At.Add(time.Microsecond)
		}
	}
	return now
}

// Push deploys a module to the connectors in only, or to all if it is empty.
func (c Catalog) Push(m Module, only []string, now time.Time) error {
	d := Deployment{Module: m, At: c.after(now), Cause: Pushed, Only: sortedSet(only), WasPushed: true}
	earlier, known := c[d.ID()]
	if !known && len(c) >= maxDeployments {
		return fmt.Errorf("the cluster has %d deployed builds, which is the limit; remove some with `ferrule plugin remove`", len(c))
	}
	if len(only) == 0 {
		maps.DeleteFunc(c, func(_ string, canary Deployment) bool { return canary.Build == m.Build })
	}
	d.Holders = earlier.Holders
	c[d.ID()] = d
	return nil
}

// Remove withdraws the deployments of the build that a user's text means. The stages that run it go on doing so.
func (c Catalog) Remove(text string, members []string) (removed []Build, _ error) {
	for id, d := range c {
		if !d.Build.IsCalled(text) {
			continue
		}
		if workers := d.liveHolders(members); len(workers) > 0 {
			return nil, fmt.Errorf("%v is in the plugin folders of %s; delete its file there", d.Build, strings.Join(workers, ", "))
		}
		delete(c, id)
		if !slices.Contains(removed, d.Build) {
			removed = append(removed, d.Build)
		}
	}
	return removed, nil
}

// prune removes each plugin's oldest spare deployments, and bounds the lists of holders.
func (c Catalog) prune(members []string) {
	spares := map[string]int{}
	for _, d := range slices.Backward(c.Sorted()) {
		if len(d.Holders) > len(members)+maxAbsentHolders {
			d.Holders = d.holdersAmong(members)
			c[d.ID()] = d
		}
		if len(d.liveHolders(members)) > 0 {
			continue
		}
		// Canaries are counted apart, or a row of them would push out the build that new connectors take.
		group := cmp.Or(strings.Join(d.Only, "\n"), "all") + "\n" + d.Build.Name
		// So are the files of workers that are away. If one were forgotten, it could undo a later push when its worker returns.
		if len(d.Holders) > 0 {
			group += "\naway"
		}
		spares[group]++
		if spares[group] > maxSpares {
			delete(c, d.ID())
		}
	}
}
