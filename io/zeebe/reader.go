package zeebe

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// A reader works on one task's jobs. A poller for each type activates them, and the keeper holds each one until Zeebe
// has its answer.
type reader struct {
	source *source
	client *client
	keeper *keeper

	polls       chan poll
	stopPolling context.CancelFunc
	polling     sync.WaitGroup
}

var _ connector.Settler = (*reader)(nil)

func (s *source) Open(task connector.Task, _ map[string]string) (connector.Reader, error) {
	client, err := s.to.newClient(task.Log)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &reader{source: s, client: client, keeper: newKeeper(s, client, task), polls: make(chan poll), stopPolling: stop}
	for _, jobType := range s.typesOf(task) {
		p := &poller{source: s, client: client, keeper: r.keeper, jobType: jobType, held: newHeldJobs(), batchLimit: s.maxActive}
		r.polling.Go(func() { p.run(ctx, r.polls) })
	}
	return r, nil
}

func (r *reader) Read(ctx context.Context) ([]connector.Input, error) {
	// Once jobs cannot be completed, each further record would be written again later.
	if len(r.keeper.fatal) > 0 {
		return nil, <-r.keeper.fatal
	}
	select {
	case p := <-r.polls:
		return p.inputs, p.err
	case err := <-r.keeper.outages:
		return nil, err
	case err := <-r.keeper.fatal:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Judge implements [connector.Settler].
func (r *reader) Judge(in *connector.Input, f connector.Failure) (goOn bool) {
	held := in.Handle.(*heldJob)
	switch {
	case errors.Is(f.Err, errNoTopic):
		held.failure = "Ferrule cannot write this job to Kafka: " + f.Err.Error()
	case kafka.IsBadTopic(f.Err):
		held.failure = fmt.Sprintf("Ferrule cannot write this job to the topic in its custom header %s: %v", r.source.topicHeader, f.Err)
	case !f.Tolerated:
		return false
	case f.DeadLettered:
		// The dead letter holds the whole job, so the job is completed.
	case in.Err != nil || failure.IsRecord(f.Err):
		held.failure = "Ferrule cannot write this job to Kafka: " + f.Err.Error()
	default:
		// A plugin's own words could show a secret from its settings. The host hides those only in what it prints itself.
		held.failure = "Ferrule cannot make a record of this job; with errors.log.enable=true, the connector's log has the cause"
	}
	return true
}

// Settle implements [connector.Settler].
func (r *reader) Settle(in *connector.Input) { in.Handle.(*heldJob).settle() }

// Refuse implements [connector.Settler]. The task is ending, and Close gives the job back with the others.
func (r *reader) Refuse(*connector.Input) {}

// Close stops the pollers first, so that they do not activate the jobs that the keeper gives back.
func (r *reader) Close() error {
	r.stopPolling()
	r.polling.Wait()
	r.keeper.close()
	return r.client.close()
}
