package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
)

const (
	// stopTimeout is how long a change of offsets waits for a stopped connector's tasks to end.
	stopTimeout      = 30 * time.Second
	stopPollInterval = 50 * time.Millisecond
)

type offsetsBody struct {
	Offsets []offsetBody `json:"offsets"`
}

// An offsetBody is one partition's offset. In a request, a null Offset deletes the stored offset.
type offsetBody struct {
	Partition map[string]any `json:"partition"`
	Offset    map[string]any `json:"offset"`
}

// An offsetStore reads and changes one connector's offsets.
type offsetStore interface {
	list(context.Context) ([]offsetBody, error)
	alter(context.Context, []offsetBody) error
	reset(context.Context) error
}

// withOffsets calls use with the connector's offset store, and hides the connector's secrets in any error.
func (a *api) withOffsets(r *request, use func(offsetStore) error) error {
	s, err := a.find(r)
	if err != nil {
		return err
	}
	// Offsets can be read and changed while a plugin is missing or broken.
	c := a.Config.ParseConnector(s.Config)
	switch {
	case c.Sink == nil && c.Source == nil || c.Resolved.Problems.Err() != nil: // The group id may come from a provider.
		err = fmt.Errorf("this worker cannot read the connector's config: %w", cmp.Or(c.Resolved.Problems.Err(), c.Err()))
	case c.Sink != nil:
		err = use(sinkOffsets{a, c})
	default:
		err = use(sourceOffsets{a.Cluster, c})
	}
	if _, refused := errors.AsType[*refusal](err); refused || err == nil {
		return err
	}
	return errors.New(c.Hide(err.Error()))
}

func (a *api) offsets(r *request) (any, error) {
	body := offsetsBody{[]offsetBody{}}
	err := a.withOffsets(r, func(store offsetStore) error {
		offsets, err := store.list(r.Context())
		body.Offsets = append(body.Offsets, offsets...)
		return err
	})
	return body, err
}

func (a *api) alterOffsets(r *request) (any, error) {
	var body offsetsBody
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if len(body.Offsets) == 0 {
		return nil, badRequest("the body names no offsets; give them in the shape in which GET returns them")
	}
	return a.changeOffsets(r, "altered", func(store offsetStore) error { return store.alter(r.Context(), body.Offsets) })
}

func (a *api) resetOffsets(r *request) (any, error) {
	return a.changeOffsets(r, "reset", func(store offsetStore) error { return store.reset(r.Context()) })
}

func (a *api) changeOffsets(r *request, done string, change func(offsetStore) error) (any, error) {
	if err := a.awaitIdle(r); err != nil {
		return nil, err
	}
	if err := a.withOffsets(r, change); err != nil {
		return nil, err
	}
	a.Log.Info("offsets "+done, "connector", r.name(), "client", r.RemoteAddr)
	return map[string]string{"message": "The offsets for this connector have been " + done + " successfully"}, nil
}

// awaitIdle waits until all of the connector's tasks have stopped, so that no commit can overwrite the change.
func (a *api) awaitIdle(r *request) error {
	ctx, cancel := context.WithTimeout(r.Context(), stopTimeout)
	defer cancel()
	for {
		switch s, err := a.find(r); {
		case err != nil:
			return err
		case s.Target != cluster.Stopped:
			return badRequest("offsets can be changed only while the connector is STOPPED; PUT /connectors/%s/stop first", r.name())
		case s.Idle() && a.Cluster.Health() == nil: // A worker outside the group cannot see other workers' tasks.
			return nil
		}
		select {
		case <-ctx.Done():
			return refuse(http.StatusConflict, "the connector's tasks have not all stopped yet; try again")
		case <-time.After(stopPollInterval):
			a.sync(ctx)
		}
	}
}
