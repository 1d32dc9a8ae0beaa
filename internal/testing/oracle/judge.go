package oracle

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/internal/testing/guesttest"
)

// An Aspect is a set of ways in which two answers differ.
type Aspect uint8

// The aspects.
const (
	FerruleFails Aspect = 1 << iota
	ConnectFails
	Meta // whether the record is dropped; its topic, partition, offset and timestamp
	Key
	Value
	Headers
)

// A Case is one record of a group, with both answers.
type Case struct {
	*Group
	In               Record
	Connect, Ferrule Answer
}

// Differences compares keys byte for byte, and values and headers as data where their converter is JsonConverter.
func (c *Case) Differences() (differ Aspect) {
	a, b := c.Connect.Record, c.Ferrule.Record
	switch {
	case c.Connect.Error != "" && c.Ferrule.Error != "":
		return 0
	case c.Connect.Error != "":
		return ConnectFails
	case c.Ferrule.Error != "":
		return FerruleFails
	case a == nil && b == nil:
		return 0
	case a == nil || b == nil:
		return Meta
	}
	for aspect, same := range map[Aspect]bool{
		Meta:    a.Topic == b.Topic && a.Partition == b.Partition && a.Offset == b.Offset && a.Timestamp == b.Timestamp,
		Key:     SameBytes(a.Key, b.Key),
		Value:   c.sameData("value.converter", a.Value, b.Value),
		Headers: slices.EqualFunc(a.Headers, b.Headers, c.SameHeader),
	} {
		if !same {
			differ |= aspect
		}
	}
	return differ
}

// SameHeader compares two headers as data.
func (c *Case) SameHeader(a, b Header) bool {
	return a.Name == b.Name && c.sameData("header.converter", a.Value, b.Value)
}

func (c *Case) sameData(converter string, a, b []byte) bool {
	return SameBytes(a, b) || c.Type(converter) == "JsonConverter" && SameJSON(a, b)
}

// SameBytes compares two byte slices, and treats null and empty as different.
func SameBytes(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

// SameJSON reports whether two documents differ only in spelling and in the order of
// members. Numbers are compared exactly, and an integer is not the same as 1.0.
func SameJSON(a, b []byte) bool {
	decode := func(p []byte) (v any) {
		decoder := json.NewDecoder(bytes.NewReader(p))
		decoder.UseNumber()
		_ = decoder.Decode(&v) // The caller has checked that it is valid.
		return v
	}
	return json.Valid(a) && json.Valid(b) && sameTree(decode(a), decode(b))
}

func sameTree(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameTree)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameTree)
	case json.Number:
		b, _ := b.(json.Number)
		x, okX := new(big.Rat).SetString(a.String())
		y, okY := new(big.Rat).SetString(b.String())
		return okX && okY && x.Cmp(y) == 0 && strings.ContainsAny(a.String(), ".eE") == strings.ContainsAny(b.String(), ".eE")
	default:
		return a == b
	}
}

// A Rule excuses one kind of difference.
type Rule struct {
	Name    string // of its row in docs/compatibility.md
	Excuses Aspect // at the most
	// Applies is asked about one aspect in which the answers differ.
	Applies func(*Case, Aspect) bool
}

// A Report counts the outcomes of the cases.
type Report struct {
	Cases, BothFail, Excused int
	Agreed                   []Case         // those where both gave the same result
	Uses                     map[string]int // of each rule
}

// Judge asks Ferrule about groups that have Connect's answers. It fails the test for
// each difference that no rule excuses, and for each rule that is not documented.
func Judge(t testing.TB, groups []Group, rules []Rule) Report {
	t.Helper()
	var pages []byte
	for _, name := range []string{"compatibility.md", "transforms.md"} {
		page, err := os.ReadFile(filepath.Join(guesttest.Root(), "docs", name))
		check(t, err)
		pages = append(pages, page...)
	}
	for _, rule := range rules {
		if !bytes.Contains(pages, []byte("\n| `"+rule.Name+"` |")) {
			t.Errorf("the rule %s has no row in docs/compatibility.md, nor among Debezium's in docs/transforms.md", rule.Name)
		}
	}

	const maxShown = 200
	ferrule := NewFerrule(t)
	report := Report{Uses: map[string]int{}}
	wrong := 0
	for i := range groups {
		g := &groups[i]
		shown := false
		for j, answer := range ferrule.Ask(t, g) {
			c := Case{g, g.Records[j], g.Answers[j], answer}
			if report.add(&c, rules) {
				continue
			}
			wrong++
			if wrong <= maxShown && !shown {
				shown = true
				t.Errorf("group %d, record %d:\n%s", i, j, c.describe(t))
			}
		}
	}
	if wrong > 0 {
		t.Errorf("%d of %d cases differ, and no rule says why", wrong, report.Cases)
	}
	t.Logf("%d cases: %d the same, %d fail in both, %d excused %v", report.Cases, len(report.Agreed), report.BothFail, report.Excused, report.Uses)
	return report
}

// add counts a case, and reports whether it passes.
func (r *Report) add(c *Case, rules []Rule) bool {
	r.Cases++
	differ := c.Differences()
	switch {
	case differ == 0 && c.Connect.Error != "":
		r.BothFail++
	case differ == 0:
		r.Agreed = append(r.Agreed, *c)
	default:
		r.Excused++
	}
	for aspect := FerruleFails; aspect <= differ; aspect <<= 1 {
		if differ&aspect == 0 {
			continue
		}
		i := slices.IndexFunc(rules, func(rule Rule) bool { return rule.Excuses&aspect != 0 && rule.Applies(c, aspect) })
		if i < 0 {
			r.Excused--
			return false
		}
		r.Uses[rules[i].Name]++
	}
	return true
}

func (c *Case) describe(t testing.TB) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.Config)) {
		text.WriteString(name + "=" + c.Config[name] + "  ")
	}
	for i, item := range []any{c.In, c.Connect, c.Ferrule} {
		line := bytes.TrimSpace(encodeLines(t, []any{item}))
		text.WriteString("\n" + []string{"input:   ", "Connect: ", "Ferrule: "}[i] + strings.ReplaceAll(string(line), `\"`, `'`))
	}
	return text.String()
}
