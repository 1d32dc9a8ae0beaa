package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/configfile"
)

// workerFlags describe the worker of a command that needs no Kafka.
type workerFlags struct {
	file       string
	pluginPath []string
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
	if len(f.pluginPath) > 0 {
		file.Config["plugin.path"] = strings.Join(f.pluginPath, ",")
	}
	return file, nil
}

// A checker prints the problems in files, and remembers whether any was an error.
type checker struct {
	out    io.Writer
	failed bool
}

func (k *checker) report(file *configfile.File, problems []host.Problem) {
	for _, p := range slices.Concat(file.Problems, problems) {
		severity := "warning"
		if !p.Warning {
			severity, k.failed = "error", true
		}
		fmt.Fprintf(k.out, "%s: %s: %v\n", file.Where(p.Setting), severity, p)
	}
}

// load makes the worker and reads the connectors' files, each of which adjust may change.
// It prints every problem in all of them to out, and fails if any is an error.
func (c *cli) load(ctx context.Context, out io.Writer, workerFile *configfile.File, paths []string, adjust func(map[string]string) error) (*host.Worker, []map[string]string, error) {
	check := checker{out: out}
	worker, problems := host.New(ctx, host.Options{Config: workerFile.Config, Classes: classes(), Log: c.log})
	check.report(workerFile, problems)

	var configs []map[string]string
	for _, path := range paths {
		file, err := configfile.Read(path)
		if err == nil && adjust != nil {
			if err = adjust(file.Config); err != nil {
				err = fmt.Errorf("%s: error: %w", path, err)
			}
		}
		if err != nil {
			fmt.Fprintln(out, err)
			check.failed = true
			continue
		}
		if c.offline {
			check.report(file, worker.Validate(ctx, file.Config))
		} else {
			check.report(file, worker.Probe(ctx, file.Config))
		}
		configs = append(configs, file.Config)
	}
	if check.failed {
		return nil, nil, errReported
	}
	return worker, configs, nil
}
