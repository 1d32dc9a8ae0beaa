package zeebe

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/zeebewire"
)

const (
	// renewalsPerLock is how often a lock is renewed within its time. One renewal can then fail without harm.
	renewalsPerLock = 3
	// minRenewalInterval keeps a very short lock from flooding Zeebe.
	minRenewalInterval = 50 * time.Millisecond
	// closeTimeout is how long a task that stops goes on answering for its jobs.
	closeTimeout = 5 * time.Second
)

// A keeper looks after the jobs that a task holds. Each job has a goroutine, so the requests about one job never cross.
type keeper struct {
	source *source
	client *client
	task   connector.Task

	// outages gets a temporary error while answers keep failing, and nil when one of those has passed.
	outages chan error
	// fatal gets the first error that must end the task.
	fatal chan error

	requests    *semaphore.Weighted
	cannotRenew atomic.Bool
	// unanswered counts the settled jobs for which the task stopped before Zeebe had the answer.
	unanswered atomic.Int64

	stopping chan struct{}   // closed when no more jobs will be settled
	ctx      context.Context // ends when no more requests may be made
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

func newKeeper(s *source, c *client, task connector.Task) *keeper {
	k := &keeper{
		source:   s,
		client:   c,
		task:     task,
		outages:  make(chan error, 1),
		fatal:    make(chan error, 1),
		requests: semaphore.NewWeighted(int64(s.to.inFlight)),
		stopping: make(chan struct{}),
	}
	k.ctx, k.cancel = context.WithCancel(context.Background())
	return k
}

// keep looks after a job in the background, and then releases it from held.
func (k *keeper) keep(j *heldJob, held *heldJobs) {
	k.running.Go(func() {
		defer held.release(j)
		if k.awaitSettling(j) {
			k.answer(j)
		} else {
			k.giveBack(j)
		}
	})
}

// awaitSettling renews a job's lock until the job is settled. It returns false if the task stops first.
func (k *keeper) awaitSettling(j *heldJob) (isSettled bool) {
	renewals := time.NewTicker(max(k.source.lockTime/renewalsPerLock, minRenewalInterval))
	defer renewals.Stop()
	for {
		select {
		case <-j.settled:
			return true
		case <-k.stopping:
			return len(j.settled) > 0
		case <-renewals.C:
			k.renew(j)
		}
	}
}

// renew makes one attempt to renew a job's lock. Nothing is lost if the lock runs out: Zeebe then offers the job again,
// and still takes this task's completion. So no failure here ends the task.
func (k *keeper) renew(j *heldJob) {
	if k.cannotRenew.Load() {
		return
	}
	lockTime := k.source.lockTime
	sentAt := k.source.to.now()
	r, err := k.call(func(ctx context.Context) error {
		request := zeebewire.NewTimeoutUpdate(j.key, lockTime.Milliseconds())
		return k.client.conn.Invoke(ctx, zeebewire.UpdateJobTimeout, request, new(emptypb.Empty))
	})
	if err != nil {
		return
	}
	switch r.Code() {
	case codes.OK:
		j.lockedUntil.Store(new(sentAt.Add(lockTime)))
	case codes.NotFound, codes.FailedPrecondition:
		j.lockedUntil.Store(new(time.Time))
	case codes.Unimplemented:
		k.stopRenewing("that needs Zeebe 8.4 or later")
	case codes.PermissionDenied:
		k.stopRenewing("the connector is not allowed to update jobs")
	}
}

func (k *keeper) stopRenewing(reason string) {
	if k.cannotRenew.Swap(true) {
		return
	}
	message := "locks on jobs cannot be renewed, as " + reason + "; if other workers take the same types of job, raise " + jobTimeout
	k.task.Log.Warn(message)
	k.task.Notice(jobTimeout, message)
}

// call makes one attempt at a request, once fewer than the limit are open.
func (k *keeper) call(send func(context.Context) error) (reply, error) {
	if err := k.requests.Acquire(k.ctx, 1); err != nil {
		return reply{}, err
	}
	defer k.requests.Release(1)
	return k.client.call(k.ctx, send)
}

// close answers for the jobs that are settled, and gives the others back. No job may be kept or settled after it is called.
func (k *keeper) close() {
	timeout := time.AfterFunc(closeTimeout, k.cancel)
	close(k.stopping)
	k.running.Wait()
	timeout.Stop()
	k.cancel()
	if n := k.unanswered.Load(); n > 0 {
		k.task.Log.Warn("the task stops before Zeebe has the answers for some jobs, so their records may be written again", "count", n)
	}
}
