package supervisor

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// A trial is what a supervisor knows of the stages that are on trial in a run's program.
type trial struct {
	shared *pipeline.Trial // nil if there are none
	// undoes has, for each of the shared trial's alternatives, the version that each stage goes back to.
	// A nil version undoes the stage's rotation.
	undoes []map[*pipeline.Stage]*rollout.Version
}

func (r *run) isOnTrial(stage *pipeline.Stage, slot rollout.Slot) bool {
	rotation := r.rotations[stage.String()]
	return slot.OnTrial() || rotation != nil && rotation.failure == nil
}

// newTrial returns the trial for a program that is about to replace the run's.
func (s *supervisor) newTrial(ctx context.Context, p *planner, program *pipeline.Program, slots map[*pipeline.Stage]rollout.Slot) (trial, error) {
	r := s.run
	t := trial{shared: &pipeline.Trial{Counts: map[*pipeline.Stage]*pipeline.Count{}, Notify: s.changed.Send}}
	allChoices, allVersions := pipeline.Alternative{}, map[*pipeline.Stage]*rollout.Version{}
	add := func(stage *pipeline.Stage, choice pipeline.Choice, version *rollout.Version) {
		t.shared.Alternatives = append(t.shared.Alternatives, pipeline.Alternative{stage: choice})
		t.undoes = append(t.undoes, map[*pipeline.Stage]*rollout.Version{stage: version})
		allChoices[stage], allVersions[stage] = choice, version
	}
	for stage, choice := range program.Choices() {
		slot := slots[stage]
		if !r.isOnTrial(stage, slot) {
			continue
		}
		t.shared.Counts[stage] = r.countFor(stage, choice, s.connector.TrialRecords)
		if rotation := r.rotations[stage.String()]; rotation != nil && rotation.failure == nil {
			add(stage, pipeline.Choice{Plugin: choice.Plugin, Settings: rotation.earlier}, nil)
		}
		for _, version := range slot.Alternatives() {
			earlier, err := p.choose(ctx, stage, slot, version)
			if notReady, ok := errors.AsType[*rollout.NotReadyError](err); ok && notReady.IsBrief {
				return trial{}, err
			}
			// A version that cannot be had is nothing to go back to. If no other is left, a crash makes the connector hold.
			if err == nil {
				add(stage, earlier, &version)
			}
		}
	}
	if len(t.shared.Counts) == 0 {
		return trial{}, nil
	}
	// Two changes may each be enough for a crash.
	if len(allChoices) > 1 {
		t.shared.Alternatives = append(t.shared.Alternatives, allChoices)
		t.undoes = append(t.undoes, allVersions)
	}
	return t, nil
}

// countFor lets a stage keep its count when only other stages change.
func (r *run) countFor(stage *pipeline.Stage, choice pipeline.Choice, records int64) *pipeline.Count {
	for earlier, count := range r.trial.counts() {
		was, _ := r.program.Choice(earlier)
		if earlier.String() == stage.String() && was.Plugin.Module.Hash == choice.Plugin.Module.Hash && maps.Equal(was.Settings, choice.Settings) {
			return count
		}
	}
	return pipeline.NewCount(records)
}

func (t trial) counts() map[*pipeline.Stage]*pipeline.Count {
	if t.shared == nil {
		return nil
	}
	return t.shared.Counts
}

// endTrials ends the counts of the stages that are no longer on trial, which another worker may have decided.
func (r *run) endTrials() {
	isOver := true
	for stage, count := range r.trial.counts() {
		if r.isOnTrial(stage, r.slots[stage]) {
			isOver = false
		} else {
			count.End()
		}
	}
	if isOver && r.trial.shared != nil && r.trial.shared.Close() {
		r.trial = trial{} // This frees the earlier modules.
	}
}

// recordPasses tells the cluster of each stage that enough records have reached.
func (s *supervisor) recordPasses(ctx context.Context) error {
	r := s.run
	var passed []rollout.Slot
	for stage, count := range r.trial.counts() {
		if !count.IsOver() || r.gate.isClosing() {
			continue
		}
		if rotation := r.rotations[stage.String()]; rotation != nil && rotation.failure == nil {
			delete(r.rotations, stage.String())
			s.noteLocal(rollout.Passed, stage, "")
		}
		if r.slots[stage].OnTrial() {
			passed = append(passed, r.slots[stage])
		}
	}
	if len(passed) == 0 {
		return nil
	}
	return s.change(ctx, func(c rollout.Connector, _ rollout.Catalog) rollout.Connector {
		for _, slot := range passed {
			c = c.Pass(slot.Stage, slot.Serving, time.Now())
		}
		return c
	})
}

// recordVerdict tells the cluster of the crash that has ended a trial. The tasks wait until they get another program.
func (s *supervisor) recordVerdict(ctx context.Context) error {
	r := s.run
	verdict := r.trial.shared.Verdict()
	if verdict == nil {
		return nil
	}
	r.gate.close()
	reason := s.hidden(verdict.Err)
	undo := map[*pipeline.Stage]*rollout.Version{}
	var crashes []rollout.Crash
	if verdict.Alternative >= 0 {
		undo = r.trial.undoes[verdict.Alternative]
	} else {
		slot := r.slots[verdict.Stage]
		crashes = append(crashes, rollout.Crash{Stage: slot.Stage, Tried: slot.Serving, Reason: reason.Error()})
		if !slot.OnTrial() {
			delete(r.rotations, verdict.Stage.String()) // The earlier values no longer work, so the crash is the record's error.
		}
	}
	for stage, survivor := range undo {
		if survivor == nil {
			s.failRotation(stage, reason)
			continue
		}
		if s.connector.Hold {
			survivor = nil
		}
		slot := r.slots[stage]
		crashes = append(crashes, rollout.Crash{Stage: slot.Stage, Tried: slot.Serving, Survivor: survivor, Reason: reason.Error()})
	}
	if len(crashes) > 0 {
		err := s.change(ctx, func(c rollout.Connector, catalog rollout.Catalog) rollout.Connector {
			for _, crash := range crashes {
				c = c.Crash(catalog, crash, time.Now())
			}
			return c
		})
		if err != nil {
			return err
		}
	}
	r.trial = trial{shared: &pipeline.Trial{Counts: r.trial.counts()}}
	return nil
}

// change applies a transition to the connector's latest state.
func (s *supervisor) change(ctx context.Context, transition func(rollout.Connector, rollout.Catalog) rollout.Connector) error {
	err := s.set.Builds.Update(ctx, func(state rollout.State) error {
		if c, exists := state.Connectors[s.name]; exists {
			state.Connectors[s.name] = transition(c, state.Catalog)
		}
		return nil
	})
	if err != nil {
		return notRecorded(err)
	}
	return nil
}
