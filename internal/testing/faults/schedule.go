package faults

import (
	"math/rand/v2"
)

// A step is one fault of a schedule.
type step struct {
	kind int
	// random decides the fault's details. Each step has its own, so that timing cannot change the later ones.
	random *rand.Rand
}

// schedule returns count faults in a seeded order. Each kind comes once before any comes twice, and from then on by its weight.
func schedule(seed uint64, count int, weights []int) []step {
	dealt := make([]int, len(weights))
	steps := make([]step, count)
	for i := range steps {
		due := 0
		for kind := range weights {
			if dealt[kind]*weights[due] < dealt[due]*weights[kind] {
				due = kind
			}
		}
		dealt[due]++
		steps[i] = step{kind: due, random: rand.New(rand.NewPCG(seed, uint64(i)+1))}
	}
	rand.New(rand.NewPCG(seed, 0)).Shuffle(count, func(i, j int) { steps[i], steps[j] = steps[j], steps[i] })
	return steps
}
