// Package faults is the delivery suite: every connector runs through a seeded schedule of faults, and a
// checker compares what came out with the delivery rules. docs/delivery.md has the method.
//
// The checker knows nothing of Ferrule, and imports only the standard library.
package faults

import (
	"fmt"
	"slices"
)

// A fate is what is planted for an input.
type fate string

const (
	delivered    fate = "delivered"
	filtered     fate = "filtered"
	deadLettered fate = "dead-lettered"
)

// A history is what was seen of one connector from outside. Inputs are numbered from 0, in the order of their sending.
type history struct {
	sent int
	keys int // Input n has the key n % keys.
	fate func(n int) fate

	output, letters []int // inputs, as they arrived
	unsettled       int   // how many the other side would still give a new reader
	allowances      []allowance
}

// An allowance is the harm that one fault may do. Those of a history are in the order of their faults.
type allowance struct {
	fault       string
	from, until int  // the inputs that it may touch: not those that were settled before it, or sent after the recovery
	copies      int  // how often each of them may come again
	repeats     int  // how many may in all
	lettersOnly bool // whether only dead letters may
	losses      int
}

// A rule names one way to break the delivery rules.
type rule string

const (
	lost      rule = "lost"
	misplaced rule = "misplaced"
	reordered rule = "reordered"
	repeated  rule = "repeated"
	unsettled rule = "unsettled"
)

// A verdict is the checker's result for one history.
type verdict struct {
	broken          map[rule][]string
	repeats, losses []int // within each allowance
}

func (v *verdict) note(r rule, format string, args ...any) {
	v.broken[r] = append(v.broken[r], fmt.Sprintf(format, args...))
}

func check(h history) verdict {
	v := verdict{broken: map[rule][]string{}, repeats: make([]int, len(h.allowances)), losses: make([]int, len(h.allowances))}
	arrivals := make([]int, h.sent)
	v.count(h, arrivals, h.output, delivered)
	v.count(h, arrivals, h.letters, deadLettered)
	v.checkOrder(h)
	for n, times := range arrivals {
		switch {
		case times > 1:
			v.excuseRepeats(h, n, times-1)
		case times == 0 && h.fate(n) != filtered:
			v.excuseLoss(h, n)
		}
	}
	if h.unsettled != 0 {
		v.note(unsettled, "%d inputs are not settled at the end", h.unsettled)
	}
	return v
}

func (v *verdict) count(h history, arrivals, arrived []int, as fate) {
	for _, n := range arrived {
		switch {
		case n < 0 || n >= h.sent:
			v.note(misplaced, "input %d was %s, but never sent", n, as)
		case h.fate(n) != as:
			v.note(misplaced, "input %d was %s, but is to be %s%s", n, as, h.fate(n), h.lastFault(n))
		default:
			arrivals[n]++
		}
	}
}

func (v *verdict) checkOrder(h history) {
	seen := map[int]bool{}
	latest := map[int]int{} // by key
	for _, n := range h.output {
		if key := n % h.keys; !seen[n] && n < latest[key] {
			v.note(reordered, "input %d first came after %d, of the same key%s", n, latest[key], h.lastFault(n))
		} else {
			latest[key] = max(latest[key], n)
		}
		seen[n] = true
	}
}

// excuseRepeats charges the earliest faults first, so that the later ones keep their allowances for later inputs.
func (v *verdict) excuseRepeats(h history, n, repeats int) {
	left := repeats
	for i, a := range h.allowances {
		if a.covers(n) && (!a.lettersOnly || h.fate(n) == deadLettered) {
			charged := min(left, a.copies, a.repeats-v.repeats[i])
			v.repeats[i] += charged
			left -= charged
		}
	}
	if left > 0 {
		v.note(repeated, "input %d came %d times, which is %d too many%s", n, repeats+1, left, h.lastFault(n))
	}
}

func (v *verdict) excuseLoss(h history, n int) {
	for i, a := range h.allowances {
		if a.covers(n) && v.losses[i] < a.losses {
			v.losses[i]++
			return
		}
	}
	v.note(lost, "input %d was never %s%s", n, h.fate(n), h.lastFault(n))
}

func (a allowance) covers(n int) bool { return a.from <= n && n < a.until }

// lastFault names the last fault that met an input.
func (h history) lastFault(n int) string {
	for _, a := range slices.Backward(h.allowances) {
		if a.covers(n) {
			return " (" + a.fault + ")"
		}
	}
	return ""
}
