package faults

import (
	"slices"
	"testing"
)

func TestAScheduleKeepsItsWeightsAndFollowsItsSeed(t *testing.T) {
	weights := []int{1, 30, 9}
	draw := func(seed uint64, count int) (kinds []int, rolls []uint64) {
		for _, s := range schedule(seed, count, weights) {
			kinds = append(kinds, s.kind)
			rolls = append(rolls, s.random.Uint64())
		}
		return kinds, rolls
	}
	if kinds, _ := draw(1, 3); !slices.Equal(slices.Sorted(slices.Values(kinds)), []int{0, 1, 2}) {
		t.Errorf("the shortest schedule is %v, want one of each kind", kinds)
	}
	kinds, rolls := draw(1, 40)
	counts := make([]int, len(weights))
	for _, kind := range kinds {
		counts[kind]++
	}
	if !slices.Equal(counts, weights) {
		t.Errorf("the kinds come %v times, want %v", counts, weights)
	}
	if again, sameRolls := draw(1, 40); !slices.Equal(again, kinds) || !slices.Equal(sameRolls, rolls) {
		t.Error("one seed gives two schedules")
	}
	if other, otherRolls := draw(2, 40); slices.Equal(other, kinds) || slices.Equal(otherRolls, rolls) {
		t.Error("two seeds give one schedule")
	}
}
