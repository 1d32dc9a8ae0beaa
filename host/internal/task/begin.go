package task

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/config"
	"github.com/ferrule-connect/ferrule/host/internal/groups"
	"github.com/ferrule-connect/ferrule/host/internal/outage"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// Begin does what must be done once before a connector's tasks start. It waits out outages.
// It returns the notices that each task is to show, by their sources. An empty one is to be cleared.
func Begin(ctx context.Context, w *config.Worker, c *config.Connector, outages *outage.Board, log hclog.Logger) (map[string]string, error) {
	if c.Sink == nil {
		return nil, nil
	}
	// The starting state comes first, so that "latest" does not move on while the other side is down.
	var start groups.StartNotices
	err := outages.For("kafka").Retry(ctx, func() (err error) {
		start, err = groups.Of(w, c, log).StoreStart(ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("storing the starting state in the group %s and the topic %s: %w", c.Consumer.Group, w.StartTopic, err)
	}
	if start.Changed != "" {
		log.Warn(start.Changed)
	}
	notices := map[string]string{"starting state": start.Skipped, "setting starting.state": start.Changed}
	return notices, startSink(ctx, c, outages, log)
}

func startSink(ctx context.Context, c *config.Connector, outages *outage.Board, log hclog.Logger) error {
	starter, ok := c.Sink.(connector.Starter)
	if !ok {
		return nil
	}
	startup := connector.Startup{Log: log}
	err := outages.For("kafka").Retry(ctx, func() (err error) {
		startup.IsHome, err = identifyHome(ctx, c.Consumer)
		return err
	})
	if err != nil {
		return err
	}
	return outages.For(c.Sink.Plan().Label).Retry(ctx, func() error { return starter.Start(ctx, startup) })
}

// identifyHome compares topic ids as well, which are random. Clusters that are made from one image often have the same cluster id.
func identifyHome(ctx context.Context, consumer *kafka.Config) (func(string, [][16]byte) bool, error) {
	admin, err := consumer.NewAdmin(kafka.Owner{})
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	home, homeTopics, err := kafka.Identify(ctx, admin)
	isHomeTopic := func(id [16]byte) bool { return slices.Contains(homeTopics, id) }
	return func(cluster string, topics [][16]byte) bool {
		return cluster == home && (len(homeTopics) == 0 || slices.ContainsFunc(topics, isHomeTopic))
	}, err
}
