package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/testing/connectortest"
)

// wantJudgement has a sink judge a response to a bulk of two records. want is the second one's outcome, a colon, and a part of its message.
func wantJudgement(t *testing.T, config string, status int, body string, mayRepeat bool, want string) []abi.Judgement {
	t.Helper()
	sink, err := configure(t, config)
	if err != nil {
		t.Fatal(err)
	}
	judgements := []abi.Judgement{{Outcome: abi.OutcomeOf(status)}, {Outcome: abi.OutcomeOf(status), MayRepeat: mayRepeat}}
	// In a plugin, reading a value as another kind is a crash.
	abi.StrictReaders = true
	defer func() { abi.StrictReaders = false }()
	sink.Judge(&abi.Response{Status: status, Document: connectortest.JSON(body)}, judgements)

	outcome, message, _ := strings.Cut(want, ": ")
	if got := judgements[1]; string(got.Outcome) != outcome || !strings.Contains(got.Message, message) || strings.Contains(got.Message, "private") {
		t.Errorf("%s, HTTP %d, %s:\n got %+v\nwant %s", config, status, body, got, want)
	}
	return judgements
}

func TestEachItemIsJudged(t *testing.T) {
	const conflict = "version_conflict_engine_exception"
	for _, c := range []struct {
		config, op   string
		status       int
		kind, reason string
		mayRepeat    bool
		want         string
	}{
		{op: "index", status: 201, want: "done"},
		{op: "delete", status: 404, want: "done"},
		{op: "delete", status: 404, kind: indexNotFound, want: "done"},
		{op: "delete", status: 404, kind: indexNotFound, reason: "no such index [a] and [require_alias] request flag is [true]", want: "fatal: create the index"},
		{op: "index", status: 404, kind: indexNotFound, want: "fatal: create the index"},
		{op: "index", status: 429, kind: "rejected_execution_exception", want: "temporary: status 429 (rejected_execution_exception)"},
		{op: "index", status: 503, kind: "unavailable_shards_exception", want: "temporary"},
		{op: "index", status: 403, kind: blocked, want: "temporary: blocked or closed"},
		{op: "index", status: 400, kind: "index_closed_exception", want: "temporary"},
		{op: "index", status: 400, kind: "validation_exception", want: "temporary"},
		{op: "index", status: 403, kind: "security_exception", want: "fatal: the rights"},
		{op: "index", status: 302, want: "fatal"},
		{op: "index", status: 200, kind: "exception", want: "fatal"},

		{op: "index", status: 409, kind: conflict, mayRepeat: true, want: "done"},
		{op: "index", status: 409, kind: conflict, want: "refused: has moved to another partition, or two topics share the index"},
		{op: "delete", status: 409, kind: conflict, want: "refused"},
		{op: "create", status: 409, kind: conflict, mayRepeat: true, want: "done"},
		{op: "create", status: 409, kind: conflict, want: "refused: set key.ignore=true"},
		{op: "update", status: 409, kind: conflict, mayRepeat: true, want: "temporary"},
		{config: "external.version.header=v", op: "index", status: 409, kind: conflict, want: "refused: the one in the header"},
		{config: "behavior.on.malformed.documents=ignore", op: "index", status: 409, kind: conflict, want: "refused"},

		{op: "index", status: 400, kind: "mapper_parsing_exception", want: "refused: (mapper_parsing_exception); compare"},
		{op: "index", status: 400, kind: "a private type", want: "refused: an unknown type"},
		{config: "behavior.on.malformed.documents=warn", op: "index", status: 400, kind: "document_parsing_exception", want: "done"},
		{config: "behavior.on.malformed.documents=warn errors.tolerance=all", op: "index", status: 400, kind: "document_parsing_exception", want: "refused"},
		{config: "behavior.on.malformed.documents=ignore", op: "index", status: 400, kind: "invalid_index_name_exception", want: "refused"},
		{config: "behavior.on.malformed.documents=ignore", op: "index", status: 400, kind: illegalArgument, reason: "pipeline with id [p] does not exist", want: "fatal: pipeline"},
	} {
		failure := ""
		if c.kind != "" {
			failure = fmt.Sprintf(`,"error":{"type":%q,"reason":%q}`, c.kind, c.reason+" private")
		}
		body := fmt.Sprintf(`{"items":[{"index":{"status":200}},{%q:{"status":%d%s}}]}`, c.op, c.status, failure)
		if first := wantJudgement(t, c.config, 200, body, c.mayRepeat, c.want)[0]; first.Outcome != abi.Done {
			t.Errorf("%s: the first record is %s", body, first.Outcome)
		}
	}
}

func TestAResponseThatDoesNotMatchTheBulkIsFatal(t *testing.T) {
	const good = `{"index":{"status":201}}`
	bodies := []string{"", "[]", "{}", `{"errors":false}`, `{"items":{}}`, `{"items":[` + good + `]}`, `{"items":[` + good + "," + good + "," + good + `]}`}
	for _, bad := range []string{"1", "{}", `{"index":1}`, `{"index":{}}`, `{"index":{"status":"201"}}`, `{"other":{"status":201}}`} {
		bodies = append(bodies, `{"items":[`+good+","+bad+`]}`)
	}
	for _, body := range bodies {
		if first := wantJudgement(t, "", 200, body, true, "fatal: each of the bulk's 2 actions")[0]; first.Outcome != abi.Fatal {
			t.Errorf("%s: the first record is %s", body, first.Outcome)
		}
	}
}

func TestAWholeBulkThatFails(t *testing.T) {
	failure := func(kind string) string { return `{"error":{"type":"` + kind + `","reason":"private"}}` }
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{429, failure("circuit_breaking_exception"), "temporary: circuit_breaking_exception"},
		{502, "<html>", "temporary"},
		{403, failure(blocked), "temporary"},
		{403, failure("security_exception"), "fatal"},
		{413, "", "refused: http.max_content_length"},
		{400, failure("x_content_parse_exception"), "refused: x_content_parse_exception"},
		{400, failure(illegalArgument), "fatal: check that connection.url"},
		{400, `{"error":"no handler found for private"}`, "fatal"},
		{404, "<html>", "fatal: check that connection.url"},
	} {
		wantJudgement(t, "behavior.on.malformed.documents=ignore", c.status, c.body, false, c.want)
	}
}
