package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
)

// inspectConnectors prints what each stage of the connectors in a file can see.
func inspectConnectors(command *cobra.Command, flags *workerFlags, path string) error {
	workerFile, err := flags.read()
	if err != nil {
		return err
	}
	ctx, out := command.Context(), command.OutOrStdout()
	worker, configs, err := new(cli).load(ctx, &checker{out: command.ErrOrStderr()}, workerFile, []string{path}, (*host.Worker).Validate)
	if err != nil {
		return err
	}
	for _, config := range configs {
		stages, err := worker.Stages(ctx, config)
		if err != nil {
			return err
		}
		printLine(out, "%s: connector %s", path, config["name"])
		if len(stages) == 0 {
			printLine(out, "  It uses no plugin.")
		}
		for _, s := range stages {
			printLine(out, "  %s: %s, from %s", s.Name, s.Type, s.Plugin)
			printLine(out, "    reads:  %s", cmp.Or(strings.Join(s.Reads, ", "), "nothing"))
			printLine(out, "    writes: %s", cmp.Or(strings.Join(s.Writes, ", "), "nothing"))
			printLine(out, "    value:  %s", s.Value)
		}
	}
	return nil
}
