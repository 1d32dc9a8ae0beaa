package delivery

import (
	"github.com/ferrule-connect/ferrule/host/internal/metrics"
	"github.com/ferrule-connect/ferrule/internal/failure"
)

// deadLetterService is the name of the DLQ in errors and outages.
const deadLetterService = "dead letter queue"

// A Delivery writes what a task's records have become, and tells the [Tracker] what is acknowledged.
type Delivery interface {
	// Deliver takes the batch over, and never waits.
	Deliver(*Batch)
	// Close cancels whatever is still pending, and waits for the writes to return.
	Close()
}

// A Task is what a delivery needs of its task. The functions are called with the tracker's lock held, so they must not call the tracker.
type Task struct {
	Tracker *Tracker
	Stats   *metrics.Task
	// Reject applies the error policy to a record that the other side has refused.
	Reject func(r *Record, cause error)
	// Settle is told of each record whose results, or whose dead letter, are all acknowledged.
	Settle func(*Record)
	// Fail is told why the task must end, perhaps more than once.
	Fail func(error)
}

// search writes the items. If the other side refuses them, it writes each half in turn,
// until the item at fault is alone. It hands that one to refused, and goes on with the rest.
func search[T any](items []T, write func([]T) error, refused func(T, error) error) error {
	err := write(items)
	if !failure.IsRecord(err) {
		return err
	}
	if len(items) == 1 {
		return refused(items[0], err)
	}
	half := len(items) / 2
	if err := search(items[:half], write, refused); err != nil {
		return err
	}
	return search(items[half:], write, refused)
}
