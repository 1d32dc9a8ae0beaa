package http

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/httpapi"
)

const (
	// maxInputs is the most that one Read returns. The rest of a page waits for the next.
	maxInputs = 1000
	maxWait   = 31 * 24 * time.Hour
	// idleWait is the wait after a response that has left the offset where it was, if the plugin asks for none.
	// Without it, a plugin that makes no progress would flood the server and the topic.
	idleWait = time.Second
	// maxEmptyPages is how many responses in a row may have no record before they too are followed by idleWait.
	maxEmptyPages = 100
	// swapInterval is how often a reader that waits looks for a new build, which need not keep to the old one's wait.
	swapInterval = time.Second
)

type reader struct {
	cursor  cursor
	client  *httpapi.Client
	plugins connector.Plugins
	unread  []connector.Input
	// due is when the plugin is asked for the next request, and last is the build that has said so.
	due        time.Time
	last       connector.Plugin
	emptyPages int
}

func (s *source) Open(task connector.Task, offsets map[string]string) (connector.Reader, error) {
	return &reader{cursor: cursor{source: s, offset: offsets[partition]}, client: s.api.NewClient(1, task.Log), plugins: task.Plugins}, nil
}

func (r *reader) Read(ctx context.Context) ([]connector.Input, error) {
	if len(r.unread) == 0 {
		// When the plugin is replaced in the middle of a poll, the offset has not moved, and the next one polls again.
		if err := r.poll(ctx); err != nil && !errors.Is(err, connector.ErrPluginReplaced) {
			return nil, err
		}
	}
	inputs := r.unread[:min(len(r.unread), maxInputs)]
	r.unread = r.unread[len(inputs):]
	if len(r.unread) == 0 {
		r.unread = nil
	}
	return inputs, nil
}

// poll waits until the next request is due, and then fetches and parses one page with one build of the plugin.
func (r *reader) poll(ctx context.Context) error {
	for time.Now().Before(r.due) && !r.plugins.IsOutdated(r.last) {
		select {
		case <-time.After(min(time.Until(r.due), swapInterval)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	plugin, err := r.plugins.Current(ctx)
	if err != nil {
		return err
	}
	r.last, r.due = plugin, time.Time{}
	poll, err := r.cursor.next(ctx, plugin)
	if err != nil {
		return err
	}
	if poll.Request == nil {
		r.wait(poll.WaitMillis)
		return nil
	}
	response, err := r.fetch(ctx, plugin, poll.Request)
	if err != nil {
		return err
	}
	before := r.cursor.offset
	inputs, wait, err := r.cursor.advance(ctx, plugin, response)
	if err != nil {
		return err
	}
	r.emptyPages++
	if len(inputs) > 0 && !inputs[0].IsOffsetOnly {
		r.emptyPages = 0
	}
	if wait <= 0 && (r.cursor.offset == before || r.emptyPages > maxEmptyPages) {
		wait = idleWait.Milliseconds()
	}
	r.unread = inputs
	r.wait(wait)
	return nil
}

func (r *reader) wait(millis int64) {
	r.due = time.Now().Add(time.Duration(min(max(millis, 0), maxWait.Milliseconds())) * time.Millisecond)
}

// fetch returns only a response that the plugin parses.
func (r *reader) fetch(ctx context.Context, plugin connector.Plugin, asked *abi.Request) (*abi.Response, error) {
	api := r.cursor.source.api
	request, err := api.NewRequest(asked, http.MethodGet)
	if err != nil {
		return nil, fmt.Errorf("the plugin's next request cannot be sent: %w", err)
	}
	response, err := r.client.Do(ctx, &request)
	if err != nil {
		return nil, err
	}
	if abi.OutcomeOf(response.Status) != abi.Done && !slices.Contains(plugin.Traits().Statuses, response.Status) {
		return nil, api.Explain(response)
	}
	return response, nil
}

func (r *reader) Close() error {
	r.client.Close()
	return nil
}
