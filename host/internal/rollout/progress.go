package rollout

import (
	"fmt"
	"slices"
)

// An Outcome is how far a deployment has got with one connector.
type Outcome string

// The outcomes.
const (
	OutcomePending    Outcome = "pending"
	OutcomeSwapped    Outcome = "swapped"
	OutcomeRefused    Outcome = "refused"
	OutcomeRolledBack Outcome = "rolled_back"
	OutcomeHeld       Outcome = "held"
	// OutcomeSkipped says that the connector uses the type, but another build is meant for it.
	OutcomeSkipped Outcome = "skipped"
)

// worstFirst orders the outcomes of a connector's stages.
var worstFirst = []Outcome{OutcomeRolledBack, OutcomeHeld, OutcomeRefused, OutcomePending, OutcomeSwapped, OutcomeSkipped}

// Progress returns what has become of a deployment, and why. The outcome is empty if the connector uses none of its types.
func (c Connector) Progress(catalog Catalog, connector string, d Deployment) (worst Outcome, reason string) {
	for _, s := range c.Slots {
		if !d.IsFor(connector) || !d.provides(s.Stage) {
			continue
		}
		outcome, why := c.progress(catalog, connector, d, s)
		if worst == "" || slices.Index(worstFirst, outcome) < slices.Index(worstFirst, worst) {
			worst, reason = outcome, why
		}
	}
	if worst == OutcomeSwapped && c.Held() != "" {
		return OutcomeHeld, "another stage has crashed: " + c.Held()
	}
	return worst, reason
}

func (c Connector) progress(catalog Catalog, connector string, d Deployment, s Slot) (Outcome, string) {
	ban, isBanned := c.ban(d.Build)
	refusal, isRefused := c.refusal(d)
	next, hasNext := c.candidate(catalog, connector, s)
	switch serves := s.Serving.Build == d.Build; {
	case serves && s.Held != "":
		return OutcomeHeld, s.Held
	case serves:
		return OutcomeSwapped, ""
	case !d.fits(connector, s.Stage):
		return OutcomeSkipped, fmt.Sprintf("the %v is pinned to version %s", s.Stage, s.Stage.Pin)
	case isBanned:
		return OutcomeRolledBack, ban.Reason
	case isRefused:
		return OutcomeRefused, refusal.Reason
	case hasNext && next.Build == d.Build:
		return OutcomePending, ""
	default:
		return OutcomeSkipped, fmt.Sprintf("the %v has moved on to another build", s.Stage)
	}
}

// Ignored returns why a slot does not take a file that a user may expect it to take. It returns "" if there is none.
func (c Connector) Ignored(catalog Catalog, connector string, s Slot) (reason string) {
	for _, d := range catalog.Sorted() {
		if !d.fits(connector, s.Stage) || !s.mayTake(d) || d.Build == s.Serving.Build {
			continue
		}
		ban, isBanned := c.ban(d.Build)
		switch tie := d.tie(s.Stage); {
		case isBanned:
			reason = fmt.Sprintf("%v was rolled back: %s", d.Build, ban.Reason)
		case tie != nil:
			reason = tie.Error()
		case !d.displaces(s.Serving.Build) && len(d.OutrankedBy) == 0:
			reason = fmt.Sprintf("%v was in a folder when its worker started, and its version is not higher; to deploy it, push it, or take the file out and copy it in again", d.Build)
		}
	}
	return reason
}
