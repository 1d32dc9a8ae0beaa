package dryrun

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/host/internal/config"
)

const (
	// maxFields is how many fields a report lists, of the maxCountedFields that are counted.
	maxFields        = 20
	maxCountedFields = 2000
	// maxExamples is for each outcome, and maxExampleBytes for each text of one.
	maxExamples     = 3
	maxExampleBytes = 2000
)

// An Outcome says how the candidate's result for a record compares with the serving build's.
type Outcome string

// The outcomes. A record that both builds drop, or that fails in both, is the same.
const (
	Same           Outcome = "same"
	Changed        Outcome = "changed"
	NewlyDropped   Outcome = "newly_dropped"
	NewlyKept      Outcome = "newly_kept"
	NewlyFailed    Outcome = "newly_failed"
	NoLongerFailed Outcome = "no_longer_failed"
)

// A Report is what a preview has found. Its lists are never null.
type Report struct {
	// Compared is less than Sampled only if Stopped says why.
	Sampled  int             `json:"sampled"`
	Compared int             `json:"compared"`
	Stopped  string          `json:"stopped,omitempty"`
	Outcomes map[Outcome]int `json:"outcomes"`
	// Fields are those that differ in the most records. MoreFields says that others differ too.
	Fields     []Field   `json:"fields"`
	MoreFields bool      `json:"more_fields"`
	Serving    Totals    `json:"serving"`
	Candidate  Totals    `json:"candidate"`
	Examples   []Example `json:"examples"`
}

// A Field is one way in which changed records differ.
type Field struct {
	Path    string `json:"path"`
	Change  string `json:"change"`
	Records int    `json:"records"`
}

// Totals are what one build has made of the compared records.
type Totals struct {
	Kept    int `json:"kept"`
	Dropped int `json:"dropped"`
	Failed  int `json:"failed"`
	// Crashed counts those of the failures that were a trap, a hang or a lack of memory.
	Crashed int `json:"crashed"`
	// Nanoseconds is the mean time that the plugins took for a record, in the batches in which neither build crashed.
	Nanoseconds int64 `json:"nanoseconds_per_record,omitempty"`
}

// An Example shows the content of one record whose results differ.
type Example struct {
	Outcome   Outcome `json:"outcome"`
	Origin    string  `json:"origin"`
	Input     string  `json:"input"`
	Serving   string  `json:"serving"`
	Candidate string  `json:"candidate"`
}

// A tally builds a report, one record at a time.
type tally struct {
	report      Report
	showContent bool
	hide        func(string) string
	differ      differ
	fields      map[difference]int
	// These count the records on which only the candidate has crashed. A hang is a crash too.
	newCrashes, newHangs int
}

func newTally(c *config.Connector, sampled int, showContent bool) *tally {
	return &tally{
		report: Report{
			Sampled: sampled, Fields: []Field{}, Examples: []Example{},
			Outcomes: map[Outcome]int{Same: 0, Changed: 0, NewlyDropped: 0, NewlyKept: 0, NewlyFailed: 0, NoLongerFailed: 0},
		},
		showContent: showContent, hide: c.Hide, differ: differ{hide: c.Hide, showContent: showContent}, fields: map[difference]int{},
	}
}

func outcomeOf(serving, candidate *result) Outcome {
	switch {
	case serving.failure != nil && candidate.failure != nil:
		return Same
	case candidate.failure != nil:
		return NewlyFailed
	case serving.failure != nil:
		return NoLongerFailed
	case serving.digest == candidate.digest: // That of a dropped record is zero.
		return Same
	case candidate.droppedBy != "":
		return NewlyDropped
	case serving.droppedBy != "":
		return NewlyKept
	default:
		return Changed
	}
}

func (t *tally) add(serving, candidate *result) Outcome {
	outcome := outcomeOf(serving, candidate)
	t.report.Compared++
	t.report.Outcomes[outcome]++
	t.report.Serving.add(serving)
	t.report.Candidate.add(candidate)
	if candidate.crash != nil && serving.crash == nil {
		t.newCrashes++
		if candidate.crash.TimedOut {
			t.newHangs++
		}
	}
	if outcome == Changed {
		for field := range t.differ.compare(serving, candidate) {
			if t.fields[field] > 0 || len(t.fields) < maxCountedFields {
				t.fields[field]++
			}
		}
	}
	return outcome
}

func (t *Totals) add(r *result) {
	switch {
	case r.crash != nil:
		t.Failed++
		t.Crashed++
	case r.failure != nil:
		t.Failed++
	case r.droppedBy != "":
		t.Dropped++
	default:
		t.Kept++
	}
}

// wantsExample reports whether the record that was just added is to be an example.
func (t *tally) wantsExample(outcome Outcome) bool {
	return t.showContent && outcome != Same && t.report.Outcomes[outcome] <= maxExamples
}

func (t *tally) addExample(outcome Outcome, origin string, input []byte, serving, candidate *result) {
	t.report.Examples = append(t.report.Examples, Example{
		Outcome: outcome, Origin: t.shorten(origin), Input: t.showTree(parseText(input)), Serving: t.show(serving), Candidate: t.show(candidate),
	})
}

func (t *tally) show(r *result) string {
	switch {
	case r.failure != nil:
		return t.shorten(fmt.Sprintf("failed in %s: %v", r.failure.Stage, r.failure))
	case r.droppedBy != "":
		return "dropped by " + r.droppedBy
	case r.outputs == nil:
		return "too large to show"
	}
	var trees []any
	for _, out := range r.outputs {
		tree := map[string]any{}
		for _, p := range out.parts {
			tree[p.name] = parseText(p.text)
		}
		if len(out.headers) > 0 {
			tree["headers"] = out.headerTree()
		}
		trees = append(trees, tree)
	}
	if len(trees) == 1 {
		return t.showTree(trees[0])
	}
	return t.showTree(trees)
}

func (t *tally) showTree(tree any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(t.hideIn(tree)) // It holds only what JSON can.
	return t.shorten(strings.TrimSpace(text.String()))
}

// hideIn returns a tree without the secrets in its strings and names. Once those are escaped, a secret may not be found.
func (t *tally) hideIn(tree any) any {
	switch node := tree.(type) {
	case string:
		text := t.hide(node)
		if !utf8.ValidString(text) {
			return strconv.Quote(text)
		}
		return text
	case []any:
		hidden := make([]any, len(node))
		for i, item := range node {
			hidden[i] = t.hideIn(item)
		}
		return hidden
	case map[string]any:
		hidden := map[string]any{}
		for name, value := range node {
			hidden[t.hide(name)] = t.hideIn(value)
		}
		return hidden
	default:
		return tree
	}
}

// shorten hides the secrets first, so that the cut leaves no part of one.
func (t *tally) shorten(text string) string {
	text = t.hide(text)
	if len(text) <= maxExampleBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxExampleBytes], "") + "..."
}

func (t *tally) finish() *Report {
	fields := t.report.Fields
	for field, records := range t.fields {
		fields = append(fields, Field{Path: field.path, Change: field.how, Records: records})
	}
	slices.SortFunc(fields, func(a, b Field) int {
		return cmp.Or(cmp.Compare(b.Records, a.Records), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Change, b.Change))
	})
	t.report.Fields = fields[:min(len(fields), maxFields)]
	t.report.MoreFields = len(fields) > maxFields
	return &t.report
}
