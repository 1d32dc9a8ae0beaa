package metrics

import (
	"maps"
	"slices"
	"time"
)

// A Notice is something about a running task that its operator should know, such as a mask that matches nothing.
// Its JSON form is stored in the status topic and shown by the REST API.
type Notice struct {
	// Source is what has raised it: a stage, or a setting.
	Source  string `json:"source"`
	Message string `json:"message"`
	// Count is how often the source has raised a notice, and At is when it last did.
	Count int64     `json:"count"`
	At    time.Time `json:"at"`
}

// Notice sets the notice of a source, and reports whether it is that source's first.
func (t *Task) Notice(source, message string) (first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.notices[source]
	t.notices[source] = Notice{Source: source, Message: message, Count: before.Count + 1, At: time.Now().UTC()}
	return before.At.IsZero()
}

// CountNotice adds to a source's count, and leaves its notice as it is.
func (t *Task) CountNotice(source string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	notice := t.notices[source]
	notice.Count++
	t.notices[source] = notice
}

// ClearNotice takes a source's notice out of the status. Its count stays.
func (t *Task) ClearNotice(source string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if notice, ok := t.notices[source]; ok {
		notice.Message = ""
		t.notices[source] = notice
	}
}

// Notices returns the notices that are not cleared, ordered by source.
func (t *Task) Notices() (notices []Notice) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, source := range slices.Sorted(maps.Keys(t.notices)) {
		if notice := t.notices[source]; notice.Message != "" {
			notices = append(notices, notice)
		}
	}
	return notices
}
