package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/internal/resources"
)

// workerFlags describe the worker of a command that needs no Kafka.
type workerFlags struct {
	file       string
	pluginPath []string
	// serves keeps the file's listeners, whose problems are nothing to the other commands.
	serves bool
}

func (f *workerFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.file, "worker", "", "a worker's `file`, for its converters, limits and plugin.path")
	command.Flags().StringSliceVar(&f.pluginPath, "plugin-path", nil, "`folders` of .wasm files, in place of plugin.path")
}

func (f *workerFlags) read() (file *configfile.File, err error) {
	file = &configfile.File{Path: "worker", Config: map[string]string{"file.allowed.paths": ".", "offset.storage.file.filename": "unused"}}
	if f.file != "" {
		if file, err = configfile.Read(f.file); err != nil {
			return nil, err
		}
	}
	if file.Config["bootstrap.servers"] == "" {
		file.Config["bootstrap.servers"] = "unused.invalid:9092"
	}
	if !f.serves {
		file.Config["listeners"] = ""
	}
	if len(f.pluginPath) > 0 {
		file.Config["plugin.path"] = strings.Join(f.pluginPath, ",")
	}
	return file, nil
}

// A checker prints the problems in files, and remembers whether any was an error.
type checker struct {
	out    io.Writer
	log    hclog.Logger // takes the place of out, if it is set
	failed bool
}

// workerChecker is for a command that runs a worker, all of whose standard error is its log.
func (c *cli) workerChecker(command *cobra.Command) *checker {
	if c.json {
		return &checker{log: c.log}
	}
	return &checker{out: command.ErrOrStderr()}
}

func (k *checker) say(where string, p host.Problem) {
	severity, level := "warning", hclog.Warn
	if !p.Warning {
		severity, level, k.failed = "error", hclog.Error, true
	}
	if k.log != nil {
		k.log.Log(level, p.Error(), "at", where)
		return
	}
	fmt.Fprintf(k.out, "%s: %s: %v\n", where, severity, p)
}

func (k *checker) report(file *configfile.File, problems []host.Problem) {
	for _, p := range slices.Concat(file.Problems, problems) {
		k.say(file.Where(p.Setting), p)
	}
}

// reportSet prints what the set has found since it was last asked.
func (k *checker) reportSet(set *resources.Set) {
	for _, p := range set.TakeProblems() {
		k.say(p.At.String(), p.Problem)
	}
}

// read adds the files' resource documents to set, and returns the files that are flat configs.
func (k *checker) read(set *resources.Set, paths []string) (flat []*configfile.File) {
	for _, path := range paths {
		switch file, err := configfile.ReadAny(path); {
		case err != nil && k.log != nil:
			k.say(path, host.Problem{Message: err.Error()})
		case err != nil:
			fmt.Fprintln(k.out, err)
			k.failed = true
		case len(file.Documents) > 0:
			set.Add(file)
		default:
			flat = append(flat, file)
		}
	}
	k.reportSet(set)
	return flat
}

// readResources is read for files that are there for their streams and secrets alone.
func (k *checker) readResources(set *resources.Set, paths []string) {
	for _, file := range k.read(set, paths) {
		k.say(file.Path, host.Problem{Message: "it holds no resource documents, which start with kind: stream or kind: secret"})
	}
	set.DropConnections()
}

func (c *cli) newWorker(ctx context.Context, check *checker, file *configfile.File) *host.Worker {
	worker, problems := host.New(ctx, host.Options{Config: file.Config, Classes: classes(), Log: c.log, Adjust: c.adjust})
	check.report(file, problems)
	return worker
}

// An inspection is the worker's method that finds a config's problems.
type inspection func(*host.Worker, context.Context, map[string]string) []host.Problem

// load makes the worker and reads the connectors' files. It reports
// every problem in all of them, and fails if any is an error. It returns the configs that are to start.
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
		check.say(paths[0], host.Problem{Message: "none of the files holds a connection; streams and secrets are checked and used only with one", Warning: true})
	}

	var configs []map[string]string
	for _, connector := range connectors {
		if connector.Inactive != nil {
			check.say(connector.Inactive.At.String(), connector.Inactive.Problem)
			check.report(connector.File, worker.Validate(ctx, connector.Config))
			continue
		}
		check.report(connector.File, inspect(worker, ctx, connector.Config))
		if name := connector.Config["name"]; name != "" && slices.ContainsFunc(configs, func(other map[string]string) bool { return other["name"] == name }) {
			check.say(connector.Where("name"), host.Problem{Setting: "name", Message: "another connector has this name too"})
		}
		configs = append(configs, connector.Config)
	}
	if check.failed {
		return nil, nil, errReported
	}
	return worker, configs, nil
}
