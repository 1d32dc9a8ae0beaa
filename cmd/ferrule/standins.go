package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/internal/standin/broker"
	"github.com/ferrule-connect/ferrule/internal/standin/gateway"
	"github.com/ferrule-connect/ferrule/internal/standin/registry"
	"github.com/ferrule-connect/ferrule/io/confluent"
)

// standIns are the services of `ferrule dev`.
type standIns struct {
	kafka   *broker.Broker
	target  *broker.Broker // for whatever writes to another cluster
	zeebe   *gateway.Server
	schemas *registry.Server
	closers []func()

	allowsRemoteHTTP bool
}

// start starts the services. Each message that Zeebe accepts is printed to out. Call close even if start fails.
func (s *standIns) start(f *devFlags, out io.Writer, log hclog.Logger) (err error) {
	s.allowsRemoteHTTP = f.remoteHTTP
	failed := func(flag string) error {
		return fmt.Errorf("starting a stand-in: %w; choose another address with --%s", err, flag)
	}
	s.kafka, err = broker.Start(f.kafka, f.dataDir)
	if err != nil {
		return failed("kafka-listen")
	}
	s.closers = append(s.closers, s.kafka.Close)
	s.target, err = broker.Start(f.target, "")
	if err != nil {
		return failed("target-listen")
	}
	s.closers = append(s.closers, s.target.Close)
	s.schemas, err = registry.Start(f.registry)
	if err != nil {
		return failed("registry-listen")
	}
	s.closers = append(s.closers, s.schemas.Close)

	options, err := zeebeOptions(f.zeebeJobs, out, log)
	if err != nil {
		return err
	}
	s.zeebe, err = gateway.Start(f.zeebe, options)
	if err != nil {
		return failed("zeebe-listen")
	}
	s.closers = append(s.closers, s.zeebe.Close)
	return nil
}

func (s *standIns) close() {
	for _, closeOne := range s.closers {
		closeOne()
	}
}

// connectionSettings are parts of the names of settings that hold the address or credentials of a service that has a
// stand-in.
var connectionSettings = []string{
	".bootstrap.servers", ".security.", ".ssl.", ".sasl.", ".basic.auth.", ".bearer.auth.",
	".zeebe.client.cloud.", ".zeebe.client.broker.", ".cluster.api.", ".confluent-registry.",
}

// redirect points a worker's or a connector's config at the stand-ins, so that a production config reaches nothing else.
func (s *standIns) redirect(config map[string]string) error {
	if host := strings.TrimSpace(config["amqp.host"]); host != "" && !isThisMachine(host) {
		return &abi.SettingError{Setting: "amqp.host", Message: "dev would drain that broker's queue into a Kafka that is thrown away, or send it test records; name a broker on this machine, or use run"}
	}
	if err := refuseRemoteHTTP(config); err != nil && !s.allowsRemoteHTTP {
		return err
	}
	_, toOtherCluster := config["target.producer.bootstrap.servers"]
	maps.DeleteFunc(config, func(name, _ string) bool {
		owner, _, _ := strings.Cut(name, ".")
		return !slices.Contains([]string{"transforms", "predicates", "streams", "amqp", "elastic"}, owner) && !strings.Contains("."+name, ".http.ssl.") &&
			slices.ContainsFunc(connectionSettings, func(mark string) bool { return strings.Contains("."+name, mark) })
	})
	for name := range config {
		if strings.HasSuffix(name, ".converter.schema.registry.url") {
			config[name] = s.schemas.URL()
		}
	}
	switch class := strings.TrimSpace(config["connector.class"]); {
	case toOtherCluster:
		config["target.producer.bootstrap.servers"] = s.target.Addr()
	case isZeebeClass(class):
		config["zeebe.client.gateway.address"] = s.zeebe.Addr()
		config["zeebe.client.security.plaintext"] = "true"
	case slices.Contains(confluent.Connector().Names, class):
		config["cluster.id"] = broker.ClusterID
		config["cluster.bootstrap.servers"] = s.target.Addr()
		config["cluster.producer.security.protocol"] = "PLAINTEXT"
		config["confluent-registry.url"] = s.schemas.URL()
	}
	return nil
}

// createTopics creates the topics that the connectors name, so that producers find them.
func (s *standIns) createTopics(ctx context.Context, connectors []map[string]string) error {
	var topics []string
	for _, config := range connectors {
		topics = append(topics, strings.Fields(strings.ReplaceAll(config["topics"], ",", " "))...)
	}
	return s.kafka.CreateTopics(ctx, topics...)
}
