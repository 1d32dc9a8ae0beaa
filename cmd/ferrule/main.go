// Ferrule takes a Kafka Connect worker's place, and runs its transforms as sandboxed WebAssembly.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/io/amqp"
	"github.com/ferrule-connect/ferrule/io/confluent"
	"github.com/ferrule-connect/ferrule/io/file"
	"github.com/ferrule-connect/ferrule/io/http"
	"github.com/ferrule-connect/ferrule/io/kafka"
	"github.com/ferrule-connect/ferrule/io/zeebe"
)

// classes returns the connectors that this binary offers.
func classes() []connector.Class {
	return slices.Concat(
		zeebe.Connectors(),
		amqp.Connectors(),
		http.Connectors(),
		[]connector.Class{confluent.Connector(), kafka.Connector(), file.SourceConnector(), file.SinkConnector()},
	)
}

const (
	exitFailed = 1 // a record failed, or a config is invalid
	exitUsage  = 2
)

// errReported is a failure that has already been printed.
var errReported = errors.New("failed")

// A cli holds the state that the commands share.
type cli struct {
	log     hclog.Logger
	json    bool // the log is written as JSON
	started bool // the command line was parsed without an error
	// adjust is [host.Options.Adjust].
	adjust func(map[string]string) error
}

func main() {
	tuneCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	c := &cli{}
	command, err := c.root().ExecuteContextC(ctx)
	runtime.KeepAlive(ballast)
	switch {
	case err == nil:
	case !c.started:
		fmt.Fprintf(os.Stderr, "ferrule: %v\nusage: %s\nRun '%s --help' for more.\n", err, command.UseLine(), command.CommandPath())
		os.Exit(exitUsage)
	case errors.Is(err, errReported):
		os.Exit(exitFailed)
	case c.json:
		c.log.Error("exiting", "error", err)
		os.Exit(exitFailed)
	default:
		fmt.Fprintf(os.Stderr, "ferrule: %v\n", err)
		os.Exit(exitFailed)
	}
}

// version returns the version that Go recorded in the binary: a tag, or else the commit and its date.
func version() string {
	stamped := "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		stamped = build.Main.Version
	}
	return fmt.Sprintf("%s (plugin ABI %d, %s %s/%s)", stamped, abi.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// complete registers a flag's values for shell completion.
func complete(command *cobra.Command, flag string, values ...string) {
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

func (c *cli) root() *cobra.Command {
	var level, format string
	root := &cobra.Command{
		Use:           "ferrule COMMAND",
		Short:         "Ferrule takes a Kafka Connect worker's place, and runs its transforms as sandboxed WebAssembly.",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if !command.HasParent() {
				return errors.New("name a command: run, dev, try, validate, plugin or connection")
			}
			if hclog.LevelFromString(level) == hclog.NoLevel {
				return fmt.Errorf("--log-level is %q, but must be trace, debug, info, warn or error", level)
			}
			c.json = format == "json"
			if !c.json && format != "text" {
				return fmt.Errorf("--log-format is %q, but must be text or json", format)
			}
			c.log = hclog.New(&hclog.LoggerOptions{Level: hclog.LevelFromString(level), JSONFormat: c.json, Output: os.Stderr})
			c.started = true
			return nil
		},
		Run: func(*cobra.Command, []string) {},
	}
	root.PersistentFlags().StringVar(&level, "log-level", "info", "trace, debug, info, warn or error")
	root.PersistentFlags().StringVar(&format, "log-format", "text", "text, or json for one object a line")
	complete(root, "log-level", "trace", "debug", "info", "warn", "error")
	complete(root, "log-format", "text", "json")
	root.AddCommand(c.runCommand(), c.devCommand(), c.tryCommand(), c.validateCommand(), c.pluginCommand(), c.connectionCommand())
	return root
}
