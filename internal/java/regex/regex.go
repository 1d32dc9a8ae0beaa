// Package regex runs Java's regular expressions.
//
// A pattern is translated into regexp2's plainest syntax: every class becomes a
// list of ranges and every flag is worked into what it affects, so nothing rests
// on the two dialects agreeing. What cannot be translated is refused: Unicode
// blocks, \N{name}, \b{g}, the flag c and the rarer properties.
//
// Where Java's versions differ, \b knows ASCII words only, as since Java 19.
// Unlike Java, \b takes no note of combining marks, a back reference under (?i)
// ignores case beyond ASCII too, and a lookbehind may have any length.
//
// Matching backtracks, as Java's does. It has no time limit unless the pattern
// comes from [CompileWithTimeout].
package regex

import (
	"errors"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	translated string
	groups     int
	names      map[string]int
	whole      *regexp2.Regexp
}

// Compile accepts what java.util.regex.Pattern.compile accepts. Its errors give the position of the problem.
func Compile(pattern string) (*Pattern, error) {
	t, err := translate(pattern)
	if err != nil {
		return nil, err
	}
	p := &Pattern{translated: string(t.out), groups: t.groups, names: t.names}
	p.whole, err = engine(`\A(?:` + p.translated + `)\z`)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// CompileWithTimeout is like [Compile], but limits how long one call of [Pattern.TryMatch] may take.
// A match can overrun the timeout by about 200 ms. The timeout does not apply to [Pattern.Replacer].
//
// To measure the time, a match starts one goroutine that all patterns share. It ends by itself about
// 1.2 seconds after the last match's deadline, which is longer than goleak waits. Tests that use goleak
// need goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"). Because the goroutine is
// shared, do not match inside a synctest bubble.
func CompileWithTimeout(pattern string, timeout time.Duration) (*Pattern, error) {
	p, err := Compile(pattern)
	if err != nil {
		return nil, err
	}
	p.whole.MatchTimeout = timeout
	return p, nil
}

// Matches reports whether the whole of s matches, as Matcher.matches does.
// It cannot tell a timeout from a mismatch, so use [Pattern.TryMatch] for a pattern that has a timeout.
func (p *Pattern) Matches(s string) bool {
	matches, _ := p.TryMatch(s)
	return matches
}

// TryMatch is like [Pattern.Matches], but returns an error if the match takes longer than the pattern's timeout.
// The error does not quote s.
func (p *Pattern) TryMatch(s string) (bool, error) {
	return p.whole.MatchString(s)
}

// engine compiles with no time-out, which would start a goroutine, and no cap on
// the backtracking stack, which would make a long text look like a mismatch.
// Those are the only two ways in which a match can fail.
func engine(translated string) (*regexp2.Regexp, error) {
	re, err := regexp2.Compile(translated, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, errors.New("the pattern is not supported: " + err.Error())
	}
	return re, nil
}
