package regex

import (
	"errors"
	"strconv"
	"strings"
)

// A piece of a replacement is its text, or else the group that it copies.
type piece struct {
	text  string
	group int
}

// Replacer returns what Matcher.replaceFirst does with replacement, in which $1
// and ${name} are groups and a backslash quotes the next character. The first
// match is searched for anywhere, so it may be shorter than the one that
// [Pattern.Matches] found. Java reports a bad replacement at each match; this
// reports it at once.
func (p *Pattern) Replacer(replacement string) (func(s string) string, error) {
	pieces, err := p.pieces(replacement)
	if err != nil {
		return nil, err
	}
	re, err := engine(p.translated)
	if err != nil {
		return nil, err
	}
	return func(s string) string {
		match, _ := re.FindStringMatch(s) // It cannot fail; see engine.
		if match == nil {
			return s
		}
		start, length := match.ByteRange()
		var out strings.Builder
		out.Grow(len(s) + len(replacement))
		out.WriteString(s[:start])
		for _, piece := range pieces {
			if piece.text != "" {
				out.WriteString(piece.text)
			} else if group := match.GroupByNumber(piece.group); len(group.Captures) > 0 {
				at, n := group.ByteRange()
				out.WriteString(s[at : at+n])
			}
		}
		out.WriteString(s[start+length:])
		return out.String()
	}, nil
}

func (p *Pattern) pieces(rest string) ([]piece, error) {
	var pieces []piece
	for rest != "" {
		next, size := piece{text: rest}, len(rest)
		switch special := strings.IndexAny(rest, `\$`); {
		case special < 0:
		case special > 0:
			next.text, size = rest[:special], special
		case rest == `\`:
			return nil, errors.New(`the replacement ends in a backslash; write \\ for one`)
		case rest[0] == '\\':
			next.text, size = rest[1:2], 2
		default:
			var err error
			next, size, err = p.reference(rest)
			if err != nil {
				return nil, err
			}
		}
		pieces = append(pieces, next)
		rest = rest[size:]
	}
	return pieces, nil
}

// reference reads the $1 or ${name} that s starts with.
func (p *Pattern) reference(s string) (ref piece, size int, err error) {
	if name, _, closed := strings.Cut(s, "}"); closed && strings.HasPrefix(name, "${") {
		ref.group = p.names[name[2:]]
		if ref.group == 0 {
			err = errors.New("the replacement has " + name + "}, but the pattern has no group of that name")
		}
		return ref, len(name) + 1, err
	}
	if len(s) < 2 || !isDigit(rune(s[1])) {
		return ref, 0, errors.New(`the replacement has a $ that starts neither $1 nor ${name}; write \$ for the sign`)
	}
	ref.group = int(s[1] - '0')
	if ref.group > p.groups {
		return ref, 0, errors.New("the replacement has " + s[:2] + ", but the pattern's groups end at " + strconv.Itoa(p.groups))
	}
	// A further digit belongs to the number only if such a group exists.
	for size = 2; size < len(s) && isDigit(rune(s[size])) && ref.group*10+int(s[size]-'0') <= p.groups; size++ {
		ref.group = ref.group*10 + int(s[size]-'0')
	}
	return ref, size, nil
}
