package faults

import (
	"maps"
	"slices"
	"testing"
	"time"
)

func second(n int64) time.Time { return time.Unix(n, 0) }

// someChanges starts with the build 1. Then 2 is pushed, the setting changes, 2 is rolled back, and 2 is allowed again.
func someChanges() []change {
	return []change{
		{stamp: stamp{"1", "a"}, asked: second(0), complete: second(2)},
		{stamp: stamp{"2", "a"}, asked: second(10), complete: second(12)},
		{stamp: stamp{"2", "b"}, asked: second(20), complete: second(22)},
		{stamp: stamp{"1", "b"}, asked: second(30), complete: second(32), isRollback: true},
		{stamp: stamp{"2", "b"}, asked: second(40), complete: second(42)},
	}
}

func TestTheCheckerFindsAStampThatWasNotNamed(t *testing.T) {
	for name, c := range map[string]struct {
		stamp      stamp
		sent, seen int64
		want       []rule
	}{
		"the build that serves":              {stamp{"1", "a"}, 3, 4, nil},
		"the old build during a push":        {stamp{"1", "a"}, 11, 15, nil},
		"the new build during a push":        {stamp{"2", "a"}, 9, 11, nil},
		"a late result with a later build":   {stamp{"2", "b"}, 3, 25, nil},
		"a build during its rollback":        {stamp{"2", "b"}, 31, 35, nil},
		"a build that is allowed again":      {stamp{"2", "b"}, 50, 51, nil},
		"the old build after a push":         {stamp{"1", "a"}, 13, 14, []rule{unnamedStamp}},
		"a build before its push":            {stamp{"2", "a"}, 3, 9, []rule{unnamedStamp}},
		"the old setting after a change":     {stamp{"2", "a"}, 23, 24, []rule{unnamedStamp}},
		"a rollback that undoes a setting":   {stamp{"1", "a"}, 33, 34, []rule{unnamedStamp}},
		"a build after its rollback":         {stamp{"2", "b"}, 33, 34, []rule{rolledBackBuild}},
		"the canary of another connector":    {stamp{"3", "a"}, 3, 50, []rule{foreignBuild}},
		"a record that no plugin has passed": {stamp{}, 3, 4, []rule{foreignBuild}},
	} {
		broken := checkStamps(someChanges(), []result{{stamp: c.stamp, sent: second(c.sent), seen: second(c.seen)}}).broken
		if !slices.Equal(slices.Sorted(maps.Keys(broken)), c.want) {
			t.Errorf("%s: got %v, want %v", name, broken, c.want)
		}
	}
}

func TestTheCheckerFindsAWrongHistory(t *testing.T) {
	right := []term{
		{build: "1", from: second(1)},
		{build: "2", from: second(11)},
		{build: "2", from: second(21), rolledBack: true},
		{build: "1", from: second(31)},
		{build: "2", from: second(41)},
	}
	if broken := checkTerms(someChanges(), right).broken; len(broken) > 0 {
		t.Errorf("the right history is refused: %v", broken)
	}
	replace := func(i int, wrong term) []term { return slices.Replace(slices.Clone(right), i, i+1, wrong) }
	for name, terms := range map[string][]term{
		"a missing term":                right[:4],
		"a term that nobody asked for":  append(slices.Clone(right), term{build: "1", from: second(45)}),
		"another build":                 replace(1, term{build: "3", from: second(11)}),
		"a term before its command":     replace(1, term{build: "2", from: second(9)}),
		"a term after its completion":   replace(1, term{build: "2", from: second(13)}),
		"a rollback that is not shown":  replace(2, term{build: "2", from: second(21)}),
		"a rollback that did not occur": replace(0, term{build: "1", from: second(1), rolledBack: true}),
	} {
		if len(checkTerms(someChanges(), terms).broken[wrongHistory]) == 0 {
			t.Errorf("%s is not found", name)
		}
	}
}
