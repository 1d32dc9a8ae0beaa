package zeebe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/camunda/zeebe/clients/go/v8/pkg/pb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/zeebewire"
)

const (
	// longPoll is how long the gateway may hold a request for jobs while there are none.
	longPoll = 10 * time.Second
	// noLongPoll asks the gateway to answer at once.
	noLongPoll = -time.Millisecond
	// idleInterval is the least time from one request that finds no job to the next. A gateway can have long polling switched off.
	idleInterval = 250 * time.Millisecond
)

// A poll is what a poller hands to Read: inputs, of which there may be none, or an error.
type poll struct {
	inputs []connector.Input
	err    error
}

// A poller activates the jobs of one type. It asks for more only when the host has taken the last ones.
type poller struct {
	source  *source
	client  *client
	keeper  *keeper
	jobType string
	held    *heldJobs
	// batchLimit is the most jobs to ask for at once. It is lowered after a reply that was too large.
	batchLimit int
}

// run polls until ctx ends, or until it has handed over a fatal error.
func (p *poller) run(ctx context.Context, polls chan<- poll) {
	handOver := func(result poll) {
		select {
		case polls <- result:
		case <-ctx.Done():
		}
	}
	delays := newRetryDelays()
	// The first request does not wait, and nor does one after an outage. So the task's status soon shows that Zeebe answers.
	wait := noLongPoll
	for ctx.Err() == nil {
		room, err := p.held.awaitRoom(ctx, p.source.maxActive)
		if err != nil {
			return
		}
		began := time.Now()
		inputs, err := p.activate(ctx, min(room, p.batchLimit), wait)
		// A reply comes in parts, so there can be both jobs and an error.
		if len(inputs) > 0 || err == nil {
			handOver(poll{inputs: inputs})
		}
		if err != nil {
			handOver(poll{err: fmt.Errorf("activating jobs of type %s: %w", p.jobType, err)})
			if !failure.IsTemporary(err) {
				return
			}
			wait = noLongPoll
			pause(ctx, delays.NextBackOff())
			continue
		}
		if len(inputs) == 0 && wait == longPoll {
			pause(ctx, idleInterval-time.Since(began))
		}
		wait = longPoll
		delays.Reset()
	}
}

// activate makes one request for jobs, and returns the inputs of those that the task did not hold already.
func (p *poller) activate(ctx context.Context, maxJobs int, wait time.Duration) (inputs []connector.Input, _ error) {
	s := p.source
	request := &pb.ActivateJobsRequest{
		Type:              p.jobType,
		Worker:            s.worker,
		Timeout:           s.lockTime.Milliseconds(),
		MaxJobsToActivate: int32(maxJobs),
		FetchVariable:     s.variables,
		RequestTimeout:    wait.Milliseconds(),
	}
	request.ProtoReflect().SetUnknown(zeebewire.EncodeString(zeebewire.ActivationTenant, s.to.tenant))
	// The jobs of a request that is given up stay locked, so it gets more time than other requests do.
	timeout := max(wait, 0) + max(s.to.timeout, longTimeout)
	r, err := p.client.callFor(ctx, timeout, func(ctx context.Context) error {
		stream, err := p.client.gateway.ActivateJobs(ctx, request, grpc.MaxCallRecvMsgSize(s.maxReply))
		for err == nil {
			var part *pb.ActivateJobsResponse
			part, err = stream.Recv()
			inputs = append(inputs, p.hold(part.GetJobs())...)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if err != nil {
		return inputs, err
	}

	switch {
	case tooLarge.MatchString(r.Message()):
		p.batchLimit = max(maxJobs/2, 1)
		return inputs, s.to.temporary(r, "fewer jobs are asked for now; if this continues, raise "+maxMessageSize+", or fetch fewer variables with "+jobVariables)
	case r.Code() == codes.OK && len(inputs) == p.batchLimit:
		p.batchLimit = min(p.batchLimit+1, s.maxActive)
	}
	return inputs, s.to.classify(r)
}

// hold hands the new ones of some activated jobs to the keeper, and returns their inputs.
func (p *poller) hold(jobs []*pb.ActivatedJob) []connector.Input {
	lockedUntil := p.source.to.now().Add(p.source.lockTime)
	var inputs []connector.Input
	for _, activated := range jobs {
		held, isNew := p.held.add(attemptID{activated.Key, activated.Retries}, lockedUntil)
		if !isNew {
			continue
		}
		p.keeper.keep(held, p.held)
		in := p.source.input(jobOf(activated))
		in.Handle = held
		inputs = append(inputs, in)
	}
	return inputs
}
