package gateway

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// A Script takes the place of deployed processes. It says which jobs exist at the start, and which ones a message leads to.
// The zero value creates no job.
type Script struct {
	atStart   []Job
	onMessage map[string][]Job // by the message's name
}

// ReadScript reads a [Job] from each line that is not blank. A job that has the member "onMessage" is created
// each time that a message of that name is accepted, and gets that message's variables.
func ReadScript(in io.Reader) (Script, error) {
	script := Script{onMessage: map[string][]Job{}}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, defaultMaxMessageSize)
	number := 1
	for ; lines.Scan(); number++ {
		if err := script.add(bytes.TrimSpace(lines.Bytes())); err != nil {
			return Script{}, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return Script{}, fmt.Errorf("line %d: %w", number, err)
	}
	return script, nil
}

func (s *Script) add(line []byte) error {
	if len(line) == 0 {
		return nil
	}
	var entry struct {
		Job
		OnMessage string `json:"onMessage"`
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if !json.Valid(line) || decoder.Decode(&entry) != nil {
		return errors.New(`a line must be one JSON object with "type", and perhaps "customHeaders" (of strings), "variables", "retries" and "onMessage"`)
	}
	if entry.OnMessage != "" && entry.Variables != nil {
		return errors.New(`a job with "onMessage" gets its message's variables, so remove "variables"`)
	}
	j, err := entry.checked()
	if err != nil {
		return err
	}
	if entry.OnMessage == "" {
		s.atStart = append(s.atStart, j)
	} else {
		s.onMessage[entry.OnMessage] = append(s.onMessage[entry.OnMessage], j)
	}
	return nil
}

func (s *Script) jobsFor(m Message) []Job {
	var jobs []Job
	for _, j := range s.onMessage[m.Name] {
		j.Variables = m.Variables
		jobs = append(jobs, j)
	}
	return jobs
}
