package config

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/host/internal/pipeline"
	"github.com/ferrule-connect/ferrule/internal/kafkaconf"
	"github.com/ferrule-connect/ferrule/internal/settings"
)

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
	{Name: "errors.tolerance", Default: "none", Choices: []string{"none", "all"}, Doc: "Whether a record's error fails the task (none), or the record is passed over (all)."},
	{Name: "errors.retry.timeout", Type: abi.TypeInt, Default: "0", Min: -1, Max: math.MaxInt64, Doc: "For how many milliseconds a record is tried again when a plugin asks for that; -1 for ever. An outage is always retried."},
	{Name: "errors.retry.delay.max.ms", Type: abi.TypeInt, Default: "60000", Min: 0, Max: math.MaxInt64, Doc: "The longest wait between those tries. It starts at 300 and doubles."},
	{Name: "errors.log.enable", Type: abi.TypeBoolean, Default: "false", Doc: "Logs each record's error. Without it, the log gets only a count."},
	{Name: "errors.log.include.messages", Type: abi.TypeBoolean, Default: "false", Doc: "Adds the record's timestamp, and the start of its key and value, to those lines."},
	{Name: "errors.deadletterqueue.topic.name", Doc: "The topic that gets each failed record, as it was read."},
	{Name: "errors.deadletterqueue.topic.replication.factor", Type: abi.TypeInt, Default: "3", Min: -1, Max: math.MaxInt16, Doc: "Its replication factor, if it has to be created; -1 for the broker's default."},
	{Name: "errors.deadletterqueue.context.headers.enable", Type: abi.TypeBoolean, Default: "false", Doc: "Adds the `__connect.errors.` headers, which say where and why the record failed."},
}

// idleConnectorSettings are Kafka Connect's, and have no effect here.
var idleConnectorSettings = []string{
	"tasks.max.enforce", "connector.plugin.version", "config.action.reload",
	"key.converter.plugin.version", "value.converter.plugin.version", "header.converter.plugin.version",
}

// A Connector is a connector's checked config.
type Connector struct {
	Name     string
	Class    string
	Tasks    int
	Sink     connector.Sink
	Topics   Topics
	Errors   ErrorPolicy
	Program  *pipeline.Program
	Consumer *kafkaconf.Client
	Producer *kafkaconf.Client
	Admin    *kafkaconf.Client
}

// An ErrorPolicy says what becomes of a record that fails.
type ErrorPolicy struct {
	Tolerate          bool
	Log, LogContent   bool
	DeadLetterTopic   string
	ReplicationFactor int16
	ContextHeaders    bool
}

// ParseConnector checks everything that can be checked without a connection.
// The Connector can run only if the problems hold no error.
func (w *Worker) ParseConnector(ctx context.Context, raw map[string]string, classes []connector.Class, lookup pipeline.Lookup) (*Connector, settings.Problems) {
	s, problems := settings.Parse(ConnectorSettings, raw)
	c := &Connector{
		Name:  s.String("name"),
		Tasks: int(s.Int("tasks.max")),
		Errors: ErrorPolicy{
			Tolerate:          s.String("errors.tolerance") == "all",
			Log:               s.Bool("errors.log.enable"),
			LogContent:        s.Bool("errors.log.include.messages"),
			DeadLetterTopic:   s.String("errors.deadletterqueue.topic.name"),
			ReplicationFactor: int16(s.Int("errors.deadletterqueue.topic.replication.factor")),
			ContextHeaders:    s.Bool("errors.deadletterqueue.context.headers.enable"),
		},
	}
	c.Topics = parseTopics(raw, c.Errors.DeadLetterTopic, &problems)
	w.parseClients(c, raw, &problems)

	converters := parseConverters(s, raw, w.policy.MaxDepth, w.converters, &problems)
	spec := &pipeline.Spec{In: converters, Out: converters, Policy: w.policy, Log: w.log.With("connector", c.Name)}
	spec.RetryTimeout, spec.RetryMaxDelay = millis(s, "errors.retry.timeout"), millis(s, "errors.retry.delay.max.ms")
	spec.StopAtFailure = !c.Errors.Tolerate
	parseChain(spec, s, raw, &problems)

	class, classFound := findClass(s.String("connector.class"), classes, &problems)
	var mapper *pipeline.Stage
	if classFound {
		c.Class = class.Names[0]
		if mapper = c.parseSink(class, raw, &problems); mapper != nil {
			spec.Steps = append(spec.Steps, pipeline.Step{Stage: mapper})
		}
	}
	spec.Encode = mapper == nil

	program, found := spec.Bind(ctx, lookup)
	c.Program = program
	problems.Add(found...)
	problems.Add(program.Check(ctx)...)

	// Without the class or its mapper, every setting of theirs would look unknown.
	if plugin, mapperFound := program.Plugin(mapper); classFound && (mapper == nil || mapperFound) {
		warnUnknown(raw, slices.Concat(ConnectorSettings, SinkSettings, class.Settings, plugin.Settings), &problems)
	}
	return c, problems
}

func findClass(name string, classes []connector.Class, problems *settings.Problems) (connector.Class, bool) {
	var known []string
	for _, class := range classes {
		if known = append(known, class.Names[0]); slices.Contains(class.Names, name) {
			return class, true
		}
	}
	if name != "" {
		problems.Errorf("connector.class", "there is no connector %q; use one of %s", name, strings.Join(known, ", "))
	}
	return connector.Class{}, false
}

// parseSink returns the mapper's stage, if the class has one.
func (c *Connector) parseSink(class connector.Class, raw map[string]string, problems *settings.Problems) *pipeline.Stage {
	s, found := settings.Parse(class.Settings, raw)
	problems.Add(found...)
	sink, err := class.NewSink(connector.Config{Name: c.Name, Settings: s})
	c.Sink = sink
	problems.Add(settings.FromError(err)...)
	if class.MapperSetting == "" {
		return nil
	}
	return &pipeline.Stage{Role: abi.Mapper, Alias: "mapper", Type: s.String(class.MapperSetting), TypeSetting: class.MapperSetting, Raw: raw}
}

func (w *Worker) parseClients(c *Connector, raw map[string]string, problems *settings.Problems) {
	client := func(role kafkaconf.Role, defaults map[string]string) *kafkaconf.Client {
		client, found := w.Kafka.Client(role, defaults, raw)
		problems.Add(found...)
		return client
	}
	c.Consumer = client(kafkaconf.Consumer, map[string]string{"client.id": "connector-consumer-" + c.Name, "group.id": "connect-" + c.Name})
	c.Producer = client(kafkaconf.Producer, map[string]string{"client.id": "connector-dlq-producer-" + c.Name})
	c.Admin = client(kafkaconf.Admin, map[string]string{"client.id": "connector-adminclient-" + c.Name})
	if c.Consumer.Group == "" {
		problems.Errorf("consumer.override.group.id", "is empty, but a sink keeps its offsets in a group")
	}
}

func warnUnknown(raw map[string]string, spec []abi.Setting, problems *settings.Problems) {
	known := settings.Names("", spec)
	sections := append([]string{"transforms.", "predicates."}, converterPrefixes...)
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		switch {
		case matches(name, idleConnectorSettings):
			problems.Warnf(name, "has no effect in Ferrule")
		case !slices.Contains(known, name) && !kafkaconf.IsConnectorSetting(name) && !matches(name, sections):
			problems.Unknown(name, known)
		}
	}
}
