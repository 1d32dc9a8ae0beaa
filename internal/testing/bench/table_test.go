//go:build real && linux

package bench

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const tableHead = "| Measure | Target | Ferrule | Against | Ratio | Spread | Result |\n|---|---|---|---|---|---|---|"

// A row has one measurement from each round, for Ferrule and for what it is compared with, if anything.
type row struct {
	measure, unit, rival string
	ours, theirs         []float64
	// The target bounds the ratio, or Ferrule's own measurement if there is no comparison. Zero means no bound.
	atLeast, atMost float64
}

func median(measurements []float64) float64 {
	sorted := slices.Sorted(slices.Values(measurements))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// rounded gives three significant digits, with commas between thousands.
func rounded(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	text := strconv.FormatFloat(x, 'f', -1, 64)
	for i := len(text) - 3; i > 0 && math.Abs(x) >= 1000; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func (r row) String() string {
	judged, unit, against, ratio := r.ours, r.unit, "", ""
	if r.theirs != nil {
		judged, unit = nil, ""
		for i := range r.ours {
			judged = append(judged, r.ours[i]/r.theirs[i])
		}
		against, ratio = r.rival+": "+rounded(median(r.theirs))+r.unit, rounded(median(judged))
	}
	target, met := "", true
	switch {
	case r.atLeast > 0:
		target, met = "at least "+rounded(r.atLeast)+unit, median(judged) >= r.atLeast
	case r.atMost > 0:
		target, met = "at most "+rounded(r.atMost)+unit, median(judged) <= r.atMost
	}
	result := "**missed**"
	if target == "" {
		result = ""
	} else if met {
		result = "met"
	}
	spread := rounded(slices.Min(judged)) + " to " + rounded(slices.Max(judged)) + unit
	return fmt.Sprintf("| %s |", strings.Join([]string{r.measure, target, rounded(median(r.ours)) + r.unit, against, ratio, spread, result}, " | "))
}
