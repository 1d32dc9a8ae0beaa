package main

import (
	"cmp"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/abi/guest"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
	"github.com/ferrule-connect/ferrule/internal/testing/connectortest"
)

// A poller drives a source as the host does, and keeps its offset as JSON.
type poller struct {
	t      *testing.T
	source guest.Source
	offset string
}

func configure(t *testing.T, config ...string) (*poller, error) {
	t.Helper()
	source, err := newSource(connectortest.Settings(t, provider.Settings, append([]string{"kafka.topic=out"}, config...)...))
	return &poller{t: t, source: source}, err
}

func start(t *testing.T, config ...string) *poller {
	t.Helper()
	p, err := configure(t, config...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func jsonOf(v abi.Value) string { return string(jsonvalue.Append(nil, v)) }

// request returns the link and the variables of the next request.
func (p *poller) request() (string, error) {
	poll, err := p.source.Next(connectortest.JSON(p.offset))
	if err != nil {
		return "", err
	}
	parts := []string{poll.Request.Link}
	for _, v := range poll.Request.Variables {
		if v.IsNull() {
			v = abi.String("<null>")
		}
		parts = append(parts, v.Text())
	}
	return strings.TrimSpace(strings.Join(parts, " ")), nil
}

func (p *poller) parse(response abi.Response) (abi.Page, error) {
	response.Status = cmp.Or(response.Status, 200)
	response.Document = connectortest.JSON(string(response.Body))
	page, err := p.source.Parse(connectortest.JSON(p.offset), &response)
	if page.Offset != nil {
		p.offset = jsonOf(page.Offset)
	}
	return page, err
}

// want gives the source a response, and checks the keys of its records. An item that is refused shows as "?".
func (p *poller) want(keys, body string, headers ...abi.Pair) abi.Page {
	p.t.Helper()
	page, err := p.parse(abi.Response{Body: []byte(body), Headers: headers})
	var got []string
	for _, entry := range page.Entries {
		if entry.Error != "" {
			got = append(got, "?")
		} else {
			got = append(got, entry.Key.Field("key").Text())
		}
	}
	connectortest.Expect(p.t, body, strings.Join(got, " "), err, keys)
	return page
}

func (p *poller) wantRequest(want string) {
	p.t.Helper()
	got, err := p.request()
	connectortest.Expect(p.t, "the request at "+p.offset, got, err, want)
}

const pointers = "http.response.record.offset.pointer=key=/id, timestamp=/at"

// list turns "a1 b2" into an array of items with those ids and timestamps.
func list(items string) string {
	var all []string
	for item := range strings.FieldsSeq(items) {
		all = append(all, `{"id":"`+item[:1]+`","at":`+item[1:]+`}`)
	}
	return "[" + strings.Join(all, ",") + "]"
}
