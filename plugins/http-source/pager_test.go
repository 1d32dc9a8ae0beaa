package main

import (
	"fmt"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/testing/connectortest"
)

// startWithCursor returns a source whose requests show the offset's key and the cursor.
func startWithCursor(t *testing.T, more ...string) *poller {
	t.Helper()
	config := []string{pointers, listSetting + "=/items", cursorSetting + "=/next", `http.request.params=after=${offset.key!"none"}&cursor=${page.cursor}`}
	return start(t, append(config, more...)...)
}

// pageOf takes its cursor as JSON.
func pageOf(items, cursor string) string {
	return `{"next":` + cursor + `,"items":` + list(items) + `}`
}

func wantWait(t *testing.T, page abi.Page, want int64) {
	t.Helper()
	if page.WaitMillis != want {
		t.Errorf("the wait is %d ms, want %d", page.WaitMillis, want)
	}
}

func TestPagesFromOldToNew(t *testing.T) {
	p := startWithCursor(t)
	p.wantRequest("none <null>")
	wantWait(t, p.want("a b", pageOf("a1 b2", `"p2"`)), 0)
	p.wantRequest("none p2")
	wantWait(t, p.want("", pageOf("", "3")), 30_000)
	p.wantRequest("none 3")
	p.want("c", pageOf("c2", `""`))
	p.wantRequest("c <null>")
	wantWait(t, p.want("", pageOf("b2 c2", "null")), 60_000)
}

func TestPagesFromNewToOld(t *testing.T) {
	p := startWithCursor(t)
	p.want("b", pageOf("b2", "null"))

	for _, entry := range p.want("f g", pageOf("g7 f6", "2")).Entries {
		if entry.Offset != nil {
			t.Error("a restart within the first page would take the later pages for old")
		}
	}
	p.want("d e", pageOf("e5 d4", "3"))
	p.want("c", pageOf("c3", "4"))
	p.wantRequest("b 4")
	// This page reaches what is known, so the round ends although the list goes on.
	p.want("x", pageOf("x2 b2 a1", "5"))
	p.wantRequest("g <null>")
	p.want("h", pageOf("h8 g7 f6", "2"))
	p.wantRequest("h <null>")
}

func TestARoundStartsAgainWithoutItsPage(t *testing.T) {
	p := startWithCursor(t)
	p.offset = `{"key":"a","timestamp":"1970-01-01T00:00:00.001Z","ferrule.pending.key":"z","ferrule.pending.timestamp":"2000-01-01T00:00:00Z"}`
	p.want("b", pageOf("b2", "null"))
	p.want("c", pageOf("c3", "null"))
}

func TestARoundEndsAtACursorThatDoesNotMove(t *testing.T) {
	p := startWithCursor(t)
	p.want("a", pageOf("a1", "2"))
	p.want("b", pageOf("b2", "2"))
	p.wantRequest("b <null>")
	p.want("!leads to an object or an array", pageOf("", "{}"))
}

func TestAFeedKeepsItsCursor(t *testing.T) {
	p := startWithCursor(t, keepCursorSetting+"=true", propertiesSetting+"=key=/id")
	wantWait(t, p.want("a", pageOf("a1", "2")), 0)
	wantWait(t, p.want("", pageOf("", "3")), 60_000)
	p.wantRequest("a 3")
	p.want("", pageOf("", "null"))
	p.wantRequest("a 3")
}

func TestAFlagEndsARound(t *testing.T) {
	p := startWithCursor(t, moreSetting+"=/more")
	p.want("a", `{"more":true,"next":2,"items":`+list("a1")+`}`)
	p.want("!leads to no new page", `{"more":true,"items":[]}`)
	p.want("!leads to no boolean", `{"next":3,"items":[]}`)
	p.want("b", `{"more":false,"next":3,"items":`+list("b2")+`}`)
	p.wantRequest("b <null>")
}

func TestTheNextPagesURL(t *testing.T) {
	link := abi.Pair{Name: "link", Value: `</b>; rel="next"`}
	for want, config := range map[string][]string{
		"/a": {pointers, nextURLSetting + "=/next"},
		"/b": {pointers},
		"":   {pointers, linkSetting + "=false"},
	} {
		p := start(t, append(config, listSetting+"=/items")...)
		p.want("a", pageOf("a1", `"\/a"`), link)
		p.wantRequest(want)
	}
	for want, follows := range map[string][]string{"": nil, "/b": {linkSetting + "=true"}} {
		p := start(t, append(follows, propertiesSetting+"=key=/id")...)
		p.want("a", list("a1"), link)
		p.wantRequest(want)
	}
}

func TestLinkHeaders(t *testing.T) {
	for header, want := range map[string]string{
		`<https://a/?p=1>; rel="prev", <https://a/?p=3>; rel="next"`: "https://a/?p=3",
		`</?ids=1,2;3>;REL=Next`:                                     "/?ids=1,2;3",
		`</a>; title="x\", </b>; rel=next"; rel="last next"`:         "/a",
		`</a>; rel="next-archive", </b>; title="next"`:               "",
		``: "",
	} {
		got := nextLink([]abi.Pair{{Name: "link", Value: "</z>; rel=first"}, {Name: "link", Value: header}, {Name: "other", Value: "</y>; rel=next"}})
		connectortest.Expect(t, fmt.Sprintf("%q", header), got, nil, want)
	}
}
