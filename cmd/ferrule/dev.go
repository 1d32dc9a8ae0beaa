package main

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/host"
	"github.com/ferrule-connect/ferrule/internal/configfile"
)

type devFlags struct {
	worker                                        workerFlags
	kafka, zeebe, registry, target, rest, dataDir string
	zeebeJobs                                     string
	remoteHTTP                                    bool
}

func (c *cli) devCommand() *cobra.Command {
	var f devFlags
	command := &cobra.Command{
		Use:   "dev [CONNECTOR...]",
		Short: "Run a worker with stand-ins for Kafka, Zeebe and Schema Registry",
		Long: "Run a worker on an embedded stand-in for Kafka, and point every connector at the stand-ins, whatever its file says.\n" +
			"Each message that the Zeebe stand-in accepts is printed as one line of JSON.",
		Args: func(*cobra.Command, []string) error { return f.checkAddresses() },
		RunE: func(command *cobra.Command, paths []string) error { return c.dev(command, &f, paths) },
	}
	f.worker.addTo(command)
	command.Flags().StringVar(&f.kafka, "kafka-listen", "127.0.0.1:9092", "the `host:port` of the embedded Kafka")
	command.Flags().StringVar(&f.zeebe, "zeebe-listen", "127.0.0.1:26500", "the `host:port` of the Zeebe stand-in")
	command.Flags().StringVar(&f.zeebeJobs, "zeebe-jobs", "", "a `file` of jobs for the Zeebe stand-in to create, one JSON object a line")
	command.Flags().StringVar(&f.registry, "registry-listen", "127.0.0.1:0", "the `host:port` of the Schema Registry stand-in")
	command.Flags().StringVar(&f.target, "target-listen", "127.0.0.1:0", "the `host:port` of the Kafka that stands in for Confluent Cloud, or any other cluster")
	command.Flags().StringVar(&f.rest, "rest-listen", "127.0.0.1:8083", "the `host:port` of the REST API; empty serves none")
	command.Flags().StringVar(&f.dataDir, "data-dir", "", "a `folder` that keeps topics and offsets between runs")
	command.Flags().BoolVar(&f.remoteHTTP, "remote-http", false, "let sinks, sources and lookups call HTTP servers that are not on this machine")
	return command
}

func (f *devFlags) checkAddresses() error {
	for name, address := range map[string]string{"kafka": f.kafka, "zeebe": f.zeebe, "registry": f.registry, "target": f.target, "rest": f.rest} {
		if _, _, err := net.SplitHostPort(address); err != nil && (name != "rest" || address != "") {
			return fmt.Errorf("--%s-listen is %q, but must be host:port, as in 127.0.0.1:0", name, address)
		}
	}
	return nil
}

func (c *cli) dev(command *cobra.Command, f *devFlags, paths []string) error {
	file, err := f.worker.read()
	if err != nil {
		return err
	}
	state := f.dataDir
	if state == "" {
		state, err = os.MkdirTemp("", "ferrule-dev-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(state)
	} else if err := os.MkdirAll(state, 0o777); err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	var services standIns
	defer services.close()
	if err := services.start(f, command.OutOrStdout(), c.log); err != nil {
		return err
	}

	if err := services.redirect(file.Config); err != nil {
		return err
	}
	delete(file.Config, "group.id")
	file.Config["bootstrap.servers"] = services.kafka.Addr()
	file.Config["offset.storage.file.filename"] = filepath.Join(state, "source-offsets.json")
	file.Config["state.dir"] = filepath.Join(state, "plugins")
	if _, isSet := file.Config["plugin.push.enable"]; !isSet {
		file.Config["plugin.push.enable"] = "true"
	}
	// With --data-dir, the members of the last run may still be in their groups.
	file.Config["consumer.session.timeout.ms"] = "6000"
	maps.DeleteFunc(file.Config, func(name, _ string) bool { return strings.HasPrefix(name, "rest.advertised.") })
	if f.rest != "" {
		file.Set("listeners", "http://"+f.rest, configfile.Place{Path: "--rest-listen"})
	}
	c.adjust = services.redirect
	worker, connectors, err := c.load(command.Context(), c.workerChecker(command), file, paths, (*host.Worker).Preflight)
	if err == nil {
		err = services.createTopics(command.Context(), connectors)
	}
	if err != nil {
		return err
	}
	c.log.Info("stand-ins are listening", "kafka", services.kafka.Addr(), "zeebe", services.zeebe.Addr(), "registry", services.schemas.URL(), "target", services.target.Addr())
	err = worker.Run(command.Context(), connectors...)
	// The worker's own advice names a setting that the flag overrides.
	if cause, ok := errors.AsType[*net.OpError](err); ok && cause.Op == "listen" {
		return fmt.Errorf("starting the REST API: %w; choose another address with --rest-listen", cause)
	}
	return err
}
