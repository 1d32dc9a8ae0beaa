package pipeline

import "time"

const (
	// A call starts with firstLimit records. It then takes as many as should make an answer of answerBytes,
	// so that a plugin which makes large results from small records needs little memory of its own.
	firstLimit  = 8
	answerBytes = 2 << 20
	// A call also aims to take no more than one in deadlineShare of its deadline.
	deadlineShare = 5
	// quickCallsToGrow is how many quick calls double a ceiling.
	quickCallsToGrow = 100
)

// A pace says how many records the next crossing of a call takes.
type pace struct {
	limit int
	// ceiling is set once a crossing has missed its deadline. It grows slowly, because a few quick records say little of the next.
	ceiling, quickCalls int
}

// answered adapts the limit to a crossing that has succeeded.
func (p *pace) answered(records, bytes int, took, deadline time.Duration) {
	bySize := records * answerBytes / max(1, bytes)
	byTime := float64(records) * (deadline / deadlineShare).Seconds() / max(took, time.Microsecond).Seconds()
	p.limit = max(1, int(min(float64(bySize), byTime)))
	if p.ceiling == 0 {
		return
	}
	if records < p.ceiling {
		p.limit = min(p.limit, p.ceiling)
		return
	}
	p.quickCalls++
	if p.limit < 2*p.ceiling {
		p.quickCalls = 0
	}
	if p.quickCalls == quickCallsToGrow {
		p.ceiling, p.quickCalls = 2*p.ceiling, 0
	}
	p.limit = min(p.limit, p.ceiling)
}

// timedOut adapts the limit to a crossing that has missed its deadline after so many records.
func (p *pace) timedOut(done int) {
	p.ceiling, p.quickCalls = max(1, done/deadlineShare), 0
	p.limit = p.ceiling
}
