package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/testing/connectortest"
)

func TestWhichItemsAreNew(t *testing.T) {
	for name, c := range map[string]struct {
		config, offset string
		polls          [][2]string // a list, and the keys of its records
	}{
		"old to new":                {polls: [][2]string{{"a1 b2", "a b"}, {"a1 b2 c3", "c"}, {"c3", ""}, {"", ""}, {"c3 a4", "a"}}},
		"new to old":                {polls: [][2]string{{"b2 a1", "a b"}, {"d4 c3 b2", "c d"}}},
		"a direction that is given": {config: "http.response.list.order.direction=DESC", polls: [][2]string{{"b1 a1", "a b"}}},
		"out of order":              {polls: [][2]string{{"a1 c3 b2", "a c b"}, {"a1 c3 b2", ""}}},
		"an item that is late":      {config: "http.response.list.order.direction=ASC", polls: [][2]string{{"a2 b3", "a b"}, {"a2 b3 c1", "c"}, {"a2 b3 c1", ""}, {"b3 c1 d4", "d"}}},
		"equal timestamps":          {polls: [][2]string{{"b1 d1", "b d"}, {"a1 b1 c1 d1 e1", "a c e"}, {"e1 a1", ""}, {"f1", "f"}}},
		"the timestamp's filter":    {config: "http.record.filter.factory=" + timestampFilter, polls: [][2]string{{"a1", "a"}, {"a1 b1", "b"}}},
		"no filter":                 {config: "http.record.filter.factory=" + noFilter, polls: [][2]string{{"a1 b2", "a b"}, {"a1 b2", "a b"}}},
		"no timestamps":             {config: "http.response.record.offset.pointer=key=/id", polls: [][2]string{{"a1 b2", "a b"}, {"a1 b2", "a b"}}},
		"an initial offset":         {config: "http.offset.initial=timestamp=1970-01-01T00:00:00.002Z", polls: [][2]string{{"a1 b2 c3", "b c"}}},
		"castorm's offset":          {offset: `{"key":"c","timestamp":"1970-01-01T00:00:00.002Z"}`, polls: [][2]string{{"a1 b2 c2 d2 e3", "b d e"}}},
		"an item that is refused":   {polls: [][2]string{{"a1 bnull c2", "a ? c"}, {"a1 bnull c2 dtrue", "?"}, {"bnull c2 dtrue", ""}}},
		"only items that are":       {polls: [][2]string{{"anull", "?"}, {"anull", "?"}}},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, append([]string{pointers}, strings.Fields(c.config)...)...)
			p.offset = c.offset
			for _, poll := range c.polls {
				p.want(poll[1], list(poll[0]))
			}
		})
	}
}

func TestAChangeWithinOneInstantIsNew(t *testing.T) {
	p := start(t, pointers)
	p.want("a", `{"id":"a","at":1,"state":"open"}`)
	p.want("a", `{"id":"a","at":1,"state":"closed"}`)
	p.want("", `{"id":"a","at":1,"state":"closed"}`)
}

func TestARestartAtAnyRecordLosesNothing(t *testing.T) {
	for _, items := range []string{"a1 b2 c2 d3 e3", "e3 d3 c2 b2 a1", "a1 e5 b2 c3 d4"} {
		whole := start(t, pointers)
		page, err := whole.parse(abi.Response{Body: []byte(list(items))})
		if err != nil || len(page.Entries) != 5 {
			t.Fatal(page, err)
		}
		restarted := start(t, pointers)
		offset := ""
		for i, entry := range page.Entries {
			if entry.Offset != nil {
				offset = jsonOf(entry.Offset)
			}
			restarted.offset = offset
			again, _ := restarted.parse(abi.Response{Body: []byte(list(items))})
			for _, rest := range page.Entries[i+1:] {
				if !slices.ContainsFunc(again.Entries, func(e abi.Entry) bool { return slices.Equal(e.Key.Value, rest.Key.Value) }) {
					t.Errorf("%s: a restart at %s loses %s", items, offset, jsonOf(rest.Key.Value))
				}
			}
			if entry.Offset != nil && len(again.Entries) != len(page.Entries[i+1:]) {
				t.Errorf("%s: a restart at %s repeats records", items, offset)
			}
		}
	}
}

func TestAnOffsetStaysSmall(t *testing.T) {
	var items []string
	for n := range 5 * maxFingerprints {
		items = append(items, fmt.Sprintf(`{"id":%d,"at":1},{"id":%d}`, n, n))
	}
	p := start(t, pointers, "http.response.list.pointer=/items", "http.response.next.url.pointer=/next")
	for _, next := range []string{"null", `"/2"`} {
		if _, err := p.parse(abi.Response{Body: []byte(`{"next":` + next + `,"items":[` + strings.Join(items, ",") + `]}`)}); err != nil {
			t.Fatal(err)
		}
	}
	if len(p.offset) > 56<<10 {
		t.Errorf("the offset has %d bytes, which is too near the host's limit", len(p.offset))
	}
}

func TestTheOffsetIsCastorms(t *testing.T) {
	p := start(t, pointers+", seq=/meta/0/a~1b", "http.offset.initial=region=eu, seq=0")
	p.want("", "[]")
	connectortest.Expect(t, "before any item", p.offset, nil, "")
	p.want("7 8", `[{"id":7,"at":"2024-01-02T03:04:05+01:00","meta":[{"a/b":1.50}]},{"id":8,"at":"2024-01-02T03:04:05.12+0100","meta":[{"a/b":null}]}]`)
	known, _, _ := strings.Cut(p.offset, `,"ferrule.seen"`)
	connectortest.Expect(t, "after two", known, nil, `{"key":"8","region":"eu","seq":"1.50","timestamp":"2024-01-02T02:04:05.120Z"`)

	for offset, want := range map[string]string{`{"timestamp":"today"}`: "!the offset's timestamp is not in ISO 8601", `{"key":[]}`: "!is not a string", `{"key":5,"a":null}`: ""} {
		p.offset = offset
		p.wantRequest(want)
	}
}

func TestRecords(t *testing.T) {
	const strs = "http.response.record.mapper=" + stringMapper
	for name, c := range map[string]struct {
		config     []string
		body, want string
	}{
		"structs":           {[]string{pointers}, `[{"id":"a","at":5}]`, `{"key":"a"} {"value":"{\"id\":\"a\",\"at\":5}","key":"a","timestamp":5}`},
		"their names":       {[]string{pointers, keyFieldSetting + "=k", valueFieldSetting + "=v", valueSetting + "=/id"}, `{"id":"a","at":5}`, `{"k":"a"} {"v":"a","k":"a","timestamp":5}`},
		"numbers and space": {[]string{strs, pointers}, "\uFEFF [ {\n\"id\" : 1.50, \"at\": 5, \"n\": [1E400, 12345678901234567890123, -0.0], \"s\": \" \\\" ]\" } ] ", `"1.50" "{\"id\":1.50,\"at\":5,\"n\":[1E400,12345678901234567890123,-0.0],\"s\":\" \\\" ]\"}"`},
		"escapes":           {[]string{strs, keyPointerSetting + "=/é", valueSetting + "=/v"}, `{"é":0,"\u00e9":"\ud83d\ude00\/\n","v":"\ud83d\u0041\\"}`, `"\uD83D\uDE00/\n" "` + "\uFFFD" + `A\\"`},
		"a key of parts":    {[]string{strs, keyPointerSetting + "=/a,/b,/c", valueSetting + "=/d"}, `{"a":1,"b":"","c":true,"d":[1, 2]}`, `"1+true" "[1,2]"`},
		// The UUID is that of Java's UUID.nameUUIDFromBytes, whose digits are those of the text's MD5.
		"no key":               {[]string{strs}, `["abc"]`, `"90015098-3cd2-3fb0-9696-3f7d28e17f72" "abc"`},
		"a key that is no key": {[]string{pointers}, `{"id":{},"at":5}`, `{"id":{},"at":5}: the pointer /id of http.response.record.offset.pointer leads to an object`},
		"no value":             {[]string{valueSetting + "=/v/w"}, `{"v":1}`, `{"v":1}: the pointer /v/w of http.response.record.pointer matches nothing`},
		"a far timestamp":      {[]string{pointers}, `{"id":1,"at":1700000000000000}`, `{"id":1,"at":1700000000000000}: the item's timestamp at the pointer /at`},
	} {
		page, err := start(t, c.config...).parse(abi.Response{Body: []byte(c.body)})
		if err != nil || len(page.Entries) != 1 {
			t.Fatal(name, page, err)
		}
		entry := page.Entries[0]
		got := jsonOf(entry.Key.Value) + " " + jsonOf(entry.Value.Value)
		if entry.Error != "" {
			got = entry.Value.Text() + ": " + entry.Error
			got = got[:min(len(got), len(c.want))]
		} else {
			err = entry.Value.Schema.Check(entry.Value.Value)
		}
		connectortest.Expect(t, name, got, err, c.want)
	}
}

func TestListsAndStatuses(t *testing.T) {
	for _, c := range []struct {
		config     string
		status     int
		body, want string
	}{
		{"", 200, `{"items":[1,2]}`, "2"},
		{"", 200, `{"items":{}}`, "1"},
		{"", 200, `{"items":null}`, "0"},
		{"", 204, "", "0"},
		{"", 304, "", "0"},
		{"", 200, `{"data":[1]}`, "!the pointer /items of http.response.list.pointer matches nothing"},
		{"", 200, "", "!has no JSON"},
		{"http.response.list.optional=true", 200, `{}`, "0"},
		{"http.response.policy.codes.process=200", 201, `{"items":[1]}`, "!the status 201 is in neither"},
		{"http.response.policy.codes.process=200,404..405", 404, `{"items":[1]}`, "1"},
		{"http.response.policy.codes.process=404", 404, `{"items":[1`, "!has no JSON"},
		{"http.response.policy.codes.skip=404", 404, `{"items":[1]}`, "0"},
		{"http.response.policy.codes.process=201 http.response.parser=" + plainParser, 200, `{"items":[1]}`, "1"},
	} {
		p := start(t, append(strings.Fields(c.config), "http.response.list.pointer=/items")...)
		page, err := p.parse(abi.Response{Status: c.status, Body: []byte(c.body)})
		connectortest.Expect(t, fmt.Sprint(c), fmt.Sprint(len(page.Entries)), err, c.want)
		if err == nil && !slices.Contains(p.source.Statuses, c.status) {
			t.Errorf("%v: the host would not pass the response on", c)
		}
	}
}

func TestWaits(t *testing.T) {
	recent := fmt.Sprint("a", time.Now().Add(time.Hour).UnixMilli())
	for _, c := range []struct {
		config, items string
		want          int64
	}{
		{"", "a1", 30_000},
		{"", "", 60_000},
		{"", recent, 60_000},
		{"http.timer=" + fixedTimer, "a1", 60_000},
		{"http.timer.interval.millis=5", "a1", 5},
	} {
		p := start(t, append(strings.Fields(c.config), pointers)...)
		page, err := p.parse(abi.Response{Body: []byte(list(c.items))})
		connectortest.Expect(t, fmt.Sprint(c), fmt.Sprint(page.WaitMillis), err, fmt.Sprint(c.want))
	}
}

func TestConfigsThatAreRefused(t *testing.T) {
	const cursor = "http.response.next.cursor.pointer=/next http.request.params=c=${page.cursor} "
	for config, want := range map[string]string{
		"http.response.list.pointer=items":                                         "which is no JSON Pointer",
		"kafka.topic=a,b":                                                          "must be one topic's name",
		"http.offset.initial=a":                                                    "must be a list such as",
		"http.offset.initial=ferrule.page=1":                                       "are Ferrule's",
		"http.offset.initial=timestamp=1700000000":                                 "in ISO 8601",
		"http.response.policy.codes.skip=399..300":                                 "is no status",
		"http.record.schema.value.property.name=key":                               "must be a name other than",
		"http.record.schema.key.property.name=timestamp":                           "must be a name other than",
		"http.response.next.cursor.pointer=/next":                                  "no request has the cursor",
		"http.request.params=c=${page.cursor}":                                     "is required with ${page.cursor}",
		"http.response.next.more.pointer=/more":                                    "unless the next page has a URL",
		cursor + "http.response.next.url.pointer=/url":                             "keep one of them",
		cursor + "http.response.next.link=true":                                    "keep one of them",
		cursor + templatesSetting + "=" + noTemplates:                              "turns templates off",
		"http.request.body=${key} " + templatesSetting + "=" + freeMarkerTemplates: "key is unknown",
	} {
		_, err := configure(t, strings.Fields(config)...)
		connectortest.Expect(t, config, "", err, "!"+want)
	}
}

func TestAnItemFromTheFutureHidesNoLaterOne(t *testing.T) {
	const future = "f4700000000000"
	p := start(t, pointers, "http.response.list.order.direction=ASC")
	p.want("a f", list("a1 "+future))
	p.want("b", list("a1 b2 "+future))
	p.want("", list("a1 b2 "+future))
}

func TestAnItemThatWasAheadIsSentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		soon := list(fmt.Sprint("a", time.Now().Add(time.Second).UnixMilli()))
		p := start(t, pointers)
		p.want("a", soon)
		time.Sleep(time.Minute)
		p.want("", soon)
		p.want("", soon)
	})
}

func TestALaterPageCannotBeSkippedOrLeadBack(t *testing.T) {
	next := func(page string) abi.Pair { return abi.Pair{Name: "link", Value: "<" + page + ">; rel=next"} }
	p := start(t, pointers)
	p.want("a", list("a1"), next("/2"))
	_, err := p.parse(abi.Response{Status: 304})
	connectortest.Expect(t, "a skipped page", "", err, "!cannot be skipped in a later page")
	p.want("b", list("b2"), next("/3"))
	p.want("!leads back to a page", list("c3"), next("/2"))
}
