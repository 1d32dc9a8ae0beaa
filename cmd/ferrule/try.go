package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
)

func (c *cli) tryCommand() *cobra.Command {
	var flags workerFlags
	var envelope bool
	command := &cobra.Command{
		Use:   "try CONNECTOR [RECORDS]",
		Short: "Show what a connector makes of some records, with no Kafka",
		Long: "Take records from a file, or from standard input, through a connector's converters, transforms and mapper.\n" +
			"Each line is one record's value. One line of JSON is printed for each result.",
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			file, err := flags.read()
			if err != nil {
				return err
			}
			c.offline = true
			worker, connectors, err := c.load(ctx, command.ErrOrStderr(), file, args[:1], nil)
			if err != nil {
				return err
			}
			in := os.Stdin
			if len(args) == 2 && args[1] != "-" {
				if in, err = os.Open(args[1]); err != nil {
					return err
				}
				defer in.Close()
			}
			// A read from a terminal cannot be cancelled, and there is nothing to drain.
			defer context.AfterFunc(ctx, func() { os.Exit(exitFailed) })()

			failed, err := worker.Try(ctx, connectors[0], host.TryOptions{In: in, Envelope: envelope, Out: command.OutOrStdout()})
			if err == nil && failed > 0 {
				return errReported
			}
			return err
		},
	}
	flags.addTo(command)
	command.Flags().BoolVar(&envelope, "envelope", false, "read whole records, as kcat -J prints them")
	return command
}
