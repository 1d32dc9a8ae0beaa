package plugins

import (
	"context"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settle is how long a folder must be quiet before it is read, so that most copies are whole by then.
	settle = 100 * time.Millisecond
	// rescan catches what sends no event: network mounts, a link's target, a folder that is made later.
	rescan = 2 * time.Second
)

// Watch scans whenever a folder changes, and calls changed after each scan that found something. It returns when ctx ends.
func (r *Registry) Watch(ctx context.Context, changed func()) {
	if len(r.dirs) == 0 {
		return
	}
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if watcher, err := fsnotify.NewWatcher(); err != nil {
		r.log.Warn("plugin folders cannot be watched, so they are polled", "every", rescan, "error", err)
	} else {
		defer watcher.Close()
		events, overflows = watcher.Events, watcher.Errors
		for _, dir := range r.dirs {
			if err := watcher.Add(dir); err != nil {
				r.log.Warn("a folder of plugin.path cannot be watched, so it is polled", "folder", dir, "every", rescan, "error", err)
			}
		}
	}

	quiet, poll := time.NewTimer(0), time.NewTicker(rescan)
	defer quiet.Stop()
	defer poll.Stop()
	touched := map[string]bool{}
	var previous fsnotify.Event
	var settled time.Time // when the last plugin that was written in place has been quiet for long enough
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			// A rename within the folders is these two events, and what it puts in place is whole.
			renamed := previous.Has(fsnotify.Rename) && event.Has(fsnotify.Create)
			if previous = event; isPlugin(event.Name) {
				if touched[filepath.Clean(event.Name)] = true; !renamed {
					settled = time.Now().Add(settle)
				}
			}
			if renamed {
				quiet.Reset(time.Until(settled))
			} else {
				quiet.Reset(settle)
			}
			continue
		case err := <-overflows:
			r.log.Debug("events from the plugin folders were lost", "error", err)
		case <-quiet.C:
		case <-poll.C:
		}
		if r.scan(ctx, r.engine.Background(), touched) {
			changed()
		}
		previous = fsnotify.Event{}
		clear(touched)
	}
}
