package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/assets"
	"github.com/ferrule-connect/ferrule/internal/scaffold"
)

func pluginNewCommand() *cobra.Command {
	var language, kind string
	languages := strings.Join(scaffold.Languages(), "|")
	kinds := strings.Join(scaffold.Kinds(), "|")
	command := &cobra.Command{
		Use:   "new --lang " + languages + " [--kind " + kinds + "] DIR",
		Short: "Start a plugin: a working transform, sink or source, a config and input to try it with, and a copy of the SDK",
		Args: cobra.MatchAll(asInUsage, func(*cobra.Command, []string) error {
			if !slices.Contains(scaffold.Languages(), language) {
				return fmt.Errorf("--lang must be one of %s", languages)
			}
			if !slices.Contains(scaffold.Kinds(), kind) {
				return fmt.Errorf("--kind must be one of %s", kinds)
			}
			return nil
		}),
		RunE: func(command *cobra.Command, args []string) error {
			dir := filepath.Clean(args[0])
			_, typeName, err := scaffold.Names(dir)
			if err != nil {
				return err
			}
			if abi.Role(kind).IsConnector() && isBuiltInClass(typeName) {
				return fmt.Errorf("%s: the %s is named after its folder, and %s is the name of a built-in connector; name another folder", dir, kind, typeName)
			}
			if err := scaffold.New(kind, language, dir); err != nil {
				return err
			}
			out := command.OutOrStdout()
			fmt.Fprintf(out, "%s holds the %s %s. Build it, and try it:\n\n", dir, kind, typeName)
			if strings.ContainsAny(dir, `,"`) { // --plugin-path would parse such a path as a list.
				fmt.Fprintf(out, "  cd %s\n", shellPath(dir))
				dir = "."
			}
			fmt.Fprintf(out, "  ferrule plugin build %s\n  ferrule try --plugin-path %[1]s %s %s\n",
				shellPath(dir), shellPath(filepath.Join(dir, "connector.properties")), shellPath(filepath.Join(dir, scaffold.InputFile(kind))))
			return nil
		},
	}
	command.Flags().StringVar(&language, "lang", "", "the `language`: "+languages)
	complete(command, "lang", scaffold.Languages()...)
	command.Flags().StringVar(&kind, "kind", scaffold.Kinds()[0], "the `kind` of plugin: "+kinds+"; the last two call an HTTP API, and are in Go or Rust")
	complete(command, "kind", scaffold.Kinds()...)
	return command
}

// isBuiltInClass reports whether a connector.class of that name chooses a connector of this binary.
func isBuiltInClass(name string) bool {
	isBundled := slices.ContainsFunc(assets.Modules(), func(m assets.Module) bool { return slices.Contains(m.Class, name) })
	return isBundled || slices.ContainsFunc(classes(), func(class connector.Class) bool { return slices.Contains(class.Names, name) })
}
