package http

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/failure"
	"github.com/ferrule-connect/ferrule/internal/httpapi"
)

// failuresBeforeRemaking is how often the request of a build that has been replaced may fail, before the new build makes it again.
// The old build's request may be what the server fails on, and the new build the fix for that.
const failuresBeforeRemaking = 5

type writer struct {
	sink    *sink
	client  *httpapi.Client
	plugins connector.Plugins
}

func (s *sink) Open(task connector.Task) (connector.Writer, error) {
	return &writer{sink: s, client: s.api.NewClient(len(s.lanes), task.Log), plugins: task.Plugins}, nil
}

// Write sends one request, with those of the messages whose outcome is still open.
func (w *writer) Write(ctx context.Context, messages []connector.Message) error {
	open := make([]*message, 0, len(messages))
	for i := range messages {
		if m := messages[i].Payload.(*message); !m.isDone && m.refusal == nil {
			open = append(open, m)
		}
	}
	if len(open) > 0 {
		if err := w.send(ctx, open); err != nil {
			return w.checkBuild(open[0], err)
		}
	}
	for i := range messages {
		if refusal := messages[i].Payload.(*message).refusal; refusal != nil {
			return refusal
		}
	}
	return nil
}

// checkBuild returns err, unless the message is to be made again.
func (w *writer) checkBuild(m *message, err error) error {
	if !failure.IsTemporary(err) {
		return err
	}
	m.failures++
	if m.failures >= failuresBeforeRemaking && w.plugins.IsOutdated(m.plugin) {
		return connector.ErrPluginReplaced
	}
	return err
}

func (w *writer) send(ctx context.Context, messages []*message) error {
	judgements := make([]abi.Judgement, len(messages))
	for i, m := range messages {
		judgements[i].MayRepeat = m.wasSent || m.sentBelow > 0
		if !m.wasSent {
			judgements[i].SentBelow = m.sentBelow
		}
	}
	response, err := w.client.Do(ctx, join(messages))
	if err == nil {
		err = w.judge(ctx, messages[0].plugin, response, judgements)
	}
	// The server may have a message now, unless it has said that it refuses it.
	for i, m := range messages {
		m.wasSent = m.wasSent || err != nil || judgements[i].Outcome != abi.Refused
	}
	if err != nil {
		return err
	}
	return w.settle(messages, response, judgements)
}

func (w *writer) judge(ctx context.Context, plugin connector.Plugin, response *abi.Response, judgements []abi.Judgement) error {
	for i := range judgements {
		judgements[i].Outcome = abi.OutcomeOf(response.Status)
	}
	traits := plugin.Traits()
	if !traits.Judges {
		return nil
	}
	if traits.ReadsJSON {
		if err := w.sink.api.ReadJSON(response, w.sink.maxDepth); err != nil {
			return err
		}
	}
	return plugin.Judge(ctx, response, judgements)
}

// settle notes each message's outcome, and returns an error if any is still open.
func (w *writer) settle(messages []*message, response *abi.Response, judgements []abi.Judgement) error {
	if i := slices.IndexFunc(judgements, func(j abi.Judgement) bool { return j.Outcome == abi.Fatal }); i >= 0 {
		return w.explain(response, judgements[i])
	}
	// When a whole request is refused, any one of its records may be the cause. The host finds it by halving.
	isTaken := func(j abi.Judgement) bool { return j.Outcome != abi.Refused }
	if len(messages) > 1 && !slices.ContainsFunc(judgements, isTaken) {
		return &connector.RecordError{Err: w.explain(response, judgements[0])}
	}

	var outage error
	// A message that follows a failed one of its key is sent again too, or the retry would undo it.
	isRetried := map[uint64]bool{}
	for i, m := range messages {
		switch j := judgements[i]; {
		case j.Outcome == abi.Temporary:
			isRetried[m.key] = true
			if outage == nil {
				outage = &connector.TemporaryError{Err: w.explain(response, j)}
			}
		case isRetried[m.key]:
		case j.Outcome == abi.Refused:
			m.refusal = &connector.RecordError{Err: w.explain(response, j)}
		default:
			m.isDone = true
		}
	}
	return outage
}

// explain returns an error of no particular kind, since the judgement decides that.
func (w *writer) explain(response *abi.Response, j abi.Judgement) error {
	described := w.sink.api.Describe(response)
	switch {
	case j.Message != "":
		return fmt.Errorf("%s: %s", described, j.Message)
	case j.Outcome != abi.OutcomeOf(response.Status):
		return fmt.Errorf("%s, which the plugin judges as %s", described, j.Outcome)
	case j.Outcome == abi.Fatal:
		return w.sink.api.Explain(response)
	default:
		return errors.New(described)
	}
}

func (w *writer) Close() error {
	w.client.Close()
	return nil
}
