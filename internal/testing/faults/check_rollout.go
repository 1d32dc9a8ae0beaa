package faults

import (
	"slices"
	"time"
)

// A stamp is what a plugin writes on each record: its version, and the value of its setting.
type stamp struct {
	build   string
	setting string
}

// A result is one arrival of an input. Some plugin handled it between the two times.
type result struct {
	input int
	stamp stamp
	sent  time.Time
	seen  time.Time
}

// A change is a command that makes a connector run another stamp, as the test that gave it knows it.
type change struct {
	command string
	stamp   stamp
	// isRollback says that it bans the build of the change before.
	isRollback bool
	// asked is just before the command was sent, and complete is when every worker was known to have obeyed it.
	asked    time.Time
	complete time.Time
}

// A term is an entry of the history that the cluster keeps of a connector.
type term struct {
	build      string
	from       time.Time
	rolledBack bool
}

// The rules that a rollout can break. The first three are kinds of result that the cluster did not name at the time.
const (
	foreignBuild    rule = "handled by a build that was never meant for the connector"
	rolledBackBuild rule = "handled by a build after its rollback"
	unnamedStamp    rule = "handled by a build or a setting that was not named at the time"
	wrongHistory    rule = "wrong in the history"
)

// checkStamps holds a connector's results against its changes, which are in order.
// A change is named from when it was asked for until the next one is complete.
func checkStamps(changes []change, results []result) verdict {
	v := verdict{broken: map[rule][]string{}}
	for _, r := range results {
		var named []stamp
		isMeant := false
		isBanned := false
		command := "before the first command"
		for i, c := range changes {
			isOver := i+1 < len(changes) && changes[i+1].complete.Before(r.sent)
			if !c.asked.After(r.seen) && !isOver {
				named = append(named, c.stamp)
				command = c.command
			}
			if c.stamp.build == r.stamp.build {
				isMeant = true
			}
			if c.stamp.build == r.stamp.build && !c.asked.After(r.seen) {
				isBanned = isOver && changes[i+1].isRollback
			}
		}
		if slices.Contains(named, r.stamp) {
			continue
		}
		broken := unnamedStamp
		if !isMeant {
			broken = foreignBuild
		} else if isBanned {
			broken = rolledBackBuild
		}
		v.note(broken, "input %d has %v, want one of %v (%s)", r.input, r.stamp, named, command)
	}
	return v
}

// checkTerms holds the cluster's history of a connector against its changes. Each change must have begun one term.
func checkTerms(changes []change, terms []term) verdict {
	v := verdict{broken: map[rule][]string{}}
	for i := range min(len(changes), len(terms)) {
		c := changes[i]
		t := terms[i]
		isRolledBack := i+1 < len(changes) && changes[i+1].isRollback
		switch {
		case t.build != c.stamp.build:
			v.note(wrongHistory, "term %d is of %s, want %s (%s)", i, t.build, c.stamp.build, c.command)
			return v // The later terms may all be out of step.
		case t.from.Before(c.asked) || t.from.After(c.complete):
			v.note(wrongHistory, "term %d began at %v, want between %v and %v (%s)", i, t.from, c.asked, c.complete, c.command)
		case t.rolledBack != isRolledBack:
			v.note(wrongHistory, "term %d ended in a rollback: %t, want %t (%s)", i, t.rolledBack, isRolledBack, c.command)
		}
	}
	if len(terms) != len(changes) {
		v.note(wrongHistory, "it has %d terms, want %d", len(terms), len(changes))
	}
	return v
}
