package task

import (
	"context"
	"errors"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
)

// plugins are a task's [connector.Plugins].
type plugins struct{ task *Task }

func (p plugins) Current(ctx context.Context) (connector.Plugin, error) {
	for held := false; ; held = true {
		if err := p.task.takeNewest(ctx, held); err != nil {
			return nil, err
		}
		if plugin, err := p.task.processor.Plugin(); !errors.Is(err, pipeline.ErrHeld) {
			return plugin, err
		}
	}
}

func (p plugins) IsOutdated(plugin connector.Plugin) bool {
	return plugin.(*pipeline.Plugin).Build() != p.task.newest.Load().Build()
}
