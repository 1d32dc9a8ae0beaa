package main

import (
	"slices"
	"time"
)

// The directions of a list, apart from ASC.
const (
	implicit   = "IMPLICIT"
	descending = "DESC"
)

// A page holds one response's items, with the oldest first.
type page struct {
	items []item
	// isNewestFirst says that the response has them the other way round.
	isNewestFirst bool
	// isInOrder says that no item's timestamp is before that of an earlier item.
	isInOrder bool
	// timestamps are those of the items that have one.
	timestamps []time.Time
}

func newPage(items []item, direction string) page {
	p := page{items: items}
	for i := range items {
		if items[i].hasTimestamp {
			p.timestamps = append(p.timestamps, items[i].timestamp)
		}
	}
	last := len(p.timestamps) - 1
	p.isNewestFirst = direction == descending || direction == implicit && last > 0 && p.timestamps[0].After(p.timestamps[last])
	if p.isNewestFirst {
		slices.Reverse(p.items)
		slices.Reverse(p.timestamps)
	}
	p.isInOrder = slices.IsSortedFunc(p.timestamps, time.Time.Compare)
	markLateItems(p.items)
	return p
}

func markLateItems(items []item) {
	var latest time.Time
	for i := range items {
		it := &items[i]
		if it.hasTimestamp && !it.isAhead {
			it.isLate = it.timestamp.Before(latest)
			latest = slices.MaxFunc([]time.Time{latest, it.timestamp}, time.Time.Compare)
		}
	}
}

// goesBackPast reports whether the list runs from new to old, and has come to an item that is older than the mark.
func (p page) goesBackPast(m mark) bool {
	return p.isNewestFirst && p.isInOrder && m.hasTimestamp && len(p.timestamps) > 0 && p.timestamps[0].Before(m.timestamp)
}

// mayLeaveGap reports whether the list runs from new to old, and ends before it has come to an item that has been sent.
func (p page) mayLeaveGap(m mark) bool {
	return p.isNewestFirst && m.seen != nil && len(p.timestamps) > 0 && p.timestamps[0].After(m.timestamp)
}

// comesBefore reports whether the page's items are older than those of the round's earlier pages, which have led to a mark.
func (p page) comesBefore(pending mark) bool {
	// A page with one item shows no direction of its own.
	last := len(p.timestamps) - 1
	return p.isNewestFirst || last >= 0 && pending.hasTimestamp && p.timestamps[last].Before(pending.timestamp)
}

// unseen returns the items that have neither been sent nor refused.
func (p page) unseen(m mark) (unseen []item) {
	// When no item can be read, a pointer is probably wrong. Each poll then reports that again, and so does not look empty.
	hasReadable := slices.ContainsFunc(p.items, func(it item) bool { return it.err == nil })
	// An item that the list has after the mark's own has been added since, whatever its timestamp says.
	followsMark := false
	for i := range p.items {
		it := &p.items[i]
		isListed := hasReadable && len(m.refused) > 0 && slices.Contains(m.refused, it.fingerprint())
		isCovered := m.covers(it)
		if !isListed && (!isCovered || it.isLate && followsMark && it.timestamp.Before(m.timestamp)) {
			unseen = append(unseen, *it)
		}
		followsMark = followsMark || isCovered && it.timestamp.Equal(m.timestamp)
	}
	return unseen
}

// uncovered returns the items that move the mark on. Besides the unseen ones, those are the ones that were sent while they were ahead.
func (p page) uncovered(m mark) []item {
	return slices.DeleteFunc(slices.Clone(p.items), func(it item) bool { return m.covers(&it) })
}

// refusedWith returns the fingerprints of the items that cannot be read, are ahead or are late, in this page and in the round's earlier ones.
func (p page) refusedWith(at position) (refused []string) {
	if at.pending != nil {
		refused = slices.Clone(at.pending.refused)
	}
	for i := range p.items {
		if p.items[i].err != nil || p.items[i].isAhead || p.items[i].isLate {
			refused = append(refused, p.items[i].fingerprint())
		}
	}
	return latestFingerprints(refused)
}
