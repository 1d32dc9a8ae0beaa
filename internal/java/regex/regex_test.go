package regex

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dlclark/regexp2/v2"
)

const recordedFile = "../../../testdata/jayway/regex.jsonl"

// A trial is one line of recordedFile: a pattern, and what java.util.regex made of it on each text.
type trial struct {
	Pattern     string   `json:"pattern"`
	Replacement string   `json:"replacement"`
	Texts       []string `json:"texts"`
	Java        answer   `json:"java"`
}

type answer struct {
	Refused  string   `json:"refused,omitempty"` // "pattern" or "replacement"
	Matches  []bool   `json:"matches,omitempty"`
	Replaced []string `json:"replaced,omitempty"`
}

func (a answer) String() string {
	text, _ := json.Marshal(a)
	return string(text)
}

func readTrials(t testing.TB) []trial {
	t.Helper()
	data, err := os.ReadFile(recordedFile)
	if err != nil || len(data) == 0 {
		t.Fatalf("no recorded answers: %v", err)
	}
	var trials []trial
	for line := range bytes.Lines(data) {
		var c trial
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		trials = append(trials, c)
	}
	return trials
}

func (c trial) run() answer {
	p, err := Compile(c.Pattern)
	if err != nil {
		return answer{Refused: "pattern"}
	}
	replace, err := p.Replacer(c.Replacement)
	if err != nil {
		return answer{Refused: "replacement"}
	}
	var a answer
	for _, text := range c.Texts {
		a.Matches, a.Replaced = append(a.Matches, p.Matches(text)), append(a.Replaced, replace(text))
	}
	return a
}

func TestAgreesWithJava(t *testing.T) {
	for _, c := range readTrials(t) {
		if got := c.run(); got.String() != c.Java.String() {
			t.Errorf("%s with %s on %q:\n got %v\nJava %v", c.Pattern, c.Replacement, c.Texts, got, c.Java)
		}
	}
}

func TestRefusalsSayWhereAndWhat(t *testing.T) {
	for pattern, want := range map[string]string{
		`*.orders`:                      "at character 1: this * has nothing to repeat",
		`\Qé(\E(a`:                      "at character 8: a ) is missing",
		`a[z-a]`:                        "at character 5: the range ends before it starts",
		`\p{InGreek}`:                   `at character 11: \p{InGreek} is not supported`,
		`\N{DIGIT ONE}`:                 `at character 2: \N is not supported`,
		`\b{g}`:                         `at character 2: \b{g} is not supported`,
		`(?c)a`:                         "at character 3: (? must go on with",
		`(a)\2`:                         `\2 refers to a group that the pattern does not have`,
		strings.Repeat("(", 300):        "nests more than 200 deep",
		strings.Repeat("[", 300):        "nests more than 200 deep",
		strings.Repeat(`\pL`, 300):      "too large",
		strings.Repeat("a", 1+(64<<10)): "longer than 65536 bytes",
	} {
		if _, err := Compile(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", pattern, err, want)
		}
	}
}

func TestLongTextMatches(t *testing.T) {
	p, err := Compile(`(a|bc)*`)
	if err != nil || !p.Matches(strings.Repeat("abc", 100_000)) {
		t.Errorf("no match: %v", err)
	}
}

func TestTryMatchStopsAtTheTimeout(t *testing.T) {
	p, err := CompileWithTimeout(`p([a-z0-9]+[.-]?)+\.events`, 500*time.Millisecond)
	if err != nil {
		t.Fatal(err)
	}
	// The pattern backtracks exponentially on this name of 55 characters.
	name := "paymentsreconciliationsettlementledger2024.events.retry"
	if matches, err := p.TryMatch(name); matches || !errors.Is(err, regexp2.ErrMatchTimeout) {
		t.Errorf("%s: got %v, %v, want a timeout", name, matches, err)
	}
	// The pattern still works after a timeout, and matches only whole names.
	for name, want := range map[string]bool{"pay.eu-1.events": true, "pay.events.dlq": false, "repay.events": false} {
		if got, err := p.TryMatch(name); got != want || err != nil {
			t.Errorf("%s: got %v, %v, want %v", name, got, err, want)
		}
	}
}

// FuzzCompile checks that whatever the translator takes, the engine takes too, with the same groups.
func FuzzCompile(f *testing.F) {
	for _, c := range readTrials(f) {
		f.Add(c.Pattern, c.Replacement)
	}
	f.Fuzz(func(t *testing.T, pattern, replacement string) {
		if _, err := translate(pattern); err != nil {
			return
		}
		p, err := Compile(pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got := len(p.whole.GetGroupNumbers()) - 1; got != p.groups {
			t.Fatalf("the engine sees %d groups, the translator %d", got, p.groups)
		}
		// Long patterns and counts can backtrack for hours, in Java too.
		if replace, err := p.Replacer(replacement); err == nil && len(pattern) < 40 && !strings.Contains(pattern, "{") {
			p.Matches("aé\n")
			replace("a\xffé\n")
		}
	})
}
