package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
)

// module returns a build of a transform from text such as Mask@2. Text after a plus gives it other bytes in the same version.
func module(text string) Module {
	name, version, _ := strings.Cut(text, "@")
	version, _, _ = strings.Cut(version, "+")
	build := Build{Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(text))), Name: name, Version: version}
	return Module{Build: build, Provides: []Provided{{Role: abi.Transform, Types: []string{name}}}}
}

// A world is a cluster whose workers act at once. Only the type Bundled is bundled.
type world struct {
	t          *testing.T
	standalone bool
	state      State
	now        time.Time
	folders    map[string]map[string]string // by worker and path
	members    []string
	configs    map[string]Config
	names      map[string]string // the text of each build, by hash
	// A build refuses a stage whose setting "refuse" is its version, and is not ready while it is in unready.
	unready map[string]bool
}

func newWorld(t *testing.T) *world {
	return &world{
		t: t, state: State{}.Clone(), now: time.Unix(1e9, 0), folders: map[string]map[string]string{}, configs: map[string]Config{},
		names: map[string]string{Bundled.Hash: "bundled"}, unready: map[string]bool{},
	}
}

func (w *world) tick() time.Time {
	w.now = w.now.Add(time.Second)
	return w.now
}

func (w *world) module(text string) Module {
	w.names[module(text).Build.Hash] = text
	return module(text)
}

func (w *world) sync(worker, changedPath string, deleted ...Build) {
	folder := Folder{Worker: worker, Standalone: w.standalone, Deleted: deleted}
	for path, text := range w.folders[worker] {
		folder.Files = append(folder.Files, File{Module: w.module(text), Path: path, Changed: path == changedPath})
	}
	w.state.Catalog.Sync(folder, w.members, w.tick())
}

// start starts or restarts a worker whose folder has the builds, in files that are called a, b and so on.
func (w *world) start(worker string, builds ...string) {
	w.folders[worker] = map[string]string{}
	for i, text := range builds {
		w.folders[worker][string(rune('a'+i))] = text
	}
	w.restart(worker)
}

func (w *world) restart(worker string) {
	w.stop(worker)
	w.members = append(w.members, worker)
	w.sync(worker, "")
}

func (w *world) stop(worker string) {
	w.members = slices.DeleteFunc(w.members, func(name string) bool { return name == worker })
}

// write puts a build in a file, or deletes the file if text is empty.
func (w *world) write(worker, path, text string) {
	var deleted []Build
	if old, exists := w.folders[worker][path]; exists {
		deleted = append(deleted, module(old).Build)
	}
	w.folders[worker][path] = text
	if text == "" {
		delete(w.folders[worker], path)
	}
	w.sync(worker, path, deleted...)
}

// configure gives a connector stages such as m=Mask or m=Mask@2,fields:card.
func (w *world) configure(connector string, stages ...string) {
	config := Config{Connector: connector, Revision: w.tick().String(), Trials: true}
	for _, text := range stages {
		parts := strings.Split(text, ",")
		alias, typeName, _ := strings.Cut(parts[0], "=")
		request := Request{Stage: Stage{Role: abi.Transform, Alias: alias}, Settings: map[string]string{}}
		request.Stage.Type, request.Stage.Pin, _ = strings.Cut(typeName, "@")
		if request.Stage.Type == "Bundled" {
			request.Stage.BundledType = "Bundled"
		}
		for _, setting := range parts[1:] {
			name, value, _ := strings.Cut(setting, ":")
			request.Settings[name] = value
		}
		config.Stages = append(config.Stages, request)
	}
	w.configs[connector] = config
}

func (w *world) check(proposed Connector) error {
	for _, s := range proposed.Slots {
		if w.unready[w.names[s.Serving.Build.Hash]] {
			return &NotReadyError{Reason: "not ready"}
		}
		if version, isSet := s.Serving.Settings["refuse"]; isSet && version == s.Serving.Build.Version {
			return errors.New("told to refuse")
		}
	}
	return nil
}

// settle lets each connector take its next steps, and returns the last error. The state goes through JSON, as it does in a topic.
func (w *world) settle() (last error) {
	for _, name := range slices.Sorted(maps.Keys(w.configs)) {
		for steps := 0; ; steps++ {
			current := w.state.Connectors[name]
			before, _ := json.Marshal(current)
			next, err := current.Next(w.state.Catalog, w.configs[name], w.tick(), w.check)
			if after, _ := json.Marshal(current); string(after) != string(before) || steps > 50 {
				w.t.Fatalf("after %d steps, Next has not settled, or has changed its receiver", steps)
			}
			if next.Is(current) {
				last = cmp.Or(err, last)
				break
			}
			w.state.Connectors[name] = next
		}
	}
	w.state.Tidy(func(name string) bool { return w.configs[name].Connector != "" }, w.members, w.now)
	text, err := json.Marshal(w.state)
	var stored State
	if err := errors.Join(err, json.Unmarshal(text, &stored)); err != nil {
		w.t.Fatal(err)
	}
	w.state = stored.Clone()
	return last
}

func (w *world) slot(connector, alias string) Slot {
	c := w.state.Connectors[connector]
	i := slices.IndexFunc(c.Slots, func(s Slot) bool { return s.Stage.Alias == alias })
	if i < 0 {
		w.t.Fatalf("%s has no stage %s", connector, alias)
	}
	return c.Slots[i]
}

// crash ends a stage's trial. The survivor is the alternative with that index, and the connector holds if there is none.
func (w *world) crash(connector, alias string, alternative int) {
	s := w.slot(connector, alias)
	crash := Crash{Stage: s.Stage, Tried: s.Serving, Reason: "it crashed"}
	if alternatives := s.Alternatives(); alternative >= 0 && alternative < len(alternatives) {
		crash.Survivor = &alternatives[alternative]
	}
	w.state.Connectors[connector] = w.state.Connectors[connector].Crash(w.state.Catalog, crash, w.tick())
}

func (w *world) pass(connector, alias string) {
	s := w.slot(connector, alias)
	w.state.Connectors[connector] = w.state.Connectors[connector].Pass(s.Stage, s.Serving, w.tick())
}

func (w *world) rollBack(connector, alias string) (err error) {
	w.state.Connectors[connector], err = w.state.Connectors[connector].RollBack(w.state.Catalog, alias, w.tick())
	return err
}

func (w *world) allow(connector, build string) (err error) {
	w.state.Connectors[connector], err = w.state.Connectors[connector].Allow(build, w.tick())
	return err
}

// describe returns each stage's build and settings. A question mark follows one on trial, and an exclamation mark one that holds.
func (w *world) describe(connector string) string {
	var stages []string
	for _, s := range w.state.Connectors[connector].Slots {
		text := w.names[s.Serving.Build.Hash]
		for _, name := range slices.Sorted(maps.Keys(s.Serving.Settings)) {
			text += "," + name + ":" + s.Serving.Settings[name]
		}
		switch {
		case s.Held != "":
			text += "!"
		case s.OnTrial():
			text += "?"
		}
		stages = append(stages, text)
	}
	return strings.Join(stages, " ")
}
