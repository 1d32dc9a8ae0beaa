package main

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/io/confluent/resources"
)

// workerFlags describe the worker of a command that needs no Kafka.
type workerFlags struct {
	file       string
	pluginPath []string
	// keepListeners keeps the file's listeners setting, so that it is validated. Most commands serve nothing.
	keepListeners bool
}

func (f *workerFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.file, "worker", "", "a worker's `file`, for its converters, limits and plugin.path")
	command.Flags().StringSliceVar(&f.pluginPath, "plugin-path", nil, "`folders` of .wasm files, in place of plugin.path")
}

func (f *workerFlags) read() (file *configfile.File, err error) {
	if f.file == "" {
		file = configfile.New(configfile.Place{Path: "worker"})
		file.Config["file.allowed.paths"] = "."
		file.Config["offset.storage.file.filename"] = "unused"
	} else {
		file, err = configfile.Read(f.file)
		if err != nil {
			return nil, err
		}
	}
	if file.Config["bootstrap.servers"] == "" {
		file.Config["bootstrap.servers"] = "unused.invalid:9092"
	}
	if !f.keepListeners {
		file.Config["listeners"] = ""
	}
	if len(f.pluginPath) > 0 {
		file.Set("plugin.path", strings.Join(f.pluginPath, ","), configfile.Place{Path: "--plugin-path"})
	}
	return file, nil
}

func (c *cli) newWorker(ctx context.Context, check *checker, file *configfile.File) *host.Worker {
	worker, problems := host.New(ctx, host.Options{Config: file.Config, Classes: classes(), Log: c.log, Adjust: c.adjust})
	// If the user gave a connector's file as the worker's, that causes every other problem, so only that one is
	// reported.
	if i := slices.IndexFunc(problems, func(p host.Problem) bool { return p.Setting == "connector.class" }); i >= 0 {
		problems = problems[i : i+1]
	}
	check.report(file, problems)
	return worker
}

// An inspection is the worker's method that finds a config's problems.
type inspection func(*host.Worker, context.Context, map[string]string) []host.Problem

// inspectAll returns each connector's problems. Each inspection starts plugins, so several run at once.
// A connector that is not to start is only validated.
func inspectAll(ctx context.Context, worker *host.Worker, connectors []resources.Connection, inspect inspection) [][]host.Problem {
	problems := make([][]host.Problem, len(connectors))
	var inspections errgroup.Group
	inspections.SetLimit(runtime.GOMAXPROCS(0))
	for i, connector := range connectors {
		inspections.Go(func() error {
			if connector.Inactive != nil {
				problems[i] = worker.Validate(ctx, connector.Config)
			} else {
				problems[i] = inspect(worker, ctx, connector.Config)
			}
			return nil
		})
	}
	_ = inspections.Wait() // No inspection returns an error.
	return problems
}

// load creates the worker and reads the connectors' files. It reports every problem in all of them, and fails if any is
// an error. It returns the configs of the connectors to start.
func (c *cli) load(ctx context.Context, check *checker, workerFile *configfile.File, paths []string, inspect inspection) (*host.Worker, []map[string]string, error) {
	worker := c.newWorker(ctx, check, workerFile)

	var set resources.Set
	var connectors []resources.Connection
	for _, file := range check.read(&set, paths) {
		connectors = append(connectors, resources.Connection{File: file})
	}
	connectors = append(connectors, set.Connections()...)
	check.reportSet(&set)
	if len(connectors) == 0 && len(paths) > 0 && !check.failed {
		check.print(paths[0], host.Problem{Message: "none of the files holds a connection; streams and secrets are checked and used only with one", Warning: true})
	}

	var configs []map[string]string
	problems := inspectAll(ctx, worker, connectors, inspect)
	for i, connector := range connectors {
		if connector.Inactive != nil {
			check.print(connector.Inactive.At.String(), connector.Inactive.Problem)
			check.report(connector.File, problems[i])
			continue
		}
		check.report(connector.File, problems[i])
		if name := connector.Config["name"]; name != "" && slices.ContainsFunc(configs, func(other map[string]string) bool { return other["name"] == name }) {
			check.print(connector.Where("name"), host.Problem{Setting: "name", Message: "another connector has this name too"})
		}
		configs = append(configs, connector.Config)
	}
	if check.failed {
		return nil, nil, errReported
	}
	return worker, configs, nil
}
