package rest

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/builds"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/dryrun"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/sample"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
)

const (
	// maxPreviews bounds the memory of samples, modules and instances.
	maxPreviews = 2

	defaultPreviewRecords = 1000
	maxPreviewRecords     = 10_000

	// sampleTimeout is for reading a sink's records, and compareTimeout for running them. Both end answerTime before the request does.
	sampleTimeout  = 20 * time.Second
	compareTimeout = 40 * time.Second
	answerTime     = 3 * time.Second
)

// A previewBody compares a module with the builds that serve a connector. Its lists are never null.
type previewBody struct {
	Name   string         `json:"name"`
	Build  buildBody      `json:"build"`
	Stages []previewStage `json:"stages"`
	Notes  []string       `json:"notes"`
	Report *dryrun.Report `json:"report"`
}

// A previewStage is a stage that the module takes over in a preview.
type previewStage struct {
	Stage   string    `json:"stage"`
	Serving buildBody `json:"serving"`
}

// preview runs a connector's latest records through its serving builds, and again with the module in the body.
func (a *api) preview(r *request, s cluster.Status) (any, error) {
	if !a.Config.Preview {
		return nil, refuse(http.StatusForbidden, "this worker runs no previews; set plugin.preview.enable=true in its file")
	}
	if err := r.checkQuery("file", "sha256", "records", "show_content"); err != nil {
		return nil, err
	}
	limit, err := previewRecords(r)
	if err != nil {
		return nil, err
	}
	if !a.previewing.TryAcquire(1) {
		r.header.Set("Retry-After", "5")
		return nil, refuse(http.StatusServiceUnavailable, "the worker is running %d previews already; try again", maxPreviews)
	}
	defer a.previewing.Release(1)
	module, err := a.readModule(r)
	if err != nil {
		return nil, err
	}
	requestEnd, _ := r.Context().Deadline() // The guard has set one.
	ctx, cancel := context.WithDeadline(r.Context(), requestEnd.Add(-answerTime))
	defer cancel()

	c, err := a.ParseForTry(ctx, s.Definition)
	if err != nil {
		return nil, refuse(http.StatusConflict, "there is no serving build to compare with, because this worker cannot run the connector: %s", c.Hide(err.Error()))
	}
	body := &previewBody{Name: r.name(), Build: bodyOf(builds.Describe(module).Build), Notes: []string{}}
	candidate, err := a.bindCandidate(ctx, c, module, body)
	if err != nil {
		return nil, err
	}
	samples, err := a.takeSamples(ctx, c, s, limit, body)
	if err != nil {
		return nil, err
	}
	showContent := r.flag("show_content")
	a.Log.Info("previewing a plugin", "connector", c.Name, "plugin", module.String(), "show_content", showContent, "client", r.RemoteAddr)
	comparing, stop := context.WithTimeout(ctx, compareTimeout)
	defer stop()
	body.Report, err = dryrun.Preview(comparing, c, candidate, samples, showContent)
	if err != nil {
		return nil, refuse(http.StatusConflict, "%s", c.Hide(err.Error()))
	}
	return body, nil
}

func previewRecords(r *request) (int, error) {
	query := r.URL.Query()
	if !query.Has("records") {
		return defaultPreviewRecords, nil
	}
	limit, err := strconv.Atoi(query.Get("records"))
	if err != nil || limit < 1 || limit > maxPreviewRecords {
		return 0, badRequest("records must be a whole number from 1 to %d", maxPreviewRecords)
	}
	return limit, nil
}

// bindCandidate returns the connector's program with the module in each stage whose type it provides, and lists those in body.
func (a *api) bindCandidate(ctx context.Context, c *config.Connector, module *sandbox.Module, body *previewBody) (*pipeline.Program, error) {
	own := a.Cluster.Rollout(c.Name)
	choices := map[*pipeline.Stage]pipeline.Choice{}
	for stage, serving := range c.Program.Choices() {
		query := a.Config.Query(stage)
		if slot, exists := own.Slot(query); exists {
			query = slot.Stage
		}
		if serving.Plugin.Bundled {
			query.BundledType = serving.Plugin.Types[0]
		}
		plugin, isProvided := builds.PluginIn(module, query)
		if !isProvided {
			continue
		}
		if stage.Role == abi.Source {
			return nil, badRequest("a source cannot be previewed, because the worker keeps its records and not its responses; give `ferrule try` some responses instead")
		}
		// A new build gets the config's settings, even if the serving one has gone back to earlier ones.
		choices[stage] = pipeline.Choice{Plugin: plugin, Settings: stage.Raw}
		c.NoteChoice(choices[stage])
		body.Stages = append(body.Stages, previewStage{Stage: stage.String(), Serving: bodyOf(builds.Describe(serving.Plugin.Module).Build)})
		if query.Pin != "" && query.Pin != module.Manifest.Version {
			body.Notes = append(body.Notes, fmt.Sprintf("the %v is pinned to version %s, so a push would not change it", stage, query.Pin))
		}
	}
	if len(choices) == 0 {
		var types []string
		for _, p := range module.Manifest.Provides {
			types = append(types, fmt.Sprintf("the %s %s", p.Role, p.Types[0]))
		}
		return nil, badRequest("%s uses nothing that the module provides, which is %s; check the file and the connector's name", c.Name, strings.Join(types, ", "))
	}
	candidate, found := c.Program.With(choices)
	found.Add(candidate.Check(ctx)...)
	if problems := c.Problems(candidate, found); problems.Err() != nil {
		return nil, badRequest("the candidate cannot run the connector's settings, so a push would be refused too: %v", problems.Err())
	}
	return candidate, nil
}

// takeSamples returns a connector's latest records, of which there is at least one. It adds to the notes in body.
func (a *api) takeSamples(ctx context.Context, c *config.Connector, s cluster.Status, limit int, body *previewBody) ([]dryrun.Sample, error) {
	if c.Source != nil {
		inputs := a.RecentInputs(c.Name, limit)
		if len(inputs) == 0 {
			return nil, a.noInputs(c.Name, s)
		}
		if limit > sample.MaxRecentInputs {
			body.Notes = append(body.Notes, fmt.Sprintf("a worker keeps at most %d inputs of a source", sample.MaxRecentInputs))
		}
		return dryrun.SamplesOfSource(c, inputs), nil
	}
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	records, shortfall, err := sample.FromTopics(ctx, c, limit)
	switch {
	case err != nil:
		return nil, refuse(http.StatusBadGateway, "the connector's topics cannot be read with its consumer's settings: %s", c.Hide(err.Error()))
	case len(records) == 0:
		return nil, refuse(http.StatusConflict, "the topics of %s have no records to compare; send some, or use `ferrule try` with a file of records", c.Name)
	case shortfall != "":
		body.Notes = append(body.Notes, "fewer records were read than asked for: "+shortfall)
	}
	return dryrun.SamplesOfSink(c, records), nil
}

// noInputs names the workers that may have a sample of a source. Workers do not call each other, and no record goes to the cluster's topics.
func (a *api) noInputs(name string, s cluster.Status) error {
	var others []string
	for _, share := range s.Shares {
		if share.Worker != a.Cluster.Self().Name {
			others = append(others, share.Worker)
		}
	}
	if len(others) > 0 {
		return refuse(http.StatusConflict, "a source's latest inputs are kept only by the workers that read them, and this one has none of %s; ask %s, with --url", name, strings.Join(others, " or "))
	}
	return refuse(http.StatusConflict, "%s has read nothing since its tasks came to this worker, so there is nothing to compare; wait until it has, or use `ferrule try` with a file of records", name)
}
