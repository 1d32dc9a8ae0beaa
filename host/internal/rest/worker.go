package rest

import (
	"context"
	"errors"
	"net/http"
	"runtime/debug"

	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/console"
	"github.com/ferrule-connect/ferrule/internal/kafka"
)

// version is the release of Kafka Connect whose API is served. Clients read its first two numbers to learn what they may call.
const version = "4.4.0-ferrule"

func (a *api) root(r *request) (any, error) {
	// Java's plain HTTP client asks for HTML too, so this goes by what only a browser sends.
	if r.Header.Get("Sec-Fetch-Dest") == "document" {
		r.status = http.StatusFound
		r.header.Set("Location", "."+console.Path)
		return nil, nil
	}
	return map[string]any{"version": version, "commit": commit(), "kafka_cluster_id": a.kafkaClusterID(r.Context())}, nil
}

func commit() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, s := range build.Settings {
			if s.Key == "vcs.revision" {
				return s.Value[:min(len(s.Value), 16)]
			}
		}
	}
	return "unknown"
}

// kafkaClusterID returns nil until Kafka has answered.
func (a *api) kafkaClusterID(ctx context.Context) *string {
	if id := a.clusterID.Load(); id != nil {
		return id
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	client, _ := a.Config.Kafka.Client(kafka.Admin, nil, nil) // The worker would not run if it had problems.
	admin, err := client.NewAdmin(kafka.Owner{})
	if err != nil {
		return nil
	}
	defer admin.Close()
	if metadata, err := admin.BrokerMetadata(ctx); err == nil {
		a.clusterID.Store(&metadata.Cluster)
	}
	return a.clusterID.Load()
}

type healthBody struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

// health gives no detail, since anyone may ask.
func (a *api) health(r *request) (any, error) {
	err := cluster.ErrStarting
	select {
	case <-a.Started:
		err = a.Cluster.Health()
	default:
	}
	switch {
	case err == nil:
		return healthBody{"healthy", "The worker can run tasks and take requests."}, nil
	case errors.Is(err, cluster.ErrStarting):
		r.status = http.StatusServiceUnavailable
		return healthBody{"starting", "The worker is still starting."}, nil
	default:
		r.status = http.StatusInternalServerError
		return healthBody{"unhealthy", "The worker is out of its group. Its log and /ferrule/workers say why."}, nil
	}
}

func (a *api) ready(r *request) (any, error) {
	select {
	case <-a.Stopping:
		r.status = http.StatusServiceUnavailable
		return healthBody{"stopping", "The worker is stopping."}, nil
	default:
	}
	body, err := a.health(r)
	if r.status != http.StatusOK {
		r.status = http.StatusServiceUnavailable
	}
	return body, err
}

type workerBody struct {
	Worker string   `json:"worker_id"`
	Leader bool     `json:"leader"`
	Tasks  []taskID `json:"tasks"`
}

func (a *api) workers(*request) (any, error) {
	tasks := map[string][]taskID{}
	for _, name := range a.names() {
		s, _ := a.Cluster.Status(name)
		for _, t := range s.Tasks {
			tasks[t.Worker] = append(tasks[t.Worker], taskID{name, t.ID})
		}
	}
	workers := []workerBody{}
	for i, w := range a.Cluster.Workers() {
		workers = append(workers, workerBody{w.Name, i == 0, append([]taskID{}, tasks[w.Name]...)})
	}
	body := map[string]any{"worker_id": a.Cluster.Self().Name, "workers": workers}
	if err := a.Cluster.Health(); err != nil {
		body["error"] = err.Error()
	}
	return body, nil
}
