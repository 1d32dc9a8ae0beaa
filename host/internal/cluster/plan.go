package cluster

import (
	"cmp"
	"maps"
	"slices"
)

// nobody is the owner of a task that is on its way from one worker to another.
const nobody = -1

// A plan says which worker runs each task. It is immutable.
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

// tasksOf returns a worker's tasks, by connector.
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

// covers reports whether the plan has exactly these numbers of tasks.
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
	// Owned are the worker's tasks in its last plan. It may start any of them, running or not, until it gets the next plan.
	Owned map[string][]int `json:"owned"`
	// Held are the tasks that it has not stopped yet. If it was cut off from the group, another worker may own them.
	Held map[string][]int `json:"held"`
}

// A load is the tasks of one worker, by connector.
type load struct {
	tasks        map[string][]int
	total, quota int
}

// balance spreads the tasks so that the workers' totals differ by at most one, and moves as few tasks as possible. A task
// that must move is assigned to nobody, because it is still running. Its worker stops it and then asks for the next plan.
func balance(claims []claim, counts map[string]int) plan {
	p := plan{Owners: map[string][]int{}}
	total := 0
	for name, n := range counts {
		p.Owners[name] = slices.Repeat([]int{nobody}, n)
		total += n
	}
	var loads []load
	var order []int
	for w, c := range claims {
		p.Workers = append(p.Workers, c.Worker)
		loads = append(loads, load{tasks: map[string][]int{}})
		order = append(order, w)
	}
	give := func(w int, name string, id int) {
		p.Owners[name][id] = w
		loads[w].tasks[name] = append(loads[w].tasks[name], id)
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
	// If the tasks do not divide evenly, the extra ones stay with the workers that already have the most.
	slices.SortStableFunc(order, func(a, b int) int { return loads[b].total - loads[a].total })
	for rank, w := range order {
		loads[w].quota = total / len(claims)
		if rank < total%len(claims) {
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
	shed := map[string]int{} // revoked tasks by connector, counted so that they come from all connectors evenly
	for w := range loads {
		for l := &loads[w]; l.total > l.quota; l.total-- {
			name := slices.MaxFunc(names, func(a, b string) int { return cmp.Or(len(l.tasks[a])-len(l.tasks[b]), shed[b]-shed[a]) })
			last := len(l.tasks[name]) - 1
			p.Owners[name][l.tasks[name][last]] = nobody
			l.tasks[name] = l.tasks[name][:last]
			shed[name]++
		}
	}
	return p
}
