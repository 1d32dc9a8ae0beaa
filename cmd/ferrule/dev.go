package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrule-connect/ferrule/internal/standin/broker"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/standin/registry"
	"github.com/ferrule-connect/ferrule/io/zeebe"
)

type devFlags struct {
	workerFlags
	kafka, zeebe, registry, rest, dataDir string
}

func (c *cli) devCommand() *cobra.Command {
	var f devFlags
	command := &cobra.Command{
		Use:   "dev [CONNECTOR...]",
		Short: "Run a worker with stand-ins for Kafka, Zeebe and Schema Registry",
		Long: "Run a worker on an embedded stand-in for Kafka, and point every connector at the stand-ins, whatever its file says.\n" +
			"Each message that the Zeebe stand-in accepts is printed as one line of JSON.",
		RunE: func(command *cobra.Command, paths []string) error { return c.dev(command, &f, paths) },
	}
	f.addTo(command)
	command.Flags().StringVar(&f.kafka, "kafka-listen", "127.0.0.1:9092", "the `host:port` of the embedded Kafka")
	command.Flags().StringVar(&f.zeebe, "zeebe-listen", "127.0.0.1:26500", "the `host:port` of the Zeebe stand-in")
	command.Flags().StringVar(&f.registry, "registry-listen", "127.0.0.1:0", "the `host:port` of the Schema Registry stand-in")
	command.Flags().StringVar(&f.rest, "rest-listen", "", "the `host:port` for the REST API, which this version does not serve")
	command.Flags().StringVar(&f.dataDir, "data-dir", "", "a `folder` that keeps topics and offsets between runs")
	return command
}

func (c *cli) dev(command *cobra.Command, f *devFlags, paths []string) error {
	file, err := f.read()
	if err != nil {
		return err
	}
	if f.rest != "" {
		c.log.Warn("--rest-listen has no effect, as this version serves no REST API")
	}
	kafka, err := broker.Start(f.kafka, f.dataDir)
	if err != nil {
		return fmt.Errorf("starting the embedded Kafka: %w; choose another address with --kafka-listen", err)
	}
	defer kafka.Close()
	out := json.NewEncoder(command.OutOrStdout())
	out.SetEscapeHTML(false)
	standIn, err := gateway.Start(f.zeebe, gateway.Options{Accepted: func(m gateway.Message) {
		if err := out.Encode(m); err != nil {
			c.log.Error("a message cannot be printed", "error", err)
		}
	}})
	if err != nil {
		return fmt.Errorf("starting the Zeebe stand-in: %w; choose another address with --zeebe-listen", err)
	}
	defer standIn.Close()

	schemas, err := registry.Start(f.registry)
	if err != nil {
		return fmt.Errorf("starting the Schema Registry stand-in: %w; choose another address with --registry-listen", err)
	}
	defer schemas.Close()
	state := f.dataDir
	if state == "" {
		if state, err = os.MkdirTemp("", "ferrule-dev-"); err != nil {
			return err
		}
		defer os.RemoveAll(state)
	}

	dropConnections(file.Config, schemas.URL())
	delete(file.Config, "group.id")
	file.Config["bootstrap.servers"] = kafka.Addr()
	file.Config["offset.storage.file.filename"] = filepath.Join(state, "source-offsets.json")
	// With --data-dir, the members of the last run may still be in their groups.
	file.Config["consumer.session.timeout.ms"] = "6000"
	worker, connectors, err := c.load(command.Context(), command.ErrOrStderr(), file, paths, func(config map[string]string) error {
		dropConnections(config, schemas.URL())
		if slices.Contains(zeebe.Connector().Names, strings.TrimSpace(config["connector.class"])) {
			config["zeebe.client.gateway.address"], config["zeebe.client.security.plaintext"] = standIn.Addr(), "true"
		}
		if host := strings.TrimSpace(config["amqp.host"]); host != "" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
			return errors.New("amqp.host: dev would drain that broker's queue into a Kafka that is thrown away; name a broker on this machine, or use run")
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, config := range connectors {
		if err := kafka.CreateTopics(command.Context(), strings.Fields(strings.ReplaceAll(config["topics"], ",", " "))...); err != nil {
			return err
		}
	}
	c.log.Info("stand-ins are listening", "kafka", kafka.Addr(), "zeebe", standIn.Addr(), "registry", schemas.URL())
	return worker.Run(command.Context(), connectors...)
}

// dropConnections removes the addresses and credentials of real services, so that a production config reaches only the stand-ins.
func dropConnections(config map[string]string, registryURL string) {
	for name := range config {
		if strings.HasSuffix(name, ".converter.schema.registry.url") {
			config[name] = registryURL
		}
	}
	marks := []string{".bootstrap.servers", ".security.", ".ssl.", ".sasl.", ".zeebe.client.cloud.", ".zeebe.client.broker.", ".target.producer.",
		".basic.auth.", ".bearer.auth."}
	maps.DeleteFunc(config, func(name, _ string) bool {
		isStage := strings.HasPrefix(name, "transforms.") || strings.HasPrefix(name, "predicates.")
		return !isStage && !strings.HasPrefix(name, "amqp.") && slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains("."+name, mark) })
	})
}
