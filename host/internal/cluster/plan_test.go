package cluster

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func claimsOf(p plan, workers []Worker) (claims []claim) {
	for _, w := range workers {
		claims = append(claims, claim{Worker: w, Owned: p.tasksOf(w)})
	}
	return claims
}

func loadsOf(p plan, workers []Worker) (loads []int) {
	for _, c := range claimsOf(p, workers) {
		n := 0
		for _, ids := range c.Owned {
			n += len(ids)
		}
		loads = append(loads, n)
	}
	return loads
}

func TestPlansAreEvenAndMoveOnlyWhatMust(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var p plan
	workers, counts := []Worker{{ID: "first"}}, map[string]int{}
	for round := range 2000 {
		switch random.IntN(3) {
		case 0:
			workers = append(workers[max(0, len(workers)-6):], Worker{ID: fmt.Sprint(round)})
		case 1:
			if i := random.IntN(len(workers)); len(workers) > 1 {
				workers = slices.Delete(workers, i, i+1)
			}
		default:
			counts[fmt.Sprint(random.IntN(5))] = random.IntN(9)
		}
		first := balance(claimsOf(p, workers), counts)
		second := balance(claimsOf(first, workers), counts)

		total, moved, kept := 0, 0, make([]int, len(workers))
		for name, n := range counts {
			for id := range n {
				total++
				before, between, after := p.owner(name, id), first.owner(name, id), second.owner(name, id)
				if after.ID == "" || between.ID != "" && between != after {
					t.Fatalf("round %d: %s/%d goes to %q, and then to %q", round, name, id, between.ID, after.ID)
				}
				if w := slices.Index(workers, before); w >= 0 {
					kept[w]++
					if after != before {
						moved++
					}
					if between.ID != "" && between != before {
						t.Fatalf("round %d: %s/%d is given to %s while %s runs it", round, name, id, between.ID, before.ID)
					}
				}
			}
		}
		// At best, those with the most keep the odd tasks.
		must := 0
		slices.Sort(kept)
		for rank := range kept {
			must += max(0, kept[len(kept)-1-rank]-(total+len(workers)-1-rank)/len(workers))
		}
		if loads := loadsOf(second, workers); slices.Max(loads)-slices.Min(loads) > 1 || moved != must {
			t.Fatalf("round %d: the loads are %v, and %d tasks moved where %d must", round, loads, moved, must)
		}
		p = second
	}
}

func TestEachConnectorIsSpread(t *testing.T) {
	workers := []Worker{{ID: "a"}, {ID: "b"}, {ID: "c"}}
	p := balance(claimsOf(plan{}, workers), map[string]int{"x": 3, "y": 3})
	for name, owners := range p.Owners {
		if !slices.Equal(slices.Sorted(slices.Values(owners)), []int{0, 1, 2}) {
			t.Errorf("%s is on %v", name, owners)
		}
	}
}

func TestATaskStaysWithItsOwnerOrElseWithTheWorkerThatHoldsIt(t *testing.T) {
	a, b, task := Worker{ID: "a"}, Worker{ID: "b"}, map[string][]int{"x": {0}}
	for name, claims := range map[string][]claim{
		"b owns it, and a has yet to stop it": {{Worker: a, Held: task}, {Worker: b, Owned: task}},
		"b has yet to stop it":                {{Worker: a}, {Worker: b, Held: task}},
	} {
		if got := balance(claims, map[string]int{"x": 1}).owner("x", 0); got != b {
			t.Errorf("%s: the task went to %q", name, got.ID)
		}
	}
}
