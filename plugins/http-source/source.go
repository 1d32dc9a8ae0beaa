package main

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
)

// A source polls in rounds. A round is one request, and then one for each further page.
type source struct {
	method    string
	initial   mark
	variables []variable

	processed, skipped []int // statuses
	list               pointer
	isListOptional     bool
	items              *itemReader
	direction          string
	dropsSeen          bool
	pager              *pager
	records            *recordMaker

	interval, catchUp int64 // in milliseconds
}

func newSource(settings abi.Settings) (guest.Source, error) {
	c := &config{Settings: settings}
	s := &source{
		method:         c.String(methodSetting),
		initial:        initialMark(c),
		variables:      parseVariables(c),
		processed:      c.statuses(processSetting),
		skipped:        c.statuses(skipSetting),
		list:           c.pointer(listSetting, c.String(listSetting)),
		isListOptional: c.Bool(listOptionalSetting),
		items:          newItemReader(c),
		direction:      c.String(directionSetting),
		dropsSeen:      c.String(filterSetting) != noFilter,
		records:        newRecordMaker(c),
		interval:       c.Int(intervalSetting),
		catchUp:        min(c.Int(catchUpSetting), c.Int(intervalSetting)),
	}
	s.pager = newPager(c, s.items.timestamp != nil, slices.ContainsFunc(s.variables, func(v variable) bool { return v.usesCursor }))
	if c.String(timerSetting) == fixedTimer {
		s.catchUp = s.interval
	}
	if c.String(parserSetting) == plainParser {
		s.processed = nil
		s.skipped = nil
		for status := 200; status < 300; status++ {
			s.processed = append(s.processed, status)
		}
	}
	// The host parses each body, and so has checked the JSON that the source then reads as text.
	return guest.Source{Next: s.next, Parse: s.parse, ReadsJSON: true, Statuses: slices.Concat(s.processed, s.skipped)}, c.err()
}

func (s *source) next(offset abi.Value) (abi.Poll, error) {
	at, err := decodePosition(offset, s.initial)
	if err != nil {
		return abi.Poll{}, err
	}
	request := &abi.Request{Method: s.method, Link: s.pager.linkAt(at)}
	for _, v := range s.variables {
		value, err := v.valueAt(at)
		if err != nil {
			return abi.Poll{}, err
		}
		request.Variables = append(request.Variables, value)
	}
	return abi.Poll{Request: request}, nil
}

func (s *source) parse(offset abi.Value, response *abi.Response) (abi.Page, error) {
	at, err := decodePosition(offset, s.initial)
	if err != nil {
		return abi.Page{}, err
	}
	if !slices.Contains(s.processed, response.Status) {
		return s.skip(at, response.Status)
	}
	body := documentIn(response)
	list, err := s.listIn(body, response.Status)
	if err != nil {
		return abi.Page{}, err
	}
	next, hasMore, err := s.pager.nextPage(at, body, response, len(list))
	if err != nil {
		return abi.Page{}, err
	}

	p := newPage(s.items.readAll(list), s.direction)
	// The later pages of a list that starts with the newest item have only what is older still.
	if s.dropsSeen && p.goesBackPast(at.reached) && !s.pager.keepsCursor {
		hasMore = false
	}
	// A request with variables asks only for what is new, so its list need not go back to the mark.
	if !hasMore && at.pending == nil && len(s.variables) == 0 && p.mayLeaveGap(at.reached) {
		guest.Log(guest.Warn, "every item of the response is new, so older ones may have been missed; shorten "+intervalSetting+", or say how to find the next page, as with "+cursorSetting)
	}
	result := s.advance(at, p, next, hasMore)
	if hasMore && len(list) == 0 {
		result.WaitMillis = s.catchUp // A server that never ends its list must not be flooded.
	}
	return result, nil
}

// skip handles a status that has no items.
func (s *source) skip(at position, status int) (abi.Page, error) {
	named := "the status " + strconv.Itoa(status)
	switch {
	case !slices.Contains(s.skipped, status):
		return abi.Page{}, errors.New(named + " is in neither " + processSetting + " nor " + skipSetting + "; add it to one")
	case at.pending != nil && !s.pager.keepsCursor:
		// Waiting would ask for this page for ever, and going on without it might lose its items.
		return abi.Page{}, errors.New(named + " cannot be skipped in a later page; if it ends the list, move it to " + processSetting +
			" and set " + listOptionalSetting + "=true; if the page has expired, stop the connector and remove " + pageEntry + " from its offset")
	default:
		return abi.Page{WaitMillis: s.interval}, nil
	}
}

// listIn returns a response's items. body is nil if the response has no JSON.
func (s *source) listIn(body node, status int) ([]node, error) {
	const noContent = 204
	list := s.list.find(body)
	switch {
	case list == nil && (s.isListOptional || status == noContent):
		return nil, nil
	case body == nil:
		return nil, errors.New("the response with the status " + strconv.Itoa(status) + " has no JSON; if that means no items, move the status from " + processSetting + " to " + skipSetting)
	case list == nil:
		return nil, errors.New(s.list.String() + " matches nothing in the response; correct it, or if the API leaves out an empty list, set " + listOptionalSetting + "=true")
	case list.isNull():
		return nil, nil
	case list.isArray():
		return slices.Collect(list.elements()), nil
	default:
		return []node{list}, nil
	}
}

// advance makes records of a page's new items, and the offset that follows them.
func (s *source) advance(at position, p page, next string, hasMore bool) abi.Page {
	fresh, uncovered := p.items, p.items
	if s.dropsSeen {
		fresh, uncovered = p.unseen(at.reached), p.uncovered(at.reached)
	}
	// After one of several pages, or within a page that is out of order, items that are older may still follow.
	resumesWithinPage := at.pending == nil && !hasMore && p.isInOrder
	result := abi.Page{Entries: s.entriesOf(fresh, at, resumesWithinPage)}

	after := position{reached: at.reached}
	pending := at.pendingMark().after(uncovered, at.pending != nil && p.comesBefore(*at.pending))
	pending.refused = p.refusedWith(at)
	if hasMore {
		after.pending = &pending
	} else {
		after.reached = pending
		result.WaitMillis = s.waitAfter(at.reached, pending)
	}
	if hasMore || s.pager.keepsCursor {
		after.page = next
	}
	// An initial offset is not stored until something has been read, so a change to it still counts.
	if offset := after.encode(); len(fresh) > 0 || !slices.Equal(offset, at.encode()) {
		result.Offset = offset
	}
	return result
}

func (s *source) entriesOf(items []item, at position, withOffsets bool) []abi.Entry {
	entries := make([]abi.Entry, len(items))
	reached := at.reached
	from := 0 // the first item that reached does not cover
	for i := range items {
		entries[i] = s.records.entryOf(&items[i])
		// An offset lists the items that have its timestamp, so only the last of those gets one.
		sharesTimestamp := i+1 < len(items) && items[i].hasTimestamp && items[i].timestamp.Equal(items[i+1].timestamp)
		if withOffsets && items[i].err == nil && !sharesTimestamp {
			reached = reached.after(items[from:i+1], false)
			reached.refused = nil
			from = i + 1
			entries[i].Offset = position{reached: reached, page: at.page}.encode()
		}
	}
	return entries
}

// waitAfter returns the wait after a round that has moved the source from one mark to another.
func (s *source) waitAfter(before, after mark) int64 {
	hasMoved := after.hasTimestamp && (!after.timestamp.Equal(before.timestamp) || !slices.Equal(after.seen, before.seen))
	if hasMoved && time.Since(after.timestamp).Milliseconds() > s.interval {
		return s.catchUp
	}
	return s.interval
}
