package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
)

func (c *cli) validateCommand() *cobra.Command {
	flags := workerFlags{keepListeners: true}
	command := &cobra.Command{
		Use:   "validate CONNECTOR...",
		Short: "Report every problem in connectors' files",
		Args:  asInUsage,
		RunE: func(command *cobra.Command, paths []string) error {
			file, err := flags.read()
			if err != nil {
				return err
			}
			if _, _, err := c.load(command.Context(), &checker{out: command.OutOrStdout()}, file, paths, (*host.Worker).Probe); err != nil {
				return err
			}
			for _, path := range paths {
				fmt.Fprintf(command.OutOrStdout(), "%s: ok\n", path)
			}
			return nil
		},
	}
	flags.addTo(command)
	return command
}
