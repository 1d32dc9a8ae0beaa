package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ferrule-connect/ferrule/internal/configfile"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

const listTimeout = 15 * time.Second

var providerReference = regexp.MustCompile(`\$\{[^}:]*:[^}]*\}`)

// listTopics returns the topics of a worker's Kafka, except the internal topics of Kafka and of the worker.
func listTopics(ctx context.Context, file *configfile.File) ([]string, error) {
	if file.Place("bootstrap.servers").Line == 0 {
		return nil, fmt.Errorf("%s: bootstrap.servers: is required", file.Path)
	}
	for _, name := range slices.Sorted(maps.Keys(file.Config)) {
		forAdminClient := kafka.IsWorkerSetting(name) && !strings.HasPrefix(name, "consumer.") && !strings.HasPrefix(name, "producer.")
		if forAdminClient && providerReference.MatchString(file.Config[name]) {
			return nil, fmt.Errorf("%s: %s: scan does not fill in references; give it a worker's file with the value, or stream documents", file.Where(name), name)
		}
	}
	worker, problems := kafka.ParseWorker(file.Config)
	admin, more := worker.Client(kafka.Admin, nil, nil)
	problems.Add(more...)
	if problems.Err() != nil {
		return nil, fmt.Errorf("%s: %w", file.Path, problems.Err())
	}

	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, fmt.Errorf("no answer in %v", listTimeout))
	defer cancel()
	client, err := admin.NewAdmin(kafka.Owner{Refused: refuse}, kgo.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	topics, err := client.ListTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: listing the topics of %s: %w", file.Path, strings.Join(admin.Brokers, ","), cmp.Or(context.Cause(ctx), err))
	}

	own := ownTopics(file.Config)
	return slices.DeleteFunc(topics.Names(), func(name string) bool { return strings.HasPrefix(name, "_") || slices.Contains(own, name) }), nil
}

// ownTopics returns the topics in which a worker with this config keeps its state.
func ownTopics(config map[string]string) []string {
	setting := func(name, fallback string) string { return cmp.Or(strings.TrimSpace(config[name]), fallback) }
	own := []string{setting("starting.state.topic", "ferrule-starting-states")}
	if id := setting("group.id", ""); id != "" {
		own = append(own, setting("config.storage.topic", id+"-configs"), setting("status.storage.topic", id+"-status"), setting("offset.storage.topic", id+"-offsets"))
	}
	return own
}
