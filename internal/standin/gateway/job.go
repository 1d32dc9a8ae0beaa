package gateway

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"time"
)

const defaultRetries = 3

// A Job is what a process would create at a service task.
type Job struct {
	Type          string            `json:"type"`
	CustomHeaders map[string]string `json:"customHeaders"`
	Variables     json.RawMessage   `json:"variables"` // an object; {} when empty
	Retries       int32             `json:"retries"`   // 3 when 0
}

// A JobState is where a job is in its life, in Zeebe's words.
type JobState string

// The states of a job.
const (
	Activatable JobState = "ACTIVATABLE"
	Activated   JobState = "ACTIVATED"
	// Failed is a job that waits out its backoff, or that has no retries left. Zeebe raises an incident for the latter.
	Failed    JobState = "FAILED"
	Completed JobState = "COMPLETED"
)

// A JobStatus is a job as it is at one moment. Its Retries are those that are left.
type JobStatus struct {
	Job
	Key          int64
	State        JobState
	Activations  int
	ErrorMessage string // of its last failure
	// Until is the end of an activated job's lock, or of a failed job's backoff.
	Until time.Time
}

// A Command is a request about a job, by the name that Zeebe's errors give it.
type Command string

// The commands that the stand-in knows.
const (
	Activate      Command = "ACTIVATE"
	Complete      Command = "COMPLETE"
	Fail          Command = "FAIL"
	UpdateTimeout Command = "UPDATE_TIMEOUT"
)

// checked returns the job with its defaults, or says why Zeebe could not have made it.
func (j Job) checked() (Job, error) {
	if j.Type == "" {
		return j, errors.New("a job needs a type")
	}
	if j.Retries < 0 {
		return j, errors.New("a job's retries cannot be negative")
	}
	j.Retries = cmp.Or(j.Retries, defaultRetries)
	if j.CustomHeaders == nil {
		j.CustomHeaders = map[string]string{}
	}
	if len(j.Variables) == 0 {
		j.Variables = json.RawMessage("{}")
	}
	var compact bytes.Buffer
	if json.Compact(&compact, j.Variables) != nil || compact.Bytes()[0] != '{' {
		return j, errors.New("a job's variables must be a JSON object")
	}
	j.Variables = compact.Bytes()
	return j, nil
}

// CreateJob makes a job available to workers.
func (s *Server) CreateJob(j Job) error {
	j, err := j.checked()
	if err != nil {
		return err
	}
	return s.jobs.create(j)
}

// Jobs returns the jobs that are not completed, oldest first.
func (s *Server) Jobs() []JobStatus { return s.jobs.list() }

// SkipTime ends the locks and backoffs that would end within d, as if that time had passed.
func (s *Server) SkipTime(d time.Duration) { s.jobs.skip(d) }
