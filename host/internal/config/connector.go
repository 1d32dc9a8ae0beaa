package config

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/host/internal/provider"
	"github.com/ferrule-connect/ferrule/internal/kafka"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

const deadLetterSetting = "errors.deadletterqueue.topic.name"

// maxResultBytes limits the results of one stage that a task holds, however much memory the worker has.
const maxResultBytes = 4 << 20

// ConnectorSettings are those that every connector has.
var ConnectorSettings = []abi.Setting{
	{Name: "name", Required: true, Doc: "The connector's name. A sink's consumer group is `connect-` and this name."},
	{Name: "connector.class", Required: true, Doc: "The kind of connector."},
	{Name: "tasks.max", Type: abi.TypeInt, Default: "1", Min: 1, Max: 1024, Doc: "How many tasks share the work."},
	{Name: "key.converter", Doc: "The converter for keys; the worker's when it is not set."},
	{Name: "value.converter", Doc: "The converter for values; the worker's when it is not set."},
	{Name: "header.converter", Doc: "The converter for headers; the worker's when it is not set."},
	{Name: "transforms", Type: abi.TypeList, Doc: "The aliases of the transforms, in the order in which they apply."},
	{Name: "predicates", Type: abi.TypeList, Doc: "The aliases of the predicates."},
	{Name: lookupsSetting, Type: abi.TypeList, Doc: "The names of the lookups that its plugins may use."},
	{Name: "config.action.reload", Default: "restart", Choices: []string{"restart", "none"}, Doc: "Whether a changed value from a config provider takes effect. One for a transform or a predicate is swapped in, and any other restarts the tasks."},
	{Name: "task.restart.policy", Default: "never", Choices: []string{"never", "backoff"}, Doc: "Whether a failed task stays down until someone restarts it, or restarts after a wait that doubles each time."},
	{Name: "task.restart.backoff.min.ms", Type: abi.TypeInt, Default: "60000", Min: 1, Max: day, Doc: "The first of those waits."},
	{Name: "task.restart.backoff.max.ms", Type: abi.TypeInt, Default: "1800000", Min: 1, Max: day, Doc: "The longest. A task that has run for this long starts again from the first."},
	{Name: "plugin.trial.records", Type: abi.TypeInt, Default: "10000", Max: math.MaxInt64, Doc: "How many records must reach a stage on one worker before its new build or settings have passed their trial. 0 trusts them at once."},
	{Name: "plugin.trial.on.crash", Default: "rollback", Choices: []string{"rollback", "hold"}, Doc: "Whether a plugin that crashes on trial gives way to the last good one, or the connector waits for another."},
	{Name: "errors.tolerance", Default: "none", Choices: []string{"none", "all"}, Doc: "Whether a record's error fails the task (none), or the record is passed over (all)."},
	{Name: "errors.retry.timeout", Type: abi.TypeInt, Default: "0", Min: -1, Max: math.MaxInt64, Doc: "For how many milliseconds a record is tried again when a plugin asks for that; -1 means forever. An outage is always retried."},
	{Name: "errors.retry.delay.max.ms", Type: abi.TypeInt, Default: "60000", Min: 0, Max: math.MaxInt64, Doc: "The longest wait between those tries. It starts at 300 and doubles."},
	{Name: "errors.log.enable", Type: abi.TypeBoolean, Default: "false", Doc: "Logs each record's error. Without it, the log gets only a count."},
	{Name: "errors.log.include.messages", Type: abi.TypeBoolean, Default: "false", Doc: "Adds the record's timestamp, and the start of its key and value, to those lines."},
	{Name: deadLetterSetting, Doc: "The topic that gets each failed record, as it was read."},
	{Name: "errors.deadletterqueue.topic.replication.factor", Type: abi.TypeInt, Default: "3", Min: -1, Max: math.MaxInt16, Doc: "Its replication factor, if it has to be created; -1 for the broker's default."},
	{Name: "errors.deadletterqueue.context.headers.enable", Type: abi.TypeBoolean, Default: "false", Doc: "Adds the `__connect.errors.` headers, which say where and why the record failed."},
}

const versionSetting = "connector.plugin.version"

// ModuleSettings are those that the host reads for a connector that is a Wasm module.
var ModuleSettings = []abi.Setting{
	{Name: versionSetting, Doc: "Pins one version among the builds that provide the class. Without it, the one that was deployed last serves."},
}

// ignoredConnectorSettings are Kafka Connect's, and have no effect here.
var ignoredConnectorSettings = []string{
	"tasks.max.enforce", versionSetting, "topic.creation.", "offsets.storage.topic", "transaction.boundary", "transaction.boundary.interval.ms",
	"key.converter.plugin.version", "value.converter.plugin.version", "header.converter.plugin.version",
}

// A Connector is a connector's checked config.
type Connector struct {
	Name    string
	Class   string
	Tasks   int
	Errors  ErrorPolicy
	Restart RestartPolicy
	Spec    *pipeline.Spec
	Program *pipeline.Program // for a dry run; whoever chooses its plugins sets it
	// TrialRecords and Hold control the trial of a plugin that is swapped in.
	TrialRecords int64
	Hold         bool

	Source   connector.Source // nil for a sink
	Sink     connector.Sink   // nil for a source, which has no Topics either
	Topics   Topics
	Consumer *kafka.Config
	Producer *kafka.Config
	Admin    *kafka.Config

	// Resolved is the config with its references filled in, and Reload says whether a change in them is to take effect.
	Resolved *provider.Resolved
	Reload   bool

	given     map[string]string // the config before its references were filled in
	providers provider.Set
	problems  settings.Problems
	class     *classParser
	secrets   *secretSet
}

// A RestartPolicy says how long a failed task waits. Min is 0 when it is never restarted.
type RestartPolicy struct{ Min, Max time.Duration }

// An ErrorPolicy says what becomes of a record that fails.
type ErrorPolicy struct {
	Tolerate          bool
	Log, LogContent   bool
	DeadLetterTopic   string
	ReplicationFactor int16
	ContextHeaders    bool
}

// Resolve applies Adjust to a connector's config, and fills in its references.
func (w *Worker) Resolve(raw map[string]string) *provider.Resolved {
	var err error
	if w.Adjust != nil {
		raw = maps.Clone(raw)
		err = w.Adjust(raw)
	}
	resolved := w.Providers.Resolve(raw)
	resolved.Problems.Add(settings.FromError(err)...)
	return resolved
}

// ParseConnector checks everything that needs neither a connection nor a plugin. The connector can run
// with a program for which [Connector.Problems] returns no error.
func (w *Worker) ParseConnector(given map[string]string) *Connector {
	resolved := w.Resolve(given)
	raw := resolved.Config
	s, problems := settings.Parse(ConnectorSettings, raw)
	c := &Connector{
		Name:         s.String("name"),
		Tasks:        int(s.Int("tasks.max")),
		Resolved:     resolved,
		given:        given,
		providers:    w.Providers,
		secrets:      &secretSet{},
		Reload:       s.String("config.action.reload") == "restart" && resolved.References > 0,
		TrialRecords: s.Int("plugin.trial.records"),
		Hold:         s.String("plugin.trial.on.crash") == "hold",
		Errors: ErrorPolicy{
			Tolerate:          s.String("errors.tolerance") == "all",
			Log:               s.Bool("errors.log.enable"),
			LogContent:        s.Bool("errors.log.include.messages"),
			DeadLetterTopic:   s.String(deadLetterSetting),
			ReplicationFactor: int16(s.Int("errors.deadletterqueue.topic.replication.factor")),
			ContextHeaders:    s.Bool("errors.deadletterqueue.context.headers.enable"),
		},
	}
	if !utf8.ValidString(c.Name) || strings.ContainsFunc(c.Name, unicode.IsControl) {
		problems.Errorf("name", "must be text with no control characters")
	}
	if s.String("task.restart.policy") == "backoff" {
		c.Restart = RestartPolicy{settings.Millis(s, "task.restart.backoff.min.ms"), settings.Millis(s, "task.restart.backoff.max.ms")}
		if c.Restart.Min > c.Restart.Max {
			problems.Errorf("task.restart.backoff.min.ms", "is %d, which is more than task.restart.backoff.max.ms", c.Restart.Min.Milliseconds())
		}
	}
	if err := kafka.CheckTopic(c.Errors.DeadLetterTopic); err != nil && c.Errors.DeadLetterTopic != "" {
		problems.Errorf(deadLetterSetting, "%v", err)
	}

	converters := w.parseConverters(s, raw, "", w.converters, &problems)
	c.Spec = &pipeline.Spec{
		In: converters, Out: converters, Policy: w.policy, Log: w.Log.With("connector", c.Name), Hide: c.Hide,
		MaxResultBytes: func() int { return min(maxResultBytes, w.Memory.Share().Results) },
	}
	c.Spec.Policy.RetryTimeout = settings.Millis(s, "errors.retry.timeout")
	c.Spec.Policy.RetryMaxDelay = settings.Millis(s, "errors.retry.delay.max.ms")
	c.Spec.Policy.StopAtFailure = !c.Errors.Tolerate
	parseChain(c.Spec, s, raw, &problems)

	c.problems = problems
	c.class = &classParser{worker: w, c: c, spec: c.Spec, raw: raw, problems: &c.problems, known: ConnectorSettings}
	c.class.parse(s.String("connector.class"))
	c.class.parseLookups(s.List(lookupsSetting))
	c.noteSecrets("", resolved)
	c.notePasswords(c.class.known, raw)
	return c
}

// Problems returns what is wrong with the config, with no secret in it. found are the problems of the program's stages.
func (c *Connector) Problems(program *pipeline.Program, found settings.Problems) settings.Problems {
	all := slices.Clone(c.problems)
	all.Add(found...)
	// Without the class or its own plugin, every setting of theirs would look unknown.
	if own, isBound := program.Choice(c.class.ownStage); c.Class != "" && (c.class.ownStage == nil || isBound) {
		all.Add(c.class.unknown(own.Plugin.Settings)...)
	}
	return c.Report(all)
}

// Err returns the errors that the config has whichever plugins serve it.
func (c *Connector) Err() error {
	problems := c.Report(c.problems)
	return problems.Err()
}
