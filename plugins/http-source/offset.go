package main

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
)

// An offset is a flat map of strings, as Kafka Connect requires. Ferrule adds these entries to castorm's.
const (
	ownPrefix     = "ferrule."
	seenEntry     = ownPrefix + "seen"
	refusedEntry  = ownPrefix + "refused"
	pageEntry     = ownPrefix + "page"
	pendingPrefix = ownPrefix + "pending."
)

const offsetAdvice = "; stop the connector, and correct or reset its offset"

// A position is what an offset holds.
//
// The mark that requests are made of, and that items are compared with, stays where it is for a whole round. If it
// moved with each page, a list that starts with its newest item would lose all later pages:
//
//  1. The first page has the newest item, and moves the mark there.
//  2. Every item of the second page is older than the mark, and is dropped.
type position struct {
	// reached is the mark of the last round that is complete.
	reached mark
	// page is the cursor or the URL of the next page, or "".
	page string
	// pending is the mark that the round's pages have led to so far. It is nil before a round's first page.
	pending *mark
}

// pendingMark returns the mark that the next page adds to.
func (p position) pendingMark() mark {
	if p.pending != nil {
		return *p.pending
	}
	return p.reached
}

func (p position) encode() abi.Value {
	var b abi.Builder
	start := b.Open(abi.KindMap)
	add := func(name, value string) {
		b.String(name)
		b.String(value)
	}
	addMark := func(prefix string, m mark) {
		for _, name := range slices.Sorted(maps.Keys(m.properties)) {
			add(prefix+name, m.properties[name])
		}
		if m.hasTimestamp {
			add(prefix+timestampProperty, instantText(m.timestamp))
		}
		if len(m.seen) > 0 {
			add(prefix+seenEntry, strings.Join(m.seen, " "))
		}
		// A pending mark always has this entry, which shows that it is there.
		if len(m.refused) > 0 || prefix != "" {
			add(prefix+refusedEntry, strings.Join(m.refused, " "))
		}
	}
	addMark("", p.reached)
	if p.page != "" {
		add(pageEntry, p.page)
	}
	if p.pending != nil {
		addMark(pendingPrefix, *p.pending)
	}
	b.Close(start)
	return abi.Value(b)
}

// decodePosition reads an offset. One that has no property of its own starts from the initial mark.
func decodePosition(offset abi.Value, initial mark) (position, error) {
	p := position{reached: mark{properties: map[string]string{}}}
	pending := &mark{properties: map[string]string{}}
	for key, value := range offset.Entries() {
		text, err := entryText(key.Text(), value)
		if err != nil {
			return p, err
		}
		m := &p.reached
		name, isPending := strings.CutPrefix(key.Text(), pendingPrefix)
		if isPending {
			m = pending
			p.pending = pending
		}
		switch {
		case value.IsNull():
		case name == pageEntry:
			p.page = text
		case name == seenEntry:
			m.seen = strings.Fields(text)
		case name == refusedEntry:
			m.refused = strings.Fields(text)
		case !m.set(name, text):
			return p, errors.New("the offset's " + key.Text() + " is not in ISO 8601, such as 2024-05-08T07:55:44Z" + offsetAdvice)
		}
	}
	if len(p.reached.properties) == 0 && !p.reached.hasTimestamp {
		initial.refused = p.reached.refused
		p.reached = initial
	}
	// A user who removes the page starts the round again.
	if p.page == "" {
		p.pending = nil
	}
	return p, nil
}

// entryText also takes a whole number, which a user may have put into the offset.
func entryText(name string, value abi.Value) (string, error) {
	switch kind := value.Kind(); {
	case kind.IsInt():
		return strconv.FormatInt(value.Int(), 10), nil
	case kind == abi.KindString || kind == abi.KindNull:
		return value.Text(), nil
	default:
		return "", errors.New("the offset's " + name + " is not a string" + offsetAdvice)
	}
}
