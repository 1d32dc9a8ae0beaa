package zeebe

import (
	"reflect"
	"strings"
	"testing"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/jsonvalue"
	"github.com/ferrule-connect/ferrule/internal/zeebewire"
)

const toOrders = `{"kafka-topic":"orders"}`

func activatedJob(customHeaders, variables string) *pb.ActivatedJob {
	j := &pb.ActivatedJob{
		Key: 2251799813685260, Type: "kafka", CustomHeaders: customHeaders, ProcessInstanceKey: 2251799813685251, BpmnProcessId: "order",
		ProcessDefinitionVersion: 2, ProcessDefinitionKey: 2251799813685249, ElementId: "ship", ElementInstanceKey: 2251799813685259,
		Worker: "kafka-connector", Retries: 3, Deadline: 1767225600000, Variables: variables,
	}
	j.ProtoReflect().SetUnknown(zeebewire.EncodeString(zeebewire.JobTenant, "<default>"))
	return j
}

func TestTheValueInEachFormat(t *testing.T) {
	const variables = `{"price":1.50,"id":12345678901234567890123,"ratio":0.12345678901234567891,"note":"<é>\\uD83D\\uDE00"}`
	const head = `{"key":2251799813685260,"type":"kafka","customHeaders":{"kafka-topic":"orders"},"processInstanceKey":2251799813685251,` +
		`"bpmnProcessId":"order","processDefinitionVersion":2,"processDefinitionKey":2251799813685249,"elementId":"ship",` +
		`"elementInstanceKey":2251799813685259,"tenantId":"<default>","worker":"kafka-connector","retries":3,"deadline":1767225600000,`
	for format, want := range map[string]string{
		formatString: head + `"variables":"{\"price\":1.50,\"id\":12345678901234567890123,\"ratio\":0.12345678901234567891,\"note\":\"<é>\\\\uD83D\\\\uDE00\"}",` +
			`"variablesAsMap":{"price":1.5,"id":12345678901234567890123,"ratio":0.12345678901234568,"note":"<é>\\uD83D\\uDE00"}}`,
		formatJSON:      head + `"variables":` + variables + `}`,
		formatVariables: variables,
	} {
		s := mustConfigureSource(t, props{valueFormat: format})
		in := s.input(jobOf(activatedJob(toOrders, variables)))
		if in.Err != nil {
			t.Fatal(in.Err)
		}
		r := in.Record
		got := string(jsonvalue.Append(nil, r.Value.Value))
		if format == formatString {
			got = r.Value.Text()
		}
		if got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", format, got, want)
		}
		if r.Topic != "orders" || r.Key.Int() != 2251799813685260 || r.Key.Schema.Type != abi.KindInt64 || r.Key.Schema.Optional || len(r.Headers) != 0 {
			t.Errorf("%s: got %+v", format, r)
		}

		// A dead letter, and a record of the original connector, can be given to `try`.
		lines := []string{string(in.Raw)}
		if format != formatVariables {
			lines = append(lines, got)
		}
		for _, line := range lines {
			if again, err := s.Prepare([]byte(line)); err != nil || !reflect.DeepEqual(again, *r) {
				t.Errorf("%s: %s makes another record (%v)", format, line, err)
			}
		}
	}
}

func TestHeadersFromVariables(t *testing.T) {
	s := mustConfigureSource(t, props{headerVariables: "trace : traceparent, price, tags, nothing, absent, trace"})
	in := s.input(jobOf(activatedJob(toOrders, `{"price":1.50,"trace":"a\"b","tags":["x",{"y":true}],"nothing":null}`)))
	var got []string
	for _, h := range in.Record.Headers {
		got = append(got, h.Name+"="+h.Text())
	}
	if want := `traceparent=a"b price=1.50 tags=["x",{"y":true}] trace=a"b`; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJobsThatMakeNoRecord(t *testing.T) {
	s := mustConfigureSource(t, props{valueFormat: formatJSON, topicHeader: "to"})
	deep := strings.Repeat("[", 20) + strings.Repeat("]", 20)
	for line, want := range map[string]string{
		`{"customHeaders":{"kafka-topic":"` + private + `"}}`: "custom header to,",
		`{"customHeaders":{"to":""}}`:                         "names no topic",
		`{"customHeaders":{"to":7}}`:                          "names no topic",
		`{}`:                                                  "names no topic",
		`{"customHeaders":["` + private + `"]}`:               "must be JSON objects",
		`{"variables":"{` + private + `"}`:                    "must be JSON objects",
		`{"variables":7}`:                                     "must be JSON objects",
		`{"variables":{"a":` + deep + `}}`:                    "nests too deeply",
		`{"key":"` + private + `"}`:                           "key has the wrong type",
		private:                                               "must be a JSON object",
	} {
		_, err := s.Prepare([]byte(line))
		expect(t, err, "fatal", want)
	}
}
