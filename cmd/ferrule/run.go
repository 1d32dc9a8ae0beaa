package main

import (
	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/configfile"
)

func (c *cli) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run WORKER.properties [CONNECTOR...]",
		Short: "Run a worker against Kafka",
		Long:  "Run a worker against Kafka, until it gets SIGINT or SIGTERM.\nA CONNECTOR file is .properties, JSON or YAML.",
		Args:  asInUsage,
		RunE: func(command *cobra.Command, args []string) error {
			file, err := configfile.Read(args[0])
			if err != nil {
				return err
			}
			worker, connectors, err := c.load(command.Context(), c.workerChecker(command), file, args[1:], (*host.Worker).Preflight)
			if err != nil {
				return err
			}
			relaxTimers()
			return worker.Run(command.Context(), connectors...)
		},
	}
}
