//go:build real

package oracle_test

import (
	"slices"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/oracle"
)

func TestRealDebezium(t *testing.T) {
	for _, d := range debeziums {
		t.Run(d.set, func(t *testing.T) {
			groups := generateChanges(*seed, 480, 10, d.old)
			oracle.AskConnect(t, d.set, groups)
			report := judgeChanges(t, groups)
			checkShares(t, report, 3000)
			checkChanges(t, report, d.old, true)
			for _, rule := range debeziumRules {
				if report.Uses[rule.Name] == 0 && !d.old && *seed == 1 {
					t.Errorf("no case needs the rule %s", rule.Name)
				}
			}
		})
	}
}

// The files that TestRecordedDebezium reads must hold what Debezium really says.
func TestRealDebeziumRecording(t *testing.T) {
	for _, d := range debeziums {
		if *record {
			groups := generateChanges(0, map[bool]int{false: 30, true: 16}[d.old], 5, d.old)
			oracle.AskConnect(t, d.set, groups)
			oracle.Save(t, debeziumRecording(d.set), groups)
		}
		recorded := oracle.Load(t, debeziumRecording(d.set))
		live := slices.Clone(recorded)
		oracle.AskConnect(t, d.set, live)
		for i := range live {
			for j, was := range recorded[i].Answers {
				c := &oracle.Case{Group: &live[i], Connect: live[i].Answers[j], Ferrule: was}
				differ := c.Differences()
				if differ != 0 && (differ&^results != 0 || !sameOnceBoth(c, differ, roundScientific)) { // Java 17 prints some floats its own way.
					t.Errorf("%s, line %d, record %d: recorded %s, but Debezium gives %s", d.set, i+1, j+1, outcome(was), outcome(c.Connect))
				}
			}
		}
	}
}
