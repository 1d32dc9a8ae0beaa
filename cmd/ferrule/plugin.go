package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host"
)

func (c *cli) pluginCommand() *cobra.Command {
	return group("plugin", "Build, inspect and deploy plugins",
		pluginNewCommand(), pluginBuildCommand(), pluginListCommand(), pluginInspectCommand(),
		pluginPreviewCommand(), pluginPushCommand(), pluginRollbackCommand(), pluginHistoryCommand(), pluginAllowCommand(),
		pluginDeploymentsCommand(), pluginRemoveCommand(), pluginForgetCommand())
}

// quietWorker returns a worker that has loaded the plugin folders without logging. The command reports what was found.
func quietWorker(command *cobra.Command, flags *workerFlags) (*host.Worker, error) {
	file, err := flags.read()
	if err != nil {
		return nil, err
	}
	check := &checker{out: command.ErrOrStderr()}
	worker := new(cli).newWorker(command.Context(), check, file)
	if check.failed {
		return nil, errReported
	}
	return worker, nil
}

func pluginListCommand() *cobra.Command {
	var flags workerFlags
	command := &cobra.Command{
		Use:   "list",
		Short: "Show what each file in the plugin folders provides, or why it is refused",
		Args:  asInUsage,
		RunE: func(command *cobra.Command, _ []string) error {
			worker, err := quietWorker(command, &flags)
			if err != nil {
				return err
			}
			if len(worker.PluginFiles()) == 0 {
				fmt.Fprintln(command.ErrOrStderr(), "there are no .wasm files; name their folder with --plugin-path, or a worker's file with --worker")
			}
			for _, file := range worker.PluginFiles() {
				err = cmp.Or(printPlugin(command.OutOrStdout(), file, false), err)
			}
			return err
		},
	}
	flags.addTo(command)
	return command
}

func pluginInspectCommand() *cobra.Command {
	var flags workerFlags
	command := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show what a plugin's file provides, or what each stage of a connector can see",
		Long: "For a plugin's file, show what it provides, with its settings, or why it is refused.\n" +
			"For a connector's file (.properties, .json or .yaml), show what each stage reads and writes, and how much of the value it sees.",
		Args: asInUsage,
		RunE: func(command *cobra.Command, args []string) error {
			if hasEnding(args[0], ".properties", ".json", ".yaml", ".yml") {
				return inspectConnectors(command, &flags, args[0])
			}
			target, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			if _, err := os.Stat(target); err != nil {
				return err
			}
			file, err := loadAlone(command, flags, args[0], func(link string) error { return os.Symlink(target, link) })
			if err != nil {
				return err
			}
			return printPlugin(command.OutOrStdout(), file, true)
		},
	}
	flags.addTo(command)
	return command
}

func printPlugin(out io.Writer, file host.PluginFile, settings bool) error {
	if file.Err != nil {
		printLine(out, "%s: refused: %v", file.Path, file.Err)
		return errReported
	}
	printLine(out, "%s: %s, sha256 %s", file.Path, strings.TrimSpace(file.Manifest.Name+" "+file.Manifest.Version), file.Hash)
	for _, p := range file.Manifest.Provides {
		printLine(out, "  %s %s", p.Role, strings.Join(p.Types, ", "))
		if !settings {
			continue
		}
		if p.Doc != "" {
			printLine(out, "    %s", p.Doc)
		}
		for _, s := range p.Settings {
			facts := []string{cmp.Or(strings.Join(s.Choices, "|"), string(s.Type), string(abi.TypeString))}
			if s.Required {
				facts = append(facts, "required")
			} else if s.Default != "" {
				facts = append(facts, "default "+s.Default)
			}
			printLine(out, "%s", strings.TrimRight(fmt.Sprintf("    %s (%s) %s", s.Name, strings.Join(facts, ", "), s.Doc), " "))
		}
	}
	return nil
}

func pluginForgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "forget WORKER.properties NAME...",
		Short: "Make a stopped standalone worker's connectors take the deployed builds at their next start",
		Long: "Remove a standalone worker's memory of the builds that a connector ran, and of its bans. Stop the worker first.\n" +
			"A cluster keeps that in Kafka. To clear a ban there, or on any running worker, use `ferrule plugin allow`.",
		Args: asInUsage,
		RunE: func(command *cobra.Command, args []string) error {
			worker, err := quietWorker(command, &workerFlags{file: args[0]})
			if err != nil {
				return err
			}
			for _, name := range args[1:] {
				forgotten, err := worker.ForgetPlugins(name)
				if err != nil {
					return err
				}
				if !forgotten {
					return fmt.Errorf("nothing is kept for a connector called %q; check its name, and the worker's state.dir", name)
				}
			}
			return nil
		},
	}
}
