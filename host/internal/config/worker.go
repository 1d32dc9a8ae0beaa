// Package config reads a worker's and a connector's settings, and reports every problem in them.
package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/cluster"
	"github.com/ferrule-connect/ferrule/host/internal/convert"
	"github.com/ferrule-connect/ferrule/host/internal/memory"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/provider"
	"github.com/ferrule-connect/ferrule/host/internal/sandbox"
	"github.com/ferrule-connect/ferrule/internal/httpapi"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const day = 24 * 60 * 60 * 1000

// WorkerSettings are those of a worker's file, apart from the Kafka clients' and the converters' own.
var WorkerSettings = []abi.Setting{
	{Name: "key.converter", Default: convert.DefaultClass, Doc: "The converter for keys, where a connector names none."},
	{Name: "value.converter", Default: convert.DefaultClass, Doc: "The converter for values, where a connector names none."},
	{Name: "header.converter", Default: convert.DefaultHeaderClass, Doc: "The converter for headers, where a connector names none."},
	{Name: "cluster.name", Doc: "The label `cluster` of every metric. The default is group.id, or else `standalone`."},
	{Name: "plugin.path", Type: abi.TypeList, Doc: "The folders that are watched for .wasm files."},
	{Name: "plugin.aliases", Type: abi.TypeList, Doc: "Pairs of `name:type`. A config that gives the name as a plugin's type, a Java class for instance, gets that type."},
	{Name: "plugin.call.timeout.ms", Type: abi.TypeInt, Default: "5000", Min: 1, Max: day, Doc: "How long one call into a plugin may take."},
	{Name: "plugin.memory.max.bytes", Type: abi.TypeInt, Default: "268435456", Min: 1 << 16, Max: 1 << 31, Doc: "How much memory one instance of a plugin may have."},
	{Name: "plugin.max.crashes", Type: abi.TypeInt, Default: "20", Min: 1, Max: math.MaxInt32, Doc: "Each crash of a plugin adds 1 to its task's counter, and every 10 successful records subtract 1. The task fails when the counter exceeds this."},
	{Name: "plugin.cache.dir", Doc: "Where compiled plugins are kept. The default is `ferrule` in the user's cache folder; empty keeps none."},
	{Name: "plugin.cache.max.bytes", Type: abi.TypeInt, Default: "536870912", Min: 1, Max: math.MaxInt64, Doc: "The size past which the compiled plugins that were used longest ago are removed."},
	{Name: "plugin.push.enable", Type: abi.TypeBoolean, Default: "false", Doc: "Lets whoever may call the REST API deploy a plugin with `ferrule plugin push`. `ferrule dev` turns it on."},
	{Name: "plugin.preview.enable", Type: abi.TypeBoolean, Doc: "Lets whoever may call the REST API run a plugin on a connector's latest records with `ferrule plugin preview`. The default is true, unless rest.mask.secrets is set."},
	{Name: "plugin.storage.max.bytes", Type: abi.TypeInt, Default: "1073741824", Min: 1, Max: math.MaxInt64, Doc: "The most that the stored modules may take together. A push past it is refused."},
	{Name: httpapi.LinkLocalSetting, Type: abi.TypeBoolean, Default: "false", Doc: "Lets the HTTP requests of sinks, sources and lookups go to link-local addresses, where a cloud hands out the machine's credentials."},
	{Name: "state.dir", Doc: "Where a worker keeps copies of the modules in use, and a standalone worker which build serves each stage. The default is `ferrule` in $XDG_STATE_HOME or ~/.local/state; empty keeps them only until the worker stops."},
	{Name: "record.max.bytes", Type: abi.TypeInt, Default: "16777216", Min: 1, Max: 1 << 30, Doc: "The largest record, with its key and headers. A larger one is that record's error."},
	{Name: "record.max.depth", Type: abi.TypeInt, Default: "256", Min: 8, Max: 10_000, Doc: "How deeply a key or value may nest. A deeper one is that record's error."},
	{Name: "worker.memory.max.bytes", Type: abi.TypeInt, Min: 1 << 26, Max: math.MaxInt64, Doc: "The memory that the worker may use. Plugins get half of it, and records a quarter. The default is the container's limit, or else the machine's memory."},
	{Name: "task.pending.max.bytes", Type: abi.TypeInt, Default: "8388608", Min: 1, Max: math.MaxInt32, Doc: "How much unacknowledged work a task holds before it stops reading. It holds less if its share of worker.memory.max.bytes is less."},
	{Name: "offset.flush.interval.ms", Type: abi.TypeInt, Default: "1000", Min: 1, Max: day, Doc: "How often offsets are committed. What was delivered since is repeated after a crash."},
	{Name: "offset.storage.file.filename", Doc: "The file that keeps the offsets of sources. A standalone worker needs it for the file source. Without it, the AMQP source keeps its own in state.dir."},
	{Name: "starting.state.topic", Default: "ferrule-starting-states", Doc: "The compacted topic that remembers which connectors have had their starting state, the first id of each topic that a Zeebe sink reads, and which builds a standalone worker runs."},
	{Name: "config.reload.interval.ms", Type: abi.TypeInt, Default: "10000", Min: 1, Max: day, Doc: "How often config providers are asked whether a connector's values have changed."},
	{Name: "offset.flush.timeout.ms", Type: abi.TypeInt, Default: "5000", Min: 1, Max: day, Doc: "How long one commit may take."},
	{Name: "task.shutdown.graceful.timeout.ms", Type: abi.TypeInt, Default: "5000", Min: 0, Max: day, Doc: "How long pending work may drain at a rebalance or a stop, before the rest is cancelled."},
}

// ignoredWorkerSettings are Kafka Connect's, and have no effect here. A name that ends in a dot is a prefix.
var ignoredWorkerSettings = []string{
	"rest.host.name", "rest.port", "admin.listeners.", "response.http.headers.config",
	"plugin.discovery", "offset.storage.partitions", "status.storage.partitions", "topic.creation.enable",
	"metrics.", "metric.reporters", "auto.include.jmx.reporter", "internal.key.converter", "internal.key.converter.",
	"internal.value.converter", "internal.value.converter.", "exactly.once.source.support",
	"scheduled.rebalance.max.delay.ms", "worker.sync.timeout.ms", "worker.unsync.backoff.ms", "connect.protocol", "inter.worker.",
	"key.converter.plugin.version", "value.converter.plugin.version", "header.converter.plugin.version",
}

// A Context holds what reading a config depends on, apart from the settings.
type Context struct {
	Classes []connector.Class
	// ModuleClasses, if set, lists the sinks and sources that Wasm modules provide now, without their settings. The first with a name counts.
	// Given a connector's name, it adds the class that this connector ran last.
	ModuleClasses func(connector string) []abi.Provided
	Log           hclog.Logger
	// DryRun keeps converters from changing anything outside, such as a registry.
	DryRun bool
	// Adjust, if set, changes a connector's config before its references are filled in.
	Adjust func(map[string]string) error
}

// A Worker is a worker's checked settings.
type Worker struct {
	Context
	Kafka          *kafka.Worker
	Group          *cluster.Group // nil when standalone
	ClusterName    string
	REST           *REST
	Providers      provider.Set
	ReloadInterval time.Duration
	StartTopic     string
	OffsetFile     string

	PluginPath []string
	Limits     sandbox.Limits
	CacheDir   string
	StateDir   string
	CacheBytes int64
	// StorageBytes bounds the stored modules. Push and Preview say whether the REST API takes modules for that.
	StorageBytes  int64
	Push, Preview bool

	Memory         *memory.Budget
	MaxPending     int
	CommitInterval time.Duration
	CommitTimeout  time.Duration
	DrainTimeout   time.Duration

	allowsLinkLocal bool
	aliases         map[string]string // type names by alias
	converters      pipeline.Converters
	policy          pipeline.Policy
	classSettings   map[string]abi.Settings // by the first name of the class
}

// ParseWorker returns a Worker even when there are problems, so that connectors can be checked in the same pass.
func ParseWorker(raw map[string]string, context Context) (*Worker, settings.Problems) {
	providers, problems := provider.Parse(raw)
	resolved := providers.Resolve(raw)
	w, found := parseWorker(resolved.Config, context)
	w.Providers = providers
	return w, append(problems, resolved.Report(found)...)
}

func parseWorker(raw map[string]string, context Context) (*Worker, settings.Problems) {
	s, problems := settings.Parse(WorkerSettings, raw)
	w := &Worker{
		Context:        context,
		classSettings:  map[string]abi.Settings{},
		ReloadInterval: settings.Millis(s, "config.reload.interval.ms"),
		StartTopic:     s.String("starting.state.topic"),
		OffsetFile:     s.String("offset.storage.file.filename"),
		PluginPath:     s.List("plugin.path"),
		Limits:         sandbox.Limits{Deadline: settings.Millis(s, "plugin.call.timeout.ms"), Memory: s.Int("plugin.memory.max.bytes"), Depth: int(s.Int("record.max.depth"))},
		CacheDir:       s.String("plugin.cache.dir"),
		CacheBytes:     s.Int("plugin.cache.max.bytes"),
		StorageBytes:   s.Int("plugin.storage.max.bytes"),
		Push:           s.Bool("plugin.push.enable"),
		MaxPending:     int(s.Int("task.pending.max.bytes")),
		CommitInterval: settings.Millis(s, "offset.flush.interval.ms"),
		CommitTimeout:  settings.Millis(s, "offset.flush.timeout.ms"),
		DrainTimeout:   settings.Millis(s, "task.shutdown.graceful.timeout.ms"),
		policy: pipeline.Policy{
			MaxRecordBytes: int(s.Int("record.max.bytes")),
			MaxDepth:       int(s.Int("record.max.depth")),
			CallTimeout:    settings.Millis(s, "plugin.call.timeout.ms"),
			MaxCrashes:     int(s.Int("plugin.max.crashes")),
		},
	}
	w.allowsLinkLocal = s.Bool(httpapi.LinkLocalSetting)
	w.Memory = memory.NewBudget(s.Int("worker.memory.max.bytes"))
	w.Limits.Budget = w.Memory
	if home, err := os.UserCacheDir(); err == nil && !s.Has("plugin.cache.dir") {
		w.CacheDir = filepath.Join(home, "ferrule")
	}
	w.StateDir = stateDir(s, raw["bootstrap.servers"])
	if raw["connector.class"] != "" {
		problems.Errorf("connector.class", "belongs in a connector's file, and this is read as the worker's, which comes first")
	}
	w.aliases = map[string]string{}
	for _, pair := range s.List("plugin.aliases") {
		name, typeName, _ := strings.Cut(pair, ":")
		name, typeName = strings.TrimSpace(name), strings.TrimSpace(typeName)
		if name == "" || typeName == "" {
			problems.Errorf("plugin.aliases", "%q is not of the form name:type", pair)
		}
		w.aliases[name] = typeName
	}
	for _, dir := range w.PluginPath {
		if _, err := os.ReadDir(dir); err != nil {
			problems.Warnf("plugin.path", "%v", err)
		}
	}

	clients, found := kafka.ParseWorker(raw)
	w.Kafka = clients
	problems.Add(found...)
	w.REST, found = parseREST(raw)
	problems.Add(found...)
	// A candidate gets its stage's settings, and could give a masked secret away in its results.
	w.Preview = s.Bool("plugin.preview.enable") || !s.Has("plugin.preview.enable") && !w.REST.MaskSecrets
	w.Group = w.parseGroup(raw, &problems)
	w.ClusterName = cmp.Or(s.String("cluster.name"), strings.TrimSpace(raw["group.id"]), "standalone")
	w.converters = w.parseConverters(s, raw, "", pipeline.Converters{}, &problems)

	known := slices.Concat(settings.Names("", WorkerSettings), settings.Names("", GroupSettings), settings.Names("", RESTSettings), kafka.WorkerSettingNames(), []string{"connector.class", "config.providers"})
	for _, class := range w.Classes {
		w.classSettings[class.Names[0]], found = settings.Parse(class.WorkerSettings, raw)
		known = append(known, settings.Names("", class.WorkerSettings)...)
		problems.Add(found...)
	}
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		switch {
		case matches(name, ignoredWorkerSettings):
			problems.Warnf(name, "has no effect in Ferrule")
		case !slices.Contains(known, name) && !kafka.IsWorkerSetting(name) && !isRESTSetting(name) && !matches(name, slices.Concat(converterPrefixes(""), storagePrefixes, []string{"config.providers."})):
			problems.Unknown(name, known)
		}
	}
	return w, problems
}

// TakesPlugins reports whether a plugin can reach the worker while it runs.
func (w *Worker) TakesPlugins() bool { return len(w.PluginPath) > 0 || w.Push || w.Group != nil }

// stateDir returns state.dir. The default differs for each Kafka cluster, because their connectors may have the same names.
func stateDir(s abi.Settings, cluster string) string {
	if s.Has("state.dir") {
		return s.String("state.dir")
	}
	root := os.Getenv("XDG_STATE_HOME")
	if home, err := os.UserHomeDir(); root == "" && err == nil {
		root = filepath.Join(home, ".local", "state")
	}
	if root == "" {
		return ""
	}
	return filepath.Join(root, "ferrule", fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.TrimSpace(cluster)))))
}

// matches reports whether name is one of the patterns, or starts with one that ends in a dot.
func matches(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool {
		return name == p || strings.HasSuffix(p, ".") && strings.HasPrefix(name, p)
	})
}
