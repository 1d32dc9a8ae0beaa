package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

// A pager finds a response's next page.
type pager struct {
	// next is the pointer to a cursor or to a URL, or nil.
	next        *pointer
	followsLink bool
	// givesURLs says that a position's page is a URL, and not a cursor.
	givesURLs   bool
	more        *pointer
	keepsCursor bool
	// visited has the latest pages of this round.
	visited []string
}

// maxVisited is the longest circle of pages that is noticed.
const maxVisited = 100

func newPager(c *config, hasTimestamps, isCursorUsed bool) *pager {
	cursor := c.optionalPointer(cursorSetting)
	url := c.optionalPointer(nextURLSetting)
	p := &pager{next: cmp.Or(cursor, url), more: c.optionalPointer(moreSetting), keepsCursor: c.Bool(keepCursorSetting)}
	// Without timestamps, each poll would read all pages again, so the user has to ask for that.
	p.followsLink = c.Bool(linkSetting) || !c.Has(linkSetting) && hasTimestamps && p.next == nil
	p.givesURLs = url != nil || p.followsLink

	switch {
	case cursor != nil && url != nil:
		c.refuse(nextURLSetting, "cannot be used together with "+cursorSetting+"; keep one of them")
	case p.next != nil && p.followsLink:
		c.refuse(linkSetting, "cannot be used together with "+p.next.setting+"; keep one of them")
	case cursor != nil && !isCursorUsed:
		c.refuse(cursorSetting, "is given, but no request has the cursor; add it, as in http.request.params=cursor=${"+cursorVariable+"}")
	case cursor == nil && isCursorUsed:
		c.refuse(cursorSetting, "is required with ${"+cursorVariable+"}")
	case p.next == nil && !p.followsLink && (p.more != nil || p.keepsCursor):
		c.refuse(cursorSetting, "is required with "+moreSetting+" and "+keepCursorSetting+", unless the next page has a URL")
	}
	return p
}

// linkAt returns the URL to fetch in place of the configured one, or "".
func (p *pager) linkAt(at position) string {
	if p.givesURLs {
		return at.page
	}
	return ""
}

// nextPage returns the latest cursor or URL that the server has given, and reports whether the round goes on with it.
func (p *pager) nextPage(at position, body node, response *abi.Response, items int) (next string, hasMore bool, err error) {
	next, err = p.nextIn(body, response)
	if err != nil {
		return "", false, err
	}
	isNew := next != "" && next != at.page
	hasMore = isNew
	switch {
	case p.more != nil && body != nil:
		hasMore, err = p.saysMore(body)
	case p.keepsCursor && items == 0:
		hasMore = false // A feed may give a new cursor with every response.
	}
	if hasMore && !isNew {
		err = errors.New(p.more.String() + " says that more follows, but the response leads to no new page; check the setting for the next page")
	}
	if at.pending == nil {
		p.visited = nil
	}
	p.visited = append(p.visited[max(0, len(p.visited)-maxVisited):], at.page)
	if hasMore && isNew && slices.Contains(p.visited, next) {
		err = errors.New("the response leads back to a page that this poll has read already; check the setting for the next page")
	}
	return cmp.Or(next, at.page), hasMore, err
}

func (p *pager) nextIn(body node, response *abi.Response) (string, error) {
	if p.followsLink {
		return nextLink(response.Headers), nil
	}
	if p.next == nil {
		return "", nil
	}
	next := p.next.find(body)
	switch {
	case next == nil || next.isNull() || string(next) == "false":
		return "", nil
	case next.isContainer():
		return "", errors.New(p.next.String() + " leads to an object or an array; point it at the string or the number in there")
	default:
		return next.text(), nil
	}
}

func (p *pager) saysMore(body node) (bool, error) {
	more := string(p.more.find(body))
	if more != "true" && more != "false" {
		return false, errors.New(p.more.String() + " leads to no boolean in the response; correct it")
	}
	return more == "true", nil
}

// nextLink returns the URL whose relation is "next", in headers such as `Link: </a>; rel="prev", </b>; rel="next"`.
func nextLink(headers []abi.Pair) string {
	for _, h := range headers {
		if h.Name != "link" {
			continue
		}
		for _, link := range splitOutsideQuotes(h.Value, ',') {
			parts := splitOutsideQuotes(link, ';')
			if slices.ContainsFunc(parts[1:], isNextRelation) {
				return strings.Trim(parts[0], " \t<>")
			}
		}
	}
	return ""
}

func isNextRelation(parameter string) bool {
	name, value, _ := strings.Cut(strings.ToLower(parameter), "=")
	return strings.TrimSpace(name) == "rel" && slices.Contains(strings.Fields(strings.Trim(value, " \t\"")), "next")
}

// splitOutsideQuotes splits text at each separator that is neither in quotes nor in angle brackets.
func splitOutsideQuotes(text string, separator byte) (parts []string) {
	var closer byte // of the quote or the bracket that is open
	start := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case closer == '"' && c == '\\':
			i++
		case closer != 0 && c == closer:
			closer = 0
		case closer != 0:
		case c == '"':
			closer = '"'
		case c == '<':
			closer = '>'
		case c == separator:
			parts = append(parts, text[start:i])
			start = i + 1
		}
	}
	return append(parts, text[start:])
}
