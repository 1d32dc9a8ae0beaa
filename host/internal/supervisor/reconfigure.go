package supervisor

import (
	"context"
	"maps"

	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/rollout"
)

// A rotation is the trial of a stage's new values from config providers. Each worker asks its own providers,
// and their values are never stored. So the trial is this worker's alone, and ends with its run.
type rotation struct {
	earlier map[string]string // the stage's settings before the change
	failure error             // the crash for which it has gone back to them
}

func (s *supervisor) failRotation(stage *pipeline.Stage, crash error) {
	rotation := s.run.rotations[stage.String()]
	if rotation == nil || rotation.failure != nil {
		return
	}
	rotation.failure = crash
	result := rollout.RolledBack
	if s.connector.Hold {
		result = rollout.Held
	}
	s.noteLocal(result, stage, crash.Error())
}

// failedRotation returns the crash of any rotation that has failed, or "".
func (r *run) failedRotation() string {
	for _, rotation := range r.rotations {
		if rotation.failure != nil {
			return rotation.failure.Error()
		}
	}
	return ""
}

// swapStages makes a run go on with a new config, if only its transforms and predicates differ. It reports whether it did.
// The tasks take no more records until they have the new stages, which may mask what the old ones did not.
func (s *supervisor) swapStages(raw map[string]string) bool {
	next := s.set.Config.ParseConnector(raw)
	if next.Err() != nil || !s.connector.CanSwapTo(next) {
		return false
	}
	s.run.gate.close()
	s.use(s.connector.WithStagesOf(next))
	clear(s.run.rotations)
	return true
}

// reconfigure acts on values from config providers that have changed and are valid.
// It swaps in those of the transforms and predicates. For any other it stops the tasks, which the caller starts again.
func (s *supervisor) reconfigure(ctx context.Context) {
	now := s.set.Config.Resolve(s.order.Config).Config
	if maps.Equal(now, s.lastSeen) {
		return
	}
	s.lastSeen = now
	if maps.Equal(now, s.connector.Resolved.Config) {
		return
	}
	next, problems := s.set.Load(ctx, s.order.Config)
	if next.Name != s.connector.Name || next.Class != s.connector.Class {
		problems.Errorf("name", "a running connector's name and class cannot change")
	}
	switch err := problems.Err(); {
	case ctx.Err() != nil:
		s.lastSeen = nil
		return
	case err != nil:
		s.log.Error("values from config providers have changed, and are refused; the connector runs on with the old ones", "reason", err)
		return
	case s.run != nil && s.connector.CanSwapTo(next):
		s.rotate(next)
	default:
		s.log.Info("values from config providers have changed; restarting")
		s.stop(s.slots)
	}
	for _, t := range s.slots {
		t.clearFailure(true)
	}
}

// rotate puts the stages whose values have changed on trial.
func (s *supervisor) rotate(next *config.Connector) {
	r := s.run
	r.gate.close()
	for _, stage := range s.connector.Spec.Stages() {
		for _, rotated := range next.Spec.Stages() {
			isRotated := rotated.String() == stage.String() && rotated.Prefix != "" && !maps.Equal(rotated.Raw, stage.Raw)
			if !isRotated {
				continue
			}
			earlier := stage.Raw
			if last := r.rotations[stage.String()]; last != nil && last.failure != nil {
				earlier = last.earlier
			}
			delete(r.rotations, stage.String())
			if s.connector.TrialRecords > 0 && rotated.Type == stage.Type && !maps.Equal(earlier, rotated.Raw) {
				r.rotations[stage.String()] = &rotation{earlier: earlier}
			}
			s.noteLocal(rollout.Swapped, stage, "its values from config providers changed")
		}
	}
	s.use(s.connector.WithStagesOf(next))
}
