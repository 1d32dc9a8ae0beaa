package faults

import (
	"maps"
	"slices"
	"testing"
)

// clean has two keys. Input 4 is to be filtered, and 5 dead-lettered.
func clean() history {
	return history{sent: 10, keys: 2, output: []int{1, 0, 2, 3, 7, 9, 6, 8}, letters: []int{5}, fate: func(n int) fate {
		switch n {
		case 4:
			return filtered
		case 5:
			return deadLettered
		default:
			return delivered
		}
	}}
}

func TestTheCheckerFindsWhatIsPlanted(t *testing.T) {
	crash := allowance{from: 2, until: 8, copies: 1, repeats: 3}
	without := func(gone ...int) []int {
		return slices.DeleteFunc(clean().output, func(n int) bool { return slices.Contains(gone, n) })
	}
	with := func(more ...int) []int { return append(clean().output, more...) }
	for name, c := range map[string]struct {
		output, letters []int
		unsettled       int
		allowances      []allowance
		want            []rule
	}{
		"nothing":                           {},
		"a loss":                            {output: without(3), allowances: []allowance{crash}, want: []rule{lost}},
		"the last input lost":               {output: without(9), want: []rule{lost}},
		"a lost dead letter":                {letters: []int{}, want: []rule{lost}},
		"a loss that is allowed":            {output: without(3), allowances: []allowance{{until: 8, losses: 1}}},
		"a loss too many":                   {output: without(3, 6), allowances: []allowance{{until: 8, losses: 1}}, want: []rule{lost}},
		"a loss after the recovery":         {output: without(8), allowances: []allowance{{until: 8, losses: 1}}, want: []rule{lost}},
		"a good input dead-lettered":        {output: without(3), letters: []int{3, 5}, want: []rule{lost, misplaced}},
		"a filtered input delivered":        {output: []int{0, 1, 2, 3, 4, 6, 7, 8, 9}, want: []rule{misplaced}},
		"an input that was never sent":      {output: with(10), want: []rule{misplaced}},
		"a key out of order":                {output: []int{0, 1, 2, 3, 8, 6, 7, 9}, want: []rule{reordered}},
		"a repeat with no fault":            {output: with(3), want: []rule{repeated}},
		"repeats after later records":       {output: with(2, 3), letters: []int{5, 5}, allowances: []allowance{crash}},
		"a repeat of what was settled":      {output: with(1), allowances: []allowance{crash}, want: []rule{repeated}},
		"a repeat after the recovery":       {output: with(8), allowances: []allowance{crash}, want: []rule{repeated}},
		"too many copies of one":            {output: with(3, 3), allowances: []allowance{crash}, want: []rule{repeated}},
		"a copy for each of two faults":     {output: with(3, 3), allowances: []allowance{crash, crash}},
		"too many repeats in all":           {output: with(2, 3, 6, 7), allowances: []allowance{crash}, want: []rule{repeated}},
		"a repeated dead letter":            {letters: []int{5, 5}, want: []rule{repeated}},
		"one where only those may repeat":   {letters: []int{5, 5}, allowances: []allowance{{until: 8, copies: 1, repeats: 3, lettersOnly: true}}},
		"a record where only those may":     {output: with(3), allowances: []allowance{{until: 8, copies: 1, repeats: 3, lettersOnly: true}}, want: []rule{repeated}},
		"offsets that stop short of an end": {unsettled: 1, want: []rule{unsettled}},
	} {
		h := clean()
		h.unsettled = c.unsettled
		h.allowances = c.allowances
		if c.output != nil {
			h.output = c.output
		}
		if c.letters != nil {
			h.letters = c.letters
		}
		if broken := check(h).broken; !slices.Equal(slices.Sorted(maps.Keys(broken)), c.want) {
			t.Errorf("%s: got %v, want %v", name, broken, c.want)
		}
	}
}
