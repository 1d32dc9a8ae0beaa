package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/internal/scaffold"
)

func pluginNewCommand() *cobra.Command {
	var language string
	languages := strings.Join(scaffold.Languages(), "|")
	command := &cobra.Command{
		Use:   "new --lang " + languages + " DIR",
		Short: "Start a plugin: a working transform, a config and records to try it with, and a copy of the SDK",
		Args: cobra.MatchAll(asInUsage, func(*cobra.Command, []string) error {
			if !slices.Contains(scaffold.Languages(), language) {
				return fmt.Errorf("--lang must be one of %s", languages)
			}
			return nil
		}),
		RunE: func(command *cobra.Command, args []string) error {
			dir := filepath.Clean(args[0])
			if err := scaffold.New(language, dir); err != nil {
				return err
			}
			_, typeName, err := scaffold.Names(dir)
			if err != nil {
				return err
			}
			out := command.OutOrStdout()
			fmt.Fprintf(out, "%s holds the transform %s. Build it, and try it:\n\n", dir, typeName)
			if strings.ContainsAny(dir, `,"`) { // --plugin-path would parse such a path as a list.
				fmt.Fprintf(out, "  cd %s\n", shellPath(dir))
				dir = "."
			}
			fmt.Fprintf(out, "  ferrule plugin build %s\n  ferrule try --plugin-path %[1]s %s %s\n",
				shellPath(dir), shellPath(filepath.Join(dir, "connector.properties")), shellPath(filepath.Join(dir, "records.jsonl")))
			return nil
		},
	}
	command.Flags().StringVar(&language, "lang", "", "the `language`: "+languages)
	complete(command, "lang", scaffold.Languages()...)
	return command
}
