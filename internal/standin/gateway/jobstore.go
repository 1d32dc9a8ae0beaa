package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// maxOpenJobs is how many jobs may be waiting for their completion.
	maxOpenJobs = 100_000
	// firstKey is the lowest key of partition 1. A key has its partition in the bits from 51 up.
	firstKey = 1<<51 + 1
	// keysPerJob leaves room for the keys of a job's process instance and element instance.
	keysPerJob = 3
)

// A jobStore holds the jobs that are not completed. It is safe for concurrent use.
// It has no timers: a lock or a backoff that is over ends when the job is next looked at.
type jobStore struct {
	answered func(JobStatus) // may be nil

	mu      sync.Mutex
	jobs    []*JobStatus // by key
	lastKey int64
	changed chan struct{} // closed and replaced when a job may be available sooner than it was
}

func newJobStore(answered func(JobStatus)) *jobStore {
	return &jobStore{answered: answered, lastKey: firstKey, changed: make(chan struct{})}
}

// create adds all of the jobs, or none.
func (s *jobStore) create(jobs ...Job) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.jobs)+len(jobs) > maxOpenJobs {
		return fmt.Errorf("the stand-in holds at most %d jobs that are not completed", maxOpenJobs)
	}
	for _, j := range jobs {
		s.lastKey += keysPerJob
		s.jobs = append(s.jobs, &JobStatus{Job: j, Key: s.lastKey, State: Activatable})
	}
	s.announce()
	return nil
}

func (s *jobStore) list() []JobStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	var all []JobStatus
	for _, j := range s.jobs {
		j.catchUp(now)
		all = append(all, *j)
	}
	return all
}

func (s *jobStore) skip(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	then := time.Now().Add(d)
	for _, j := range s.jobs {
		j.catchUp(then)
	}
	s.announce()
}

// An activation is the result of one look for jobs.
type activation struct {
	jobs []JobStatus
	// If there are none, it is worth looking again when changed is closed, or at nextDue unless that is zero.
	changed <-chan struct{}
	nextDue time.Time
}

// activate locks the oldest available jobs of a type, up to maxJobs of them.
// It takes no more once their variables would exceed maxBytes, but it always takes one.
func (s *jobStore) activate(jobType string, maxJobs, maxBytes int, timeout time.Duration) activation {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	result := activation{changed: s.changed}
	for _, j := range s.jobs {
		if j.Type != jobType {
			continue
		}
		j.catchUp(now)
		if j.State != Activatable {
			if j.isWaiting() && (result.nextDue.IsZero() || j.Until.Before(result.nextDue)) {
				result.nextDue = j.Until
			}
			continue
		}
		maxBytes -= len(j.Variables)
		if len(result.jobs) == maxJobs || maxBytes < 0 && len(result.jobs) > 0 {
			break
		}
		j.State = Activated
		j.Until = now.Add(timeout)
		j.Activations++
		result.jobs = append(result.jobs, *j)
	}
	if len(result.jobs) > 0 {
		s.announce() // Those who wait must learn when the new locks end.
	}
	return result
}

// complete ends a job. As in Zeebe, that needs no lock on it.
func (s *jobStore) complete(key int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, err := s.find(Complete, key, Activatable, Activated)
	if err != nil {
		return err
	}
	j := s.jobs[at]
	j.State = Completed
	s.jobs = slices.Delete(s.jobs, at, at+1)
	s.report(j)
	return nil
}

func (s *jobStore) fail(key int64, retries int32, backoff time.Duration, message string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, err := s.find(Fail, key, Activatable, Activated)
	if err != nil {
		return err
	}
	now := time.Now()
	j := s.jobs[at]
	j.State = Failed
	j.Retries = retries
	j.ErrorMessage = message
	j.Until = now.Add(backoff)
	j.catchUp(now)
	s.report(j)
	s.announce()
	return nil
}

func (s *jobStore) updateTimeout(key int64, timeout time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, err := s.find(UpdateTimeout, key, Activated)
	if err != nil {
		return err
	}
	s.jobs[at].Until = time.Now().Add(timeout)
	s.announce()
	return nil
}

// The methods below are called with s.mu held.

// find returns the index of a job that is in one of the states, or else Zeebe's rejection of the command.
func (s *jobStore) find(command Command, key int64, states ...JobState) (int, error) {
	at, exists := slices.BinarySearchFunc(s.jobs, key, func(j *JobStatus, key int64) int { return cmp.Compare(j.Key, key) })
	if !exists {
		return 0, noSuchJob(command, key)
	}
	j := s.jobs[at]
	j.catchUp(time.Now())
	if !slices.Contains(states, j.State) {
		return 0, wrongJobState(command, key, j.State)
	}
	return at, nil
}

func (s *jobStore) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *jobStore) report(j *JobStatus) {
	if s.answered != nil {
		s.answered(*j)
	}
}

// isWaiting reports whether the job becomes available at j.Until.
func (j *JobStatus) isWaiting() bool {
	return j.State == Activated || j.State == Failed && j.Retries > 0
}

// catchUp makes the job available if its lock or its backoff is over.
func (j *JobStatus) catchUp(now time.Time) {
	if j.isWaiting() && !now.Before(j.Until) {
		j.State = Activatable
	}
}
