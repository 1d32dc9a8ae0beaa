package rollout

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// A NotReadyError says that a build cannot be run or judged yet. It is no refusal.
type NotReadyError struct {
	Reason string
	// IsBrief says that the wait ends by itself, as it does while a module is compiled.
	IsBrief bool
}

func (e *NotReadyError) Error() string { return e.Reason }

// IsNotReady reports whether err is a [NotReadyError].
func IsNotReady(err error) bool {
	_, ok := errors.AsType[*NotReadyError](err)
	return ok
}

// A Check tries the versions that a proposed state names. It returns nil, a [NotReadyError], or why they are refused.
type Check func(proposed Connector) error

// Next returns the state that follows from a config and the catalog. Call it again until the state no longer changes.
//
// An error can come with a changed state. A [NotReadyError] then says that a build is still to be judged.
// With any other error the config cannot run, and the state is unchanged.
func (c Connector) Next(catalog Catalog, config Config, now time.Time, check Check) (Connector, error) {
	base, err := c.Configure(catalog, config, now)
	if err != nil {
		return c, err
	}
	candidates := base.candidates(catalog, config)
	// New settings may need several new builds at once. Otherwise each build is judged by itself.
	if len(candidates) > 1 {
		all := base.take(candidates, now)
		if check(all) == nil {
			return all, nil
		}
	}
	next := base
	var notReady error
	for _, candidate := range candidates {
		proposed := next.take([]arrival{candidate}, now)
		if proposed.Epoch == c.Epoch {
			return proposed, nil // The build serves already, and was only deployed again.
		}
		err := check(proposed)
		switch {
		case err == nil:
			return proposed, nil
		case IsNotReady(err):
			notReady = err
		default:
			next = next.refuse(candidate, err.Error(), now)
		}
	}
	if !base.Is(c) {
		if err := check(base); err != nil {
			return c, cmp.Or(notReady, err)
		}
	}
	return next, notReady
}

// An arrival is a deployment, and the stages that are to take it.
type arrival struct {
	deployment Deployment
	stages     []Stage
}

func (c Connector) candidates(catalog Catalog, config Config) (arrivals []arrival) {
	for _, request := range config.Stages {
		s, _ := c.Slot(request.Stage)
		d, found := c.candidate(catalog, config.Connector, s)
		if !found {
			continue
		}
		i := slices.IndexFunc(arrivals, func(a arrival) bool { return a.deployment.At.Equal(d.At) })
		if i < 0 {
			i = len(arrivals)
			arrivals = append(arrivals, arrival{deployment: d})
		}
		arrivals[i].stages = append(arrivals[i].stages, s.Stage)
	}
	return arrivals
}

// candidate returns the deployment that a slot is to take next.
func (c Connector) candidate(catalog Catalog, connector string, s Slot) (Deployment, bool) {
	d, found := catalog.choose(connector, s.Stage, s.Serving.Build, func(d Deployment) bool {
		_, isRefused := c.refusal(d)
		return s.mayTake(d) && !isRefused && !c.isBanned(d.Build) && d.tie(s.Stage) == nil
	})
	isTaken := d.Build == s.Serving.Build && d.At.Equal(s.Since)
	return d, found && !isTaken
}

func (c Connector) take(arrivals []arrival, now time.Time) Connector {
	e := c.edit(now)
	for _, a := range arrivals {
		for _, stage := range a.stages {
			s := &e.Slots[e.index(stage)]
			s.Since = a.deployment.At
			if a.deployment.Build != s.Serving.Build {
				// The new build may be the cure for settings that have failed their trial, so it gets the config's.
				e.swap(s, Version{Build: a.deployment.Build, Settings: s.wanted()})
			}
		}
	}
	return e.done()
}

func (c Connector) refuse(a arrival, reason string, now time.Time) Connector {
	e := c.edit(now)
	e.Refusals = append(e.Refusals, Refusal{At: a.deployment.At, Build: a.deployment.Build, Reason: shorten(reason)})
	for _, stage := range a.stages {
		e.note(stage, a.deployment.Build, Refused, reason)
	}
	return e.done()
}
