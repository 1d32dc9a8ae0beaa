package connector

import (
	"context"
	"errors"

	"github.com/ferrule-connect/ferrule/abi"
)

// ErrPluginReplaced says that a [Plugin] is being replaced, so what it has made must be made again.
// When a writer returns it, the task starts again from its last commit, and does not count as failed.
var ErrPluginReplaced = errors.New("the task's plugins are being replaced")

// A Plugin is one build of a connector that is a Wasm module, configured for one task. It is safe for concurrent use.
// Its calls only compute. Their errors fail the task, unless they are a [TemporaryError] or [ErrPluginReplaced].
type Plugin interface {
	Traits() abi.Traits
	// Judge lets a sink change the judgements, which are those of a request's records and all have the same outcome.
	Judge(ctx context.Context, response *abi.Response, judgements []abi.Judgement) error
	// Next asks a source what to fetch.
	Next(ctx context.Context, offset abi.Value) (abi.Poll, error)
	// Parse has a source make records of a response. The page's memory is its own.
	Parse(ctx context.Context, offset abi.Value, response *abi.Response) (abi.Page, error)
}

// Plugins are the builds that serve a task, one after another.
type Plugins interface {
	// Current returns the build that serves now. It waits while there is none. Only [Reader.Read] may call it.
	Current(ctx context.Context) (Plugin, error)
	// IsOutdated reports whether another build has taken the place of this one.
	IsOutdated(Plugin) bool
}

// A Rehearser is a source that `ferrule try` gives responses to, in place of inputs.
type Rehearser interface {
	// Rehearse returns a function that is called with each response's body in turn. That returns
	// the request which would have fetched it, to be printed as JSON, and what is read from it.
	Rehearse(Plugin) func(ctx context.Context, body []byte) (request any, inputs []Input, err error)
}
