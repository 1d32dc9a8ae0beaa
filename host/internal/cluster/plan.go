package cluster

import (
	"cmp"
	"maps"
	"slices"
)

// nobody is the owner of a task that is on its way from one worker to another.
const nobody = -1

// A plan says who runs each task. It never changes.
type plan struct {
	Workers []Worker         `json:"workers"` // the leader first
	Owners  map[string][]int `json:"owners"`  // by connector and task: an index into Workers, or nobody
}

func (p plan) leader() Worker {
	if len(p.Workers) == 0 {
		return Worker{}
	}
	return p.Workers[0]
}

func (p plan) owner(connector string, task int) Worker {
	if owners := p.Owners[connector]; task < len(owners) && owners[task] >= 0 && owners[task] < len(p.Workers) {
		return p.Workers[owners[task]]
	}
	return Worker{}
}

// tasksOf returns a worker's, by connector.
func (p plan) tasksOf(w Worker) map[string][]int {
	tasks := map[string][]int{}
	for name, owners := range p.Owners {
		for id := range owners {
			if p.owner(name, id).ID == w.ID {
				tasks[name] = append(tasks[name], id)
			}
		}
	}
	return tasks
}

// covers reports whether the plan is for just these tasks.
func (p plan) covers(counts map[string]int) bool {
	return maps.EqualFunc(p.Owners, counts, func(owners []int, n int) bool { return len(owners) == n })
}

func taskCounts(definitions map[string]Definition) map[string]int {
	counts := map[string]int{}
	for name, d := range definitions {
		counts[name] = d.Tasks()
	}
	return counts
}

// A claim is what a worker tells the leader.
type claim struct {
	Worker
	// Owned are the tasks in its last plan. It may start any of them until it gets the next, also one that does not run now.
	Owned map[string][]int `json:"owned"`
	// Held are those that it has yet to stop. After it was cut off, another worker may own them.
	Held map[string][]int `json:"held"`
}

// A load is the tasks of one worker, by connector.
type load struct {
	tasks        map[string][]int
	total, quota int
}

// balance spreads the tasks so that no worker has two more than another, and moves as few as that allows. A task
// that is to move from a worker goes to nobody, since it still runs: that worker stops it, and asks for the next plan.
func balance(claims []claim, counts map[string]int) plan {
	p, loads, total := plan{Owners: map[string][]int{}}, make([]load, len(claims)), 0
	for name, n := range counts {
		p.Owners[name], total = slices.Repeat([]int{nobody}, n), total+n
	}
	order := make([]int, len(claims))
	for w, c := range claims {
		p.Workers, order[w], loads[w].tasks = append(p.Workers, c.Worker), w, map[string][]int{}
	}
	give := func(w int, name string, id int) {
		p.Owners[name][id], loads[w].tasks[name] = w, append(loads[w].tasks[name], id)
		loads[w].total++
	}
	keep := func(w int, tasks map[string][]int) {
		for name, ids := range tasks {
			for _, id := range ids {
				if id >= 0 && id < counts[name] && p.Owners[name][id] == nobody {
					give(w, name, id)
				}
			}
		}
	}

	for w, c := range claims {
		keep(w, c.Owned)
	}
	for w, c := range claims {
		keep(w, c.Held)
	}
	// The odd tasks stay with those that have the most.
	slices.SortStableFunc(order, func(a, b int) int { return loads[b].total - loads[a].total })
	for rank, w := range order {
		if loads[w].quota = total / len(claims); rank < total%len(claims) {
			loads[w].quota++
		}
	}

	names := slices.Sorted(maps.Keys(counts))
	for _, name := range names {
		for id, owner := range p.Owners[name] {
			if owner == nobody {
				room := slices.DeleteFunc(slices.Clone(order), func(w int) bool { return loads[w].total >= loads[w].quota })
				give(slices.MinFunc(room, func(a, b int) int {
					return cmp.Or(len(loads[a].tasks[name])-len(loads[b].tasks[name]), loads[a].total-loads[b].total)
				}), name, id)
			}
		}
	}
	shed := map[string]int{} // by connector, so that those who take them get some of each
	for w := range loads {
		for l := &loads[w]; l.total > l.quota; l.total-- {
			name := slices.MaxFunc(names, func(a, b string) int { return cmp.Or(len(l.tasks[a])-len(l.tasks[b]), shed[b]-shed[a]) })
			last := len(l.tasks[name]) - 1
			p.Owners[name][l.tasks[name][last]], l.tasks[name] = nobody, l.tasks[name][:last]
			shed[name]++
		}
	}
	return p
}
