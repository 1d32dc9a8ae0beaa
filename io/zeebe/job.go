package zeebe

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"

	"github.com/ferrule-connect/ferrule/internal/zeebewire"
)

var errNotObjects = errors.New("the job's customHeaders and variables must be JSON objects")

// A job is an activated job. Its members have the names and the order that Zeebe's Java client gives them.
type job struct {
	Key                      int64           `json:"key"`
	Type                     string          `json:"type"`
	CustomHeaders            json.RawMessage `json:"customHeaders"`
	ProcessInstanceKey       int64           `json:"processInstanceKey"`
	BpmnProcessID            string          `json:"bpmnProcessId"`
	ProcessDefinitionVersion int32           `json:"processDefinitionVersion"`
	ProcessDefinitionKey     int64           `json:"processDefinitionKey"`
	ElementID                string          `json:"elementId"`
	ElementInstanceKey       int64           `json:"elementInstanceKey"`
	TenantID                 string          `json:"tenantId"`
	Worker                   string          `json:"worker"`
	Retries                  int32           `json:"retries"`
	Deadline                 int64           `json:"deadline"`
	Variables                json.RawMessage `json:"variables"`
}

func jobOf(activated *pb.ActivatedJob) *job {
	return &job{
		Key:                      activated.Key,
		Type:                     activated.Type,
		CustomHeaders:            json.RawMessage(cmp.Or(activated.CustomHeaders, "{}")),
		ProcessInstanceKey:       activated.ProcessInstanceKey,
		BpmnProcessID:            activated.BpmnProcessId,
		ProcessDefinitionVersion: activated.ProcessDefinitionVersion,
		ProcessDefinitionKey:     activated.ProcessDefinitionKey,
		ElementID:                activated.ElementId,
		ElementInstanceKey:       activated.ElementInstanceKey,
		TenantID:                 zeebewire.String(activated, zeebewire.JobTenant),
		Worker:                   activated.Worker,
		Retries:                  activated.Retries,
		Deadline:                 activated.Deadline,
		Variables:                json.RawMessage(cmp.Or(activated.Variables, "{}")),
	}
}

// parseJob reads a job that is written as JSON, in which any member may be left out.
// The variables may also be JSON text in a string, as in the original connector's records.
func parseJob(text []byte) (*job, error) {
	j := jobOf(new(pb.ActivatedJob))
	err := json.Unmarshal(text, j)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return nil, fmt.Errorf("the job's %s has the wrong type, and must be %s", wrong.Field, wrong.Type)
	}
	if err != nil {
		// The library's own errors quote the text.
		return nil, errors.New(`a job must be a JSON object, such as {"key":1,"customHeaders":{"kafka-topic":"orders"},"variables":{}}`)
	}
	var quoted string
	if json.Unmarshal(j.Variables, &quoted) == nil {
		j.Variables = json.RawMessage(cmp.Or(quoted, "{}"))
	}
	return j, nil
}

// encode is the reverse of parseJob. It keeps every digit of the variables.
func (j *job) encode() ([]byte, error) {
	text, err := marshalPlain(j)
	if err != nil {
		return nil, errNotObjects
	}
	return text, nil
}

// marshalPlain is json.Marshal without its escapes for HTML.
func marshalPlain(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
