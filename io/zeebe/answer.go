package zeebe

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"google.golang.org/grpc/codes"

	"github.com/ferrule-connect/ferrule/internal/failure"
)

const (
	// answerTimeout is how long the answer for one job is retried.
	answerTimeout = 5 * time.Minute
	// quietAttempts is how often an answer may fail before the task's status shows an outage.
	quietAttempts = 2
)

// A rejectionError says that Zeebe will never carry out a command for this job, although it may for others.
type rejectionError struct{ error }

// answer completes or fails a job that is settled.
func (k *keeper) answer(j *heldJob) {
	var err error
	if j.failure != "" {
		err = k.retry("failing", j, k.failRequest(j, max(j.retries-1, 0), k.source.backoff, j.failure))
	} else {
		err = k.complete(j)
	}
	switch {
	case err == nil:
	case k.ctx.Err() != nil:
		k.unanswered.Add(1)
	case failure.IsTemporary(err), errors.As(err, new(rejectionError)):
		k.task.Log.Warn("Zeebe has not taken the answer for a job, so its record may be written again", "error", err)
	default:
		offer(k.fatal, err)
	}
}

func (k *keeper) complete(j *heldJob) error {
	err := k.retry("completing", j, func(ctx context.Context) error {
		_, err := k.client.gateway.CompleteJob(ctx, &pb.CompleteJobRequest{JobKey: j.key})
		return err
	})
	if !errors.As(err, new(rejectionError)) {
		return err
	}
	// Such a job would come back after each lock, and be written each time. With no retries it becomes an incident instead.
	k.task.Log.Error("Zeebe refuses to complete a job, so the job is failed with no retries", "error", err)
	return k.retry("failing", j, k.failRequest(j, 0, 0, "Kafka has this job's record, but Zeebe refuses to complete the job: "+err.Error()))
}

// giveBack lets another task have a job at once, with all of its retries. It makes one attempt, since the lock ends anyway.
func (k *keeper) giveBack(j *heldJob) {
	// Another worker may have a job whose lock is over. Failing a job that has no retries would raise an incident.
	if j.retries < 1 || !k.source.to.now().Before(*j.lockedUntil.Load()) {
		return
	}
	_ = k.attempt(k.failRequest(j, j.retries, 0, "Ferrule's task has stopped before Kafka had this job; no retry is used up"))
}

// failRequest returns a request that is safe to repeat, because it gives the number of retries that are left.
func (k *keeper) failRequest(j *heldJob, retries int32, backoff time.Duration, message string) func(context.Context) error {
	request := &pb.FailJobRequest{JobKey: j.key, Retries: retries, RetryBackOff: backoff.Milliseconds(), ErrorMessage: strings.ToValidUTF8(message, "?")}
	return func(ctx context.Context) error {
		_, err := k.client.gateway.FailJob(ctx, request)
		return err
	}
}

// retry sends a request through an outage, until answerTimeout is over or the keeper is closed.
func (k *keeper) retry(doing string, j *heldJob, send func(context.Context) error) error {
	now := k.source.to.now
	giveUpAt := now().Add(answerTimeout)
	delays := newRetryDelays()
	for failures := 0; ; failures++ {
		err := k.attempt(send)
		if err == nil {
			if failures > quietAttempts {
				offer(k.outages, nil)
			}
			return nil
		}
		err = fmt.Errorf("%s job %d: %w", doing, j.key, err)
		if !failure.IsTemporary(err) || k.ctx.Err() != nil || now().After(giveUpAt) {
			return err
		}
		if failures >= quietAttempts {
			offer(k.outages, err)
		}
		pause(k.ctx, delays.NextBackOff())
	}
}

// attempt sends a request about a job once. It returns nil, a temporary error, a rejectionError or a fatal error.
func (k *keeper) attempt(send func(context.Context) error) error {
	r, err := k.call(send)
	if err != nil {
		return err
	}
	to := k.source.to
	wasRejected := rejected.MatchString(r.Message())
	switch {
	case r.Code() == codes.NotFound:
		// An earlier attempt has arrived after all, another worker has completed the job, or its process has moved on.
		return nil
	case r.Code() == codes.FailedPrecondition && wasRejected:
		// The job is failed already, by an earlier attempt or by another worker.
		return nil
	case wasRejected && r.Code() != codes.PermissionDenied && r.Code() != codes.Unauthenticated:
		return rejectionError{to.explain(r, "the broker's log has the cause")}
	default:
		return to.classify(r)
	}
}
