package plugins

import (
	"context"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// quietPeriod is how long a folder must be unchanged before it is read, so that most copies are complete by then.
	quietPeriod = 100 * time.Millisecond
	// pollInterval catches changes that send no event: on network mounts, to a link's target, or in a folder created later.
	pollInterval = 2 * time.Second
)

// Watch scans whenever a folder changes, and calls changed after each scan that finds a difference. It returns when ctx ends.
func (r *Registry) Watch(ctx context.Context, changed func()) {
	if len(r.dirs) == 0 {
		return
	}
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if watcher, err := fsnotify.NewWatcher(); err != nil {
		r.log.Warn("plugin folders cannot be watched, so they are polled", "every", pollInterval, "error", err)
	} else {
		defer watcher.Close()
		events, overflows = watcher.Events, watcher.Errors
		for _, dir := range r.dirs {
			if err := watcher.Add(dir); err != nil {
				r.log.Warn("a folder of plugin.path cannot be watched, so it is polled", "folder", dir, "every", pollInterval, "error", err)
			}
		}
	}

	quiet, poll := time.NewTimer(0), time.Tick(pollInterval)
	touched := map[string]bool{}
	var previous fsnotify.Event
	var settled time.Time // when the last plugin that was written in place has been quiet for long enough
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			// A rename within the folders sends these two events. The renamed file is complete, so it needs no quiet period.
			renamed := previous.Has(fsnotify.Rename) && event.Has(fsnotify.Create)
			previous = event
			if isPlugin(event.Name) {
				touched[filepath.Clean(event.Name)] = true
				if !renamed {
					settled = time.Now().Add(quietPeriod)
				}
			}
			if renamed {
				quiet.Reset(time.Until(settled))
			} else {
				quiet.Reset(quietPeriod)
			}
			continue
		case err := <-overflows:
			r.log.Debug("events from the plugin folders were lost", "error", err)
		case <-quiet.C:
		case <-poll:
		}
		if r.scan(ctx, r.engine.Background(), touched) {
			changed()
		}
		previous = fsnotify.Event{}
		clear(touched)
	}
}
