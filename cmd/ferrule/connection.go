package main

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/internal/java/regex"
	"github.com/ferrule-connect/ferrule/io/confluent/resources"
)

type scanFlags struct {
	worker                  workerFlags
	name, template          string
	include, exclude, props []string
}

// A scan holds the parsed flags of the scan command.
type scan struct {
	worker           workerFlags
	draft            resources.Draft
	include, exclude []*regex.Pattern
}

func (c *cli) connectionCommand() *cobra.Command {
	return group("connection", "Write a Confluent Cloud connection's YAML", c.scanCommand())
}

func (c *cli) scanCommand() *cobra.Command {
	var f scanFlags
	var s *scan
	command := &cobra.Command{
		Use:   "scan [FILE...]",
		Short: "Write a connection for the topics of a worker's Kafka, or for the streams in files",
		Long: "Write a Confluent Cloud connection to standard output, with a mapping for each stream.\n" +
			"The streams are the topics of the Kafka that --worker names, or else the stream documents in the files.\n" +
			"A secret that a --prop names must be in one of the files.",
		// An error from Args is reported as wrong usage.
		Args: func(_ *cobra.Command, paths []string) (err error) {
			if f.worker.file == "" && len(paths) == 0 {
				return errors.New("give --worker, or files of stream documents")
			}
			s, err = f.parse()
			return err
		},
		RunE: func(command *cobra.Command, paths []string) error { return c.scan(command, s, paths) },
	}
	f.worker.addTo(command)
	flags := command.Flags()
	flags.Lookup("worker").Usage = "a worker's `file`, whose Kafka's topics are listed"
	flags.StringVar(&f.name, "name", "confluent-cloud-sink", "the connection's `name`")
	flags.StringArrayVar(&f.props, "prop", nil, "a property, as `name=value`; may be repeated")
	flags.StringArrayVar(&f.include, "include-pattern", nil, "take only streams whose whole name matches this `regex`; may be repeated")
	flags.StringArrayVar(&f.exclude, "exclude-pattern", nil, "leave out streams whose whole name matches this `regex`; may be repeated")
	flags.StringVar(&f.template, "output-resource-name-template", resources.StreamName, "the `template` for each stream's topic")
	return command
}

func (f *scanFlags) parse() (s *scan, err error) {
	s = &scan{worker: f.worker, draft: resources.Draft{
		Name: strings.TrimSpace(f.name), Template: strings.TrimPrefix(f.template, "topic="), Properties: map[string]string{},
	}}
	if s.draft.Name == "" {
		return nil, errors.New("--name is empty")
	}
	for i, prop := range f.props {
		name, value, ok := strings.Cut(prop, "=")
		name = strings.TrimSpace(name)
		if _, repeated := s.draft.Properties[name]; repeated || !ok {
			// The property is not quoted, because it may hold a secret.
			return nil, fmt.Errorf("--prop number %d must be name=value, with a name that no other has", i+1)
		}
		s.draft.Properties[name] = value
	}
	s.include, err = compileAll("--include-pattern", f.include)
	if err == nil {
		s.exclude, err = compileAll("--exclude-pattern", f.exclude)
	}
	return s, err
}

func compileAll(flag string, texts []string) (patterns []*regex.Pattern, _ error) {
	for _, text := range texts {
		pattern, err := regex.Compile(text)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", flag, text, err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func (s *scan) leavesOut(stream string) bool {
	matches := func(p *regex.Pattern) bool { return p.Matches(stream) }
	return len(s.include) > 0 && !slices.ContainsFunc(s.include, matches) || slices.ContainsFunc(s.exclude, matches)
}

func (c *cli) scan(command *cobra.Command, s *scan, paths []string) error {
	ctx := command.Context()
	check := &checker{out: command.ErrOrStderr()}
	workerFile, err := s.worker.read()
	if err != nil {
		return err
	}
	worker := c.newWorker(ctx, check, workerFile)
	var set resources.Set
	check.readResources(&set, paths)
	if check.failed {
		return errReported
	}

	streams := set.StreamNames()
	if s.worker.file != "" {
		streams, err = listTopics(ctx, workerFile)
		if err != nil {
			return err
		}
	}
	slices.Sort(streams)
	if len(streams) == 0 {
		return errors.New("there are no streams; give --worker for a Kafka that has topics, or files with kind: stream documents")
	}
	s.draft.Streams = slices.DeleteFunc(streams, s.leavesOut)
	if len(s.draft.Streams) == 0 {
		return fmt.Errorf("the patterns leave none of the %d streams; a pattern must match a whole name, as orders.* does", len(streams))
	}
	text, err := set.Write(s.draft)
	if err != nil {
		return err
	}
	if _, err := command.OutOrStdout().Write(text); err != nil {
		return err
	}

	// The user may finish the document by hand, so its problems are reported but do not fail the command.
	written, err := configfile.Parse("output.yaml", bytes.NewReader(text))
	if err != nil {
		return err
	}
	set.Add(written)
	connections := set.Connections()
	check.reportSet(&set)
	for _, connection := range connections {
		check.report(connection.File, worker.Validate(ctx, connection.Config))
	}
	if check.failed {
		fmt.Fprintln(check.out, "The connection is written, but cannot run until these errors are fixed, with --prop or by hand.")
	}
	return nil
}
