package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/io/confluent/resources"
)

type tryFlags struct {
	worker     workerFlags
	resources  []string
	connection string
	envelope   bool
}

func (c *cli) tryCommand() *cobra.Command {
	var flags tryFlags
	var watch bool
	command := &cobra.Command{
		Use:   "try CONNECTOR [RECORDS]",
		Short: "Show what a connector makes of some records, with no Kafka",
		Long: "Take records from a file, or from standard input, through a connector's converters, transforms and mapper.\n" +
			"Each line is one record's value. One line of JSON is printed for each result.\n" +
			"For a sink that is a plugin, a result is the HTTP request, which is not sent. For a source that is a plugin, each line is\n" +
			"the body of a response, and the request that would have fetched it is printed before its records.",
		Args: cobra.MatchAll(asInUsage, func(_ *cobra.Command, args []string) error {
			if hasEnding(args[0], ".jsonl", ".ndjson") || len(args) == 2 && hasEnding(args[1], ".properties", ".yaml", ".yml") {
				return errors.New("name one connector's file, and then the records; a worker's file goes after --worker, and streams or secrets after --resources")
			}
			return nil
		}),
		RunE: func(command *cobra.Command, args []string) error {
			// A read from a terminal cannot be cancelled, so a signal exits at once. There is no pending work to finish.
			status := exitFailed
			if watch {
				status = 0
			}
			defer context.AfterFunc(command.Context(), func() { os.Exit(status) })()

			records := "-"
			if len(args) == 2 {
				records = args[1]
			}
			if watch {
				return c.watch(command, &flags, args[0], records)
			}
			return c.try(command, &flags, args[0], func() (io.ReadCloser, error) { return openRecords(records) })
		},
	}
	flags.worker.addTo(command)
	command.Flags().BoolVar(&flags.envelope, "envelope", false, "read whole records, as kcat -J prints them")
	command.Flags().BoolVar(&watch, "watch", false, "run again whenever a plugin or one of the files changes")
	command.Flags().StringArrayVar(&flags.resources, "resources", nil, "a `file` with the connection's streams or secrets; may be repeated")
	command.Flags().StringVar(&flags.connection, "connection", "", "the `name` of the connection to try, where the file holds several")
	return command
}

func hasEnding(path string, endings ...string) bool {
	return slices.Contains(endings, strings.ToLower(filepath.Ext(path)))
}

func openRecords(path string) (io.ReadCloser, error) {
	if path != "-" {
		return os.Open(path)
	}
	if isatty.IsTerminal(os.Stdin.Fd()) {
		fmt.Fprintln(os.Stderr, "type one record a line; Ctrl-D ends them")
	}
	return io.NopCloser(os.Stdin), nil
}

func (c *cli) try(command *cobra.Command, flags *tryFlags, path string, open func() (io.ReadCloser, error)) error {
	worker, config, err := c.loadOne(command.Context(), command.ErrOrStderr(), flags, path)
	if err != nil {
		return err
	}
	in, err := open()
	if err != nil {
		return err
	}
	defer in.Close()
	failed, err := worker.Try(command.Context(), config, host.TryOptions{In: in, Envelope: flags.envelope, Out: command.OutOrStdout()})
	if err == nil && failed > 0 {
		return errReported
	}
	return err
}

// loadOne is like load, for the one connector to try, whether it is active or not. It connects to nothing.
func (c *cli) loadOne(ctx context.Context, out io.Writer, flags *tryFlags, path string) (*host.Worker, map[string]string, error) {
	workerFile, err := flags.worker.read()
	if err != nil {
		return nil, nil, err
	}
	check := &checker{out: out}
	worker := c.newWorker(ctx, check, workerFile)

	var set resources.Set
	check.readResources(&set, slices.DeleteFunc(slices.Clone(flags.resources), func(other string) bool { return other == path }))
	files := check.read(&set, []string{path})
	if check.failed {
		return nil, nil, errReported
	}
	if len(files) == 0 {
		name, err := chooseConnection(set.ConnectionNames(), flags.connection)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		if connection, ok := set.Connection(name); ok {
			files = append(files, connection.File)
		}
		check.reportSet(&set)
	} else if len(flags.resources) > 0 || flags.connection != "" {
		return nil, nil, fmt.Errorf("%s is a flat config; --resources and --connection go with a kind: connection document", path)
	}
	for _, file := range files {
		check.report(file, worker.Validate(ctx, file.Config))
	}
	if check.failed {
		return nil, nil, errReported
	}
	return worker, files[0].Config, nil
}

func chooseConnection(names []string, wanted string) (string, error) {
	switch {
	case len(names) == 0:
		return "", errors.New("it holds no connection; name the connection's file, and give this one with --resources")
	case wanted == "" && len(names) == 1:
		return names[0], nil
	case slices.Contains(names, wanted):
		return wanted, nil
	}
	return "", fmt.Errorf("choose one of its connections with --connection: %s", strings.Join(names, ", "))
}
