package config

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

// GroupSettings are those of distributed mode.
var GroupSettings = []abi.Setting{
	{Name: "group.id", Doc: "Makes the worker one of a cluster: all that have this id. It cannot be that of a Kafka Connect cluster."},
	{Name: "config.storage.topic", Doc: "The topic for connectors' configs. The default is the group's id and `-configs`."},
	{Name: "status.storage.topic", Doc: "The topic for status. The default ends in `-status`."},
	{Name: "offset.storage.topic", Doc: "The topic for the offsets of sources. The default ends in `-offsets`."},
	{Name: "plugin.storage.topic", Doc: "The topic for the modules of plugins. The default ends in `-plugins`. It is created when the first module is stored."},
	{Name: "config.storage.replication.factor", Type: abi.TypeInt, Default: "3", Min: -1, Max: math.MaxInt16, Doc: "That topic's, if it has to be created; -1 for the broker's default. Other settings under the same prefix go to the topic."},
	{Name: "status.storage.replication.factor", Type: abi.TypeInt, Default: "3", Min: -1, Max: math.MaxInt16, Doc: "The same for status."},
	{Name: "offset.storage.replication.factor", Type: abi.TypeInt, Default: "3", Min: -1, Max: math.MaxInt16, Doc: "The same for offsets."},
	{Name: "plugin.storage.replication.factor", Type: abi.TypeInt, Min: -1, Max: math.MaxInt16, Doc: "The same for modules. The default is that of the configs."},
	{Name: "session.timeout.ms", Type: abi.TypeInt, Default: "10000", Min: 100, Max: day, Doc: "How long a worker may be silent before its tasks move. It is also the default for its sinks' consumers."},
	{Name: "heartbeat.interval.ms", Type: abi.TypeInt, Default: "1000", Min: 1, Max: day, Doc: "How often a worker says that it lives, and learns of a rebalance."},
	{Name: "rebalance.timeout.ms", Type: abi.TypeInt, Default: "60000", Min: 100, Max: day, Doc: "How long a rebalance waits for a worker."},
}

var storagePrefixes = []string{"config.storage.", "status.storage.", "offset.storage.", "plugin.storage."}

// parseGroup returns nil for a standalone worker.
func (w *Worker) parseGroup(raw map[string]string, problems *settings.Problems) *cluster.Group {
	s, found := settings.Parse(GroupSettings, raw)
	problems.Add(found...)
	id := s.String("group.id")
	if id == "" {
		return nil
	}
	named := map[string]string{}
	topic := func(prefix, suffix string) cluster.Topic {
		t := cluster.Topic{
			Setting: prefix + "topic", Name: cmp.Or(s.String(prefix+"topic"), id+suffix),
			Replicas: int16(s.Int(prefix + "replication.factor")), Configs: map[string]string{},
		}
		for name, value := range settings.Section(raw, prefix) {
			if !matches(name, []string{"topic", "replication.factor", "partitions", "file.filename", "max.bytes"}) {
				t.Configs[name] = strings.TrimSpace(value)
			}
		}
		if err := kafka.CheckTopic(t.Name); err != nil && !s.Has(t.Setting) {
			problems.Errorf("group.id", "%q cannot start the names of the storage topics: %v; change it, or name those", id, err)
		} else if err != nil {
			problems.Errorf(t.Setting, "%q: %v", t.Name, err)
		} else if other := named[t.Name]; other != "" {
			problems.Errorf(t.Setting, "is the same as %s; each needs a topic of its own", other)
		}
		named[t.Name] = t.Setting
		return t
	}
	g := &cluster.Group{
		ID: id, Configs: topic("config.storage.", "-configs"), Statuses: topic("status.storage.", "-status"), Offsets: topic("offset.storage.", "-offsets"),
		SessionTimeout: settings.Millis(s, "session.timeout.ms"), HeartbeatInterval: settings.Millis(s, "heartbeat.interval.ms"), RebalanceTimeout: settings.Millis(s, "rebalance.timeout.ms"),
	}
	g.Modules = topic("plugin.storage.", "-plugins")
	if !s.Has("plugin.storage.replication.factor") {
		g.Modules.Replicas = g.Configs.Replicas
	}
	if 2*g.HeartbeatInterval > g.SessionTimeout {
		problems.Errorf("heartbeat.interval.ms", "must be at most half of session.timeout.ms, which is %d", g.SessionTimeout.Milliseconds())
	}
	g.Client, found = w.Kafka.Client(kafka.Admin, map[string]string{"client.id": "ferrule-" + id}, nil)
	problems.Add(found...)
	return g
}

// KeepsStateIn reports whether a topic is one of the worker's own, which no pattern is meant to match.
func (w *Worker) KeepsStateIn(topic string) bool {
	g := w.Group
	return topic == w.StartTopic || g != nil && slices.Contains([]string{g.Configs.Name, g.Statuses.Name, g.Offsets.Name, g.Modules.Name}, topic)
}
